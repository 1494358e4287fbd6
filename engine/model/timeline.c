#include "engine/model/timeline.h"

/* Out of order, a command may still be pending after later ones have ended. */
#define UNORDERED_REACH 64

static uint64_t variant_of(const struct hywait__work *work)
{
    return hywait__mix(hywait__mix(0, (uintptr_t)work->name), work->variant);
}

static uint64_t family_of(const char *name, uint64_t commands)
{
    return hywait__mix(commands > 1 ? 2 : 1, (uintptr_t)name);
}

struct hywait__job hywait__job_of(const struct hywait__work *work)
{
    return (struct hywait__job){
        variant_of(work), family_of(work->name, 1), {work->measures[0], work->measures[1]}};
}

static struct hywait__job job_between(const struct hywait__totals *from,
                                      const struct hywait__totals *to, const char *name)
{
    return (struct hywait__job){to->variants - from->variants,
                                family_of(name, to->commands - from->commands),
                                {(float)(to->measures[0] - from->measures[0]),
                                 (float)(to->measures[1] - from->measures[1])}};
}

struct hywait__command *hywait__timeline_add(struct hywait__timeline *timeline,
                                             const struct hywait__work *work, void *event,
                                             int64_t now_ns)
{
    struct hywait__command *last = &timeline->last;
    bool idle = hywait__timeline_is_idle(timeline);
    if (idle) {
        timeline->busy_since_ns = now_ns;
        /* Restarting the sums keeps them exact. */
        for (size_t i = 0; i < HYWAIT__MEASURES; i++)
            last->totals.measures[i] = timeline->ended.measures[i] = 0;
    }
    if (idle || work->is_kernel)
        last->chain_name = work->name;
    last->event = event;
    last->work = *work;
    last->enqueued_ns = now_ns;
    last->totals.commands++;
    last->totals.variants += variant_of(work);
    for (size_t i = 0; i < HYWAIT__MEASURES; i++)
        last->totals.measures[i] += work->measures[i];
    if (!event)
        return last;
    last->position = (uint8_t)hywait__mix((uintptr_t)work->name, timeline->since_wait++);
    struct hywait__command *kept =
        &timeline->events[timeline->recorded++ % HYWAIT__TIMELINE_EVENTS];
    *kept = *last;
    return kept;
}

struct hywait__command *hywait__timeline_find(struct hywait__timeline *timeline, void *event,
                                              bool in_order)
{
    /* Newest first, as an older entry with this handle can only be of a released event. */
    uint64_t reach = in_order ? 0 : UNORDERED_REACH;
    for (uint64_t back = 1; back <= timeline->recorded && back <= HYWAIT__TIMELINE_EVENTS; back++) {
        struct hywait__command *command =
            &timeline->events[(timeline->recorded - back) % HYWAIT__TIMELINE_EVENTS];
        if (command->totals.commands + reach <= timeline->ended.commands)
            break;
        if (command->event == event)
            return command;
    }
    return NULL;
}

static uint64_t bit_of(uint8_t position)
{
    return UINT64_C(1) << (position % 64);
}

bool hywait__timeline_flushes_early(struct hywait__timeline *timeline,
                                    const struct hywait__command *command)
{
    bool flushes = !timeline->flushed_early &&
                   (timeline->awaited_early[command->position / 64] & bit_of(command->position));
    timeline->flushed_early |= flushes;
    return flushes;
}

bool hywait__timeline_ends_batch(struct hywait__timeline *timeline)
{
    bool flushes = !timeline->flushed_early && timeline->last.event &&
                   !hywait__timeline_is_idle(timeline) && !hywait__timeline_is_flushed(timeline);
    timeline->flushed_early |= flushes;
    return flushes;
}

/* A program that waits for each command in turn gains nothing from having the first early. */
static void learn_order_of_waits(struct hywait__timeline *timeline,
                                 const struct hywait__command *command)
{
    bool in_turn = timeline->last_awaited && command->totals.commands == timeline->last_awaited + 1;
    if (in_turn)
        timeline->awaited_early[timeline->last_position / 64] &= ~bit_of(timeline->last_position);
    if (command->totals.commands + 1 < timeline->last.totals.commands)
        timeline->awaited_early[command->position / 64] |= bit_of(command->position);
    timeline->last_awaited = command->totals.commands;
    timeline->last_position = command->position;
    timeline->since_wait = 0;
    timeline->flushed_early = false;
}

struct hywait__chain hywait__timeline_await(struct hywait__timeline *timeline,
                                            const struct hywait__command *command, bool alone)
{
    learn_order_of_waits(timeline, command);

    /*
     * The clock starts at the last enqueue, not the first: the device may have sat idle in between,
     * and a duration that held idle time would later be slept through.
     */
    struct hywait__chain chain = {.totals = command->totals,
                                  .started_ns =
                                      hywait__max(command->enqueued_ns, timeline->busy_since_ns)};
    if (alone || command->totals.commands == timeline->ended.commands + 1) {
        chain.name = command->work.name;
        chain.job = hywait__job_of(&command->work);
    } else {
        chain.name = command->chain_name;
        chain.job = job_between(&timeline->ended, &command->totals, chain.name);
        chain.job.features[HYWAIT__MEASURES] = (float)(chain.started_ns - timeline->busy_since_ns);
    }
    return chain;
}

struct hywait__job hywait__timeline_behind(const struct hywait__timeline *timeline,
                                           const struct hywait__chain *chain)
{
    return job_between(&chain->totals, &timeline->last.totals, timeline->last.chain_name);
}

void hywait__timeline_end(struct hywait__timeline *timeline, const struct hywait__totals *through,
                          int64_t ended_ns)
{
    if (through->commands <= timeline->ended.commands)
        return;
    timeline->ended = *through;
    timeline->busy_since_ns = ended_ns;
}
