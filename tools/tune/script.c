#include "tools/tune/script.h"

#include "tools/tune/calibration.h"
#include "tools/tune/durations.h"

#define STRETCH_WAITS 500
#define NO_CUE SIZE_MAX

/* What has been seen of one command. */
struct progress {
    size_t cue;
    /* The sum of the kinds of all commands so far, so any chain's is a difference. */
    uint64_t kinds;
    int64_t pending_ns;
    bool awaited;
};

struct writer {
    struct script *script;
    const struct recorded_command *commands;
    struct progress *progress;
    struct bracket *brackets;
    size_t next_command, next_sleep, next_warm_up;
    double tail_share;                   /* The last wait's. */
    size_t ended_commands;               /* In order, how many have been seen to end, */
    int64_t ended_after_ns, ended_by_ns; /* and when. */
    int64_t resumed_ns;                  /* When the program last had the thread back. */
    bool skipping;
    double vague_ns;
};

static struct cue *add_cue(struct writer *writer, int64_t at_ns)
{
    struct script *script = writer->script;
    struct cue *cue = &script->cues[script->count];
    cue->gap_ns = script->count++ ? hywait__max(at_ns - writer->resumed_ns, 0) : 0;
    cue->gap_ns = hywait__min(cue->gap_ns, SCRIPT_MAX_DEVICE_NS);
    return cue;
}

/* Names are hashed by their text, so that one trace always gives one result. */
static uint64_t kind_of(const struct hywait__work *work)
{
    uint64_t kind = work->variant;
    for (const char *letter = work->name; *letter; letter++)
        kind = hywait__mix(kind, (unsigned char)*letter);
    return kind;
}

static void write_enqueues(struct writer *writer, int64_t until_ns)
{
    size_t count = COUNT(writer->script->queue->commands);
    for (size_t i = writer->next_command; i < count && writer->commands[i].at_ns <= until_ns; i++) {
        const struct recorded_command *command = &writer->commands[i];
        struct progress *progress = &writer->progress[i];
        progress->kinds = (i ? progress[-1].kinds : 0) + kind_of(&command->work);
        progress->cue = writer->skipping ? NO_CUE : writer->script->count;
        if (!writer->skipping)
            add_cue(writer, command->at_ns)->command = command;
        writer->resumed_ns = hywait__max(writer->resumed_ns, command->at_ns);
        writer->next_command = i + 1;
    }
}

static int compare_number(const void *number, const void *command)
{
    uint64_t a = *(const uint64_t *)number, b = ((const struct recorded_command *)command)->number;
    return (a > b) - (a < b);
}

/* The command that a wait was the first to see end, or NULL. */
static struct progress *find_awaited(struct writer *writer, const struct recorded_wait *wait)
{
    const struct recorded_command *command =
        writer->next_command ? bsearch(&wait->command, writer->commands, writer->next_command,
                                       sizeof *command, compare_number)
                             : NULL;
    if (!command)
        return NULL;
    size_t index = (size_t)(command - writer->commands);
    struct progress *progress = &writer->progress[index];
    progress->pending_ns = hywait__max(progress->pending_ns, wait->pending_ns);
    return wait->ended && !progress->awaited && index >= writer->ended_commands ? progress : NULL;
}

/* In order, work starts when it has been enqueued and the work before it has ended. */
static struct bracket bracket_of(const struct writer *writer, const struct recorded_wait *wait,
                                 size_t index)
{
    const struct progress *progress = &writer->progress[index];
    size_t first = writer->script->queue->in_order ? writer->ended_commands : index;
    int64_t enqueued_ns = writer->commands[index].at_ns;
    int64_t most_ns = wait->final_ns - hywait__max(enqueued_ns, writer->ended_after_ns);
    int64_t least_ns = progress->pending_ns - hywait__max(enqueued_ns, writer->ended_by_ns);
    most_ns = hywait__min(hywait__max(most_ns, 0), SCRIPT_MAX_DEVICE_NS);
    return (struct bracket){.kind =
                                progress->kinds - (first ? writer->progress[first - 1].kinds : 0),
                            .least_ns = hywait__min(hywait__max(least_ns, 0), most_ns),
                            .most_ns = most_ns};
}

/* The wait's last warm-up, if that came after a time. */
static const struct recorded_warm_up *
warm_up_after(struct writer *writer, const struct recorded_wait *wait, int64_t after_ns)
{
    const struct recorded_queue *queue = writer->script->queue;
    const struct recorded_warm_up *all = ITEMS(queue->warm_ups, struct recorded_warm_up);
    const struct recorded_warm_up *last = NULL;
    while (writer->next_warm_up < COUNT(queue->warm_ups) &&
           all[writer->next_warm_up].at_ns < wait->returned_ns)
        last = &all[writer->next_warm_up++];
    return last && last->at_ns > after_ns ? last : NULL;
}

static void note_coldness(struct writer *writer, struct cue *cue)
{
    const struct recorded_queue *queue = writer->script->queue;
    const struct recorded_sleep *sleeps = ITEMS(queue->sleeps, struct recorded_sleep);
    int64_t last_deep_ns = cue->wait->began_ns, tail_ns = 0;
    while (writer->next_sleep < COUNT(queue->sleeps) &&
           sleeps[writer->next_sleep].from_ns < cue->wait->returned_ns) {
        const struct recorded_sleep *sleep = &sleeps[writer->next_sleep++];
        int64_t length_ns = hywait__min(sleep->asked_ns, sleep->to_ns - sleep->from_ns);
        if (sleep->from_ns < cue->wait->began_ns || length_ns <= writer->script->host.deep_sleep_ns)
            continue;
        cue->deep_ns = hywait__min(cue->deep_ns + length_ns, SCRIPT_MAX_DEVICE_NS);
        tail_ns = hywait__max(cue->wait->returned_ns - sleep->to_ns, 0);
        last_deep_ns = sleep->from_ns;
    }
    double share = cue->deep_ns ? (double)tail_ns / (double)(tail_ns + cue->deep_ns) : 1;
    cue->tail_share = writer->tail_share = (writer->tail_share + share) / 2;
    cue->warm_up = warm_up_after(writer, cue->wait, last_deep_ns);
}

static void add_wait_cue(struct writer *writer, const struct recorded_wait *wait,
                         const struct progress *awaited)
{
    struct script *script = writer->script;
    struct bracket bracket = bracket_of(writer, wait, (size_t)(awaited - writer->progress));
    struct cue *cue = add_cue(writer, wait->began_ns);
    cue->wait = wait;
    cue->awaited = awaited->cue;
    note_coldness(writer, cue);
    script->cues[cue->awaited].keeps_event = !wait->whole_queue;
    script->device_ns += bracket.most_ns;
    writer->brackets[script->waits++] = bracket;
    /* When work ended makes no difference while the program was not yet waiting. */
    writer->vague_ns +=
        (double)hywait__min(bracket.most_ns - bracket.least_ns, wait->final_ns - wait->began_ns);
}

/* A wait that is not replayed, such as one that timed out, counts as the program's own time. */
static void write_wait(struct writer *writer, const struct recorded_wait *wait)
{
    struct progress *awaited = find_awaited(writer, wait);
    if (!awaited)
        return;
    if (!writer->skipping && awaited->cue != NO_CUE)
        add_wait_cue(writer, wait, awaited);
    awaited->awaited = true;
    writer->resumed_ns = hywait__max(writer->resumed_ns, wait->final_ns);
    if (writer->script->queue->in_order) {
        writer->ended_commands = (size_t)(awaited - writer->progress) + 1;
        writer->ended_after_ns = hywait__max(writer->ended_after_ns, awaited->pending_ns);
        writer->ended_by_ns = wait->final_ns;
    }
}

static void write_cues(struct writer *writer)
{
    struct script *script = writer->script;
    const struct recorded_wait *waits = ITEMS(script->queue->waits, struct recorded_wait);
    size_t count = COUNT(script->queue->waits), ended = 0;
    for (size_t i = 0; i < count; i++)
        ended += waits[i].ended;
    size_t stride = (ended + SCRIPT_MAX_WAITS - 1) / SCRIPT_MAX_WAITS;
    for (size_t i = 0, seen = 0;
         i < count && seen < ended && script->device_ns < SCRIPT_MAX_DEVICE_NS; i++) {
        writer->skipping = seen / STRETCH_WAITS % stride != 0;
        seen += waits[i].ended;
        write_enqueues(writer, waits[i].began_ns);
        write_wait(writer, &waits[i]);
    }
    while (script->count && !script->cues[script->count - 1].wait)
        script->count--;
}

void script_write(struct script *script, const struct recorded_queue *queue,
                  const struct simgpu_host *host)
{
    *script = (struct script){
        .queue = queue,
        .cues = tune_allocate(COUNT(queue->commands) + COUNT(queue->waits), sizeof *script->cues),
        .host = *host};
    struct writer writer = {
        .script = script,
        .commands = ITEMS(queue->commands, struct recorded_command),
        .progress = tune_allocate(COUNT(queue->commands), sizeof *writer.progress),
        .brackets = tune_allocate(COUNT(queue->waits), sizeof *writer.brackets)};
    write_cues(&writer);
    choose_durations(writer.brackets, script->waits);
    for (size_t i = 0, wait = 0; i < script->count; i++)
        if (script->cues[i].wait)
            script->cues[script->cues[i].awaited].duration_ns = writer.brackets[wait++].chosen_ns;
    script->vagueness = writer.vague_ns / (double)hywait__max(script->device_ns, 1);
    free(writer.progress);
    free(writer.brackets);
    calibrate(script);
}

void script_free(struct script *script)
{
    free(script->cues);
}
