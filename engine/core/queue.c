/* An attached queue's policy, and what it is told about its commands. */
#include "engine/core/queue.h"

#include "engine/core/catalogue.h"
#include "engine/core/record.h"
#include "engine/core/status.h"
#include "engine/core/trace_hooks.h"
#include "engine/model/sleep_cost.h"

#include <math.h>

void hywait__queue_adopt_locked(hywait_queue *queue, const struct hywait__spec *spec)
{
    struct hywait__queue_state *state = queue->state;
    const struct hywait_policy *policy = spec->policy;
    bool always_spins = policy == &hywait__spin || policy == &hywait__latency;
    bool is_hybrid =
        policy == &hywait__balanced || policy == &hywait__latency || policy == &hywait__power;
    hywait__record_stored(queue);
    state->spec = *spec;
    hywait__budgets_start(&state->budgets, spec);
    queue->spin_price = always_spins ? INFINITY : (float)spec->price;
    queue->defers = (is_hybrid || policy == &hywait__native) && spec->watchdog_ns == 0 &&
                    spec->max_sleep_ns == 0;
    queue->is_off = queue->defers && policy == &hywait__native;
    queue->polling_works = spec->polling_works;
    queue->driver_spins = spec->driver_spins;
    queue->prompt_callbacks = spec->prompt_callbacks;
    queue->policy_version++;
    hywait__status_show_policy(queue);
}

void hywait__queue_adopt(hywait_queue *queue, const struct hywait__spec *spec)
{
    hywait__lock(&queue->state->lock);
    hywait__queue_adopt_locked(queue, spec);
    hywait__unlock(&queue->state->lock);
}

int hywait_set_policy(hywait_queue *queue, const char *policy)
{
    struct hywait__spec spec;
    int error = hywait__spec_parse(policy, &spec);
    if (!error)
        error = hywait__queue_acquire(queue);
    if (error)
        return error;
    hywait__queue_adopt(queue, &spec);
    hywait__queue_release(queue);
    hywait__wake_all();
    return 0;
}

int64_t hywait__queue_patience_ns(const hywait_queue *queue)
{
    float price = atomic_load_explicit(&queue->spin_price, memory_order_relaxed);
    if (isinf(price))
        return HYWAIT_FOREVER;
    struct hywait_sleep_cost brief = hywait__sleep_cost(0, 0);
    return (int64_t)(brief.cpu_ns + price * brief.overshoot_ns);
}

bool hywait__queue_leaves_alone(const hywait_queue *queue, const struct hywait__driver *driver)
{
    return queue->is_off || (queue->defers && hywait__driver_wait(driver, queue->driver_spins) !=
                                                  HYWAIT_DRIVER_SPINS);
}

void hywait__queue_see_user(struct hywait__queue_state *state)
{
    uint32_t self = hywait__thread_number();
    state->shared |= state->user && state->user != self;
    state->user = self;
}

bool (*_Atomic hywait__work_may_be_held)(void);

static bool may_batch(const hywait_queue *queue)
{
    bool (*is_held)(void) = hywait__work_may_be_held;
    return !queue->driver->recognised && !queue->driver->on_cpu && !queue->is_off &&
           !(is_held && is_held());
}

void hywait__queue_note(hywait_queue *queue, const struct hywait__work *work, void *event)
{
    struct hywait__queue_state *state = queue->state;
    struct hywait__driver *driver = queue->driver;
    hywait__check_orders(queue);
    int64_t now_ns = hywait__now();
    hywait__lock(&state->lock);
    hywait__record_stored(queue);
    if (state->schedules.last.schedule.scale)
        hywait__schedule_judge(&state->schedules, now_ns);
    hywait__queue_see_user(state);
    const struct hywait__command *command =
        hywait__timeline_add(&state->timeline, work, event, now_ns);
    HYWAIT__TRACE(enqueue, queue, command);
    /* A driver that completes commands in batches would hold this one back for those behind it. */
    bool flushes = event && may_batch(queue) &&
                   hywait__driver_wait(driver, queue->driver_spins) == HYWAIT_DRIVER_SPINS &&
                   hywait__timeline_flushes_early(&state->timeline, command);
    hywait__unlock(&state->lock);
    /* If this fails, so will the flush in the wait, which reports it. */
    if (flushes && driver->source->flush(queue->stream) == 0)
        hywait__queue_note_flush(queue);
}

void hywait__queue_end_batch(hywait_queue *queue)
{
    if (!may_batch(queue))
        return;
    hywait__lock(&queue->state->lock);
    hywait__record_stored(queue);
    bool flushes = hywait__timeline_ends_batch(&queue->state->timeline);
    hywait__unlock(&queue->state->lock);
    if (flushes)
        queue->driver->source->flush(queue->stream);
}

void hywait__queue_note_flush(hywait_queue *queue)
{
    hywait__lock(&queue->state->lock);
    hywait__timeline_flush(&queue->state->timeline);
    hywait__unlock(&queue->state->lock);
}

struct hywait__progress hywait__queue_progress(hywait_queue *queue)
{
    struct hywait__queue_state *state = queue->state;
    hywait__lock(&state->lock);
    hywait__record_stored(queue);
    struct hywait__progress progress = {state->timeline.last.totals.commands,
                                        state->timeline.ended.commands, state->own_waits,
                                        state->awaited_ns};
    hywait__unlock(&state->lock);
    return progress;
}

int64_t hywait__queue_expected_ns(hywait_queue *queue, const struct hywait__work *work)
{
    struct hywait__job job = hywait__job_of(work);
    hywait__lock(&queue->state->lock);
    hywait__record_stored(queue);
    int64_t expected_ns = hywait__expected_ns(&queue->state->estimator, &job);
    hywait__unlock(&queue->state->lock);
    return expected_ns;
}
