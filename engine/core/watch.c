/* The start of a watch, which finds its work on the timeline and forecasts it; and its end. */
#include "engine/core/watch.h"

#include "engine/core/record.h"
#include "engine/core/status.h"
#include "engine/core/trace_hooks.h"
#include "engine/os/error.h"

/* A recycled handle can make an event seem flushed. The flush is then made after all, this late. */
#define SOONEST_LATE_FLUSH_NS (5 * HYWAIT__MS)
#define LATEST_LATE_FLUSH_NS HYWAIT__SECOND
#define TOLERATED_OVERRUN_NS (200 * HYWAIT__US)
#define FIRST_TIMED_WAITS 12
#define TIMED_ONE_IN 37 /* A prime, so that it comes to each wait of a loop in turn. */

static const char unnamed[] = "(unnamed)";

static void initialise(struct hywait__watch *watch, const struct hywait__target *target,
                       const struct hywait__terms *terms)
{
    int64_t now_ns = hywait__now();
    const struct hywait__spec *policy = terms->policy;
    watch->target = *target;
    watch->terms = *terms;
    if (!terms->waker && !terms->relays) {
        struct hywait__sleeper *sleeper = hywait__this_sleeper();
        watch->terms.waker = sleeper ? hywait__sleeper_waker(sleeper) : NULL;
    }
    watch->state = (struct hywait__loop_state){
        .event = target->event ? target->event : terms->marker,
        .polling_works =
            policy && policy->polling_works ? policy->polling_works : target->queue->polling_works,
        .needs_flush = !terms->flushed,
        .first_wait_ns = now_ns,
        .inquiry = {.waker = watch->terms.waker},
        .driver_wait = hywait__driver_wait(target->driver, policy && policy->driver_spins
                                                               ? policy->driver_spins
                                                               : target->queue->driver_spins),
    };
    watch->outcome = (struct hywait__outcome){
        .expected = {.chain = {.name = unnamed, .started_ns = now_ns},
                     .forecast = {.started_ns = now_ns, .surprise = 1}},
        .driver = target->driver,
        .whole_queue = !target->event,
        .relayed = terms->relays,
        .transfers = terms->call && terms->call->transfers,
        .status = HYWAIT__QUEUED,
        .began_ns = now_ns,
    };
}

/* How long the device stays busy behind the chain, counted up to the chain's own length. */
static int64_t backlog_behind(hywait_queue *queue, const struct hywait__expectation *expected)
{
    struct hywait__queue_state *state = queue->state;
    const struct hywait__command *last = &state->timeline.last;
    const struct hywait__chain *chain = &expected->chain;
    if (!queue->in_order || last->totals.commands <= chain->totals.commands ||
        last->work.name == unnamed || expected->forecast.surprise > HYWAIT__DOUBTFUL)
        return 0;
    struct hywait__job behind = hywait__timeline_behind(&state->timeline, chain);
    double own_ns = hywait_forecast_time(&expected->forecast, 0.1);
    double behind_ns = last->chain_name == chain->name
                           ? own_ns * behind.features[0] / chain->job.features[0]
                           : (double)hywait__expected_ns(&state->estimator, &behind);
    return (int64_t)(behind_ns < own_ns ? behind_ns : own_ns);
}

/* A driver that will make the whole wait, now and in future, needs no forecast. */
static bool is_left_alone(const struct hywait__watch *watch)
{
    return watch->terms.call && !watch->terms.policy && watch->target.queue->defers &&
           watch->state.driver_wait == HYWAIT_DRIVER_SLEEPS && !hywait__is_tracing();
}

static void choose_schedule(struct hywait__watch *watch)
{
    struct hywait__queue_state *state = watch->target.queue->state;
    struct hywait__expectation *expected = &watch->outcome.expected;
    const struct hywait__spec *spec = watch->terms.policy ? watch->terms.policy : &state->spec;
    hywait__schedule_judge(&state->schedules, watch->outcome.began_ns);
    /* With work behind, the device does not wait for the next enqueue. */
    if (expected->backlog_ns && !hywait__has_late_budget(spec))
        return;
    int64_t left_ns = expected->forecast.started_ns +
                      (int64_t)hywait_forecast_time(&expected->forecast, 0.8) -
                      watch->outcome.began_ns;
    expected->schedule = hywait__schedule_choose(&state->schedules, left_ns,
                                                 hywait__steered_price(&state->budgets, spec));
}

/* What the driver's call takes by itself can be timed only after a poll has found the end. */
static bool keeps_polling(const struct hywait__queue_state *state)
{
    return state->overrun_ns > TOLERATED_OVERRUN_NS || state->own_waits < FIRST_TIMED_WAITS ||
           state->own_waits % TIMED_ONE_IN == 0;
}

static void forecast(struct hywait__watch *watch)
{
    hywait_queue *queue = watch->target.queue;
    struct hywait__expectation *expected = &watch->outcome.expected;
    if (watch->terms.forecast) {
        expected->forecast = *watch->terms.forecast;
        expected->backlog_ns = watch->terms.backlog_ns;
        expected->lead_ns = watch->terms.lead_ns;
    } else if (!is_left_alone(watch)) {
        expected->from_estimator = true;
        expected->final_call_ns = (int64_t)hywait__estimate(
            &queue->state->estimator, &expected->chain.job, &expected->forecast);
        expected->forecast.started_ns = expected->chain.started_ns;
        expected->backlog_ns = expected->on_timeline ? backlog_behind(queue, expected) : 0;
    }
    expected->keeps_polling = keeps_polling(queue->state);
    expected->overdrawn = queue->state->allowance.overdrawn;
    if (expected->overdrawn)
        expected->forecast.surprise = 1;
    expected->median_ns = (int64_t)hywait_forecast_time(&expected->forecast, 0.5);
    if (!watch->terms.relays)
        choose_schedule(watch);
    HYWAIT__TRACE(estimate, queue, &watch->outcome);
}

static struct hywait__command *add_unnamed(struct hywait__watch *watch)
{
    hywait_queue *queue = watch->target.queue;
    uint64_t variant = hywait__mix(watch->target.kind, (uintptr_t)watch->terms.call_site);
    struct hywait__work work = {unnamed, hywait__mix(variant, 0), .measures = {1}};
    struct hywait__command *command = hywait__timeline_add(
        &queue->state->timeline, &work, watch->target.event, watch->outcome.began_ns);
    HYWAIT__TRACE(enqueue, queue, command);
    return command;
}

static void await_command(struct hywait__watch *watch, const struct hywait__command *command)
{
    struct hywait__expectation *expected = &watch->outcome.expected;
    bool alone = watch->target.event && !watch->target.queue->in_order;
    expected->on_timeline = true;
    expected->chain = hywait__timeline_await(&watch->target.queue->state->timeline, command, alone);
    /* What the driver's call takes is learned with the job, and depends on the call. */
    expected->chain.job.variant += watch->outcome.transfers;
    forecast(watch);
}

static void place_event(struct hywait__watch *watch)
{
    hywait_queue *queue = watch->target.queue;
    struct hywait__timeline *timeline = &queue->state->timeline;
    struct hywait__command *command =
        hywait__timeline_find(timeline, watch->target.event, queue->in_order);
    /* An unknown event that has ended may be an old one, and says nothing about the queue. */
    if (!command && !hywait__watch_is_final(watch) && !is_left_alone(watch))
        command = add_unnamed(watch);
    if (!command)
        return;
    if (!command->first_wait_ns)
        command->first_wait_ns = watch->outcome.began_ns;
    watch->state.first_wait_ns = command->first_wait_ns;
    watch->state.registered = command->registered;
    if (!watch->target.set_by_host)
        await_command(watch, command);
    if (watch->state.needs_flush && queue->stream && hywait__timeline_is_flushed(timeline)) {
        int64_t delay_ns =
            hywait__max(2 * watch->outcome.expected.median_ns, SOONEST_LATE_FLUSH_NS);
        watch->state.needs_flush = false;
        watch->state.flush_by_ns =
            watch->outcome.began_ns + hywait__min(delay_ns, LATEST_LATE_FLUSH_NS);
    }
}

static void place_queue(struct hywait__watch *watch, const struct hywait__marker *marker)
{
    struct hywait__queue_state *state = watch->target.queue->state;
    hywait__queue_see_user(state);
    watch->state.shared = state->shared;
    if (marker) {
        watch->state.event = marker->event;
        watch->state.first_wait_ns = marker->first_wait_ns;
        watch->state.needs_flush = false;
    }
    /* An old marker may not cover all that is on the timeline by now. */
    if (marker && marker->commands != state->timeline.last.totals.commands)
        return;
    if (hywait__timeline_is_idle(&state->timeline))
        add_unnamed(watch);
    await_command(watch, &state->timeline.last);
}

static void place(struct hywait__watch *watch, const struct hywait__marker *marker)
{
    hywait_queue *queue = watch->target.queue;
    const struct hywait__work *work = watch->terms.work;
    hywait__lock(&queue->state->lock);
    hywait__record_stored(queue);
    if (work) {
        watch->outcome.expected.chain = (struct hywait__chain){
            hywait__job_of(work), .name = work->name, .started_ns = watch->terms.started_ns};
        forecast(watch);
    } else if (watch->target.event) {
        place_event(watch);
    } else {
        place_queue(watch, marker);
    }
    hywait__unlock(&queue->state->lock);
}

int hywait__watch_resume(struct hywait__watch *watch, const struct hywait__target *target,
                         const struct hywait__terms *terms, const struct hywait__marker *marker)
{
    hywait__check_orders(target->queue);
    initialise(watch, target, terms);
    /* A driver is not touched before the policy has chosen, unless its wait is known to spin. */
    bool polls = !terms->call || (target->event && !terms->call->at_once &&
                                  watch->state.driver_wait == HYWAIT_DRIVER_SPINS &&
                                  hywait__watch_is_pollable(watch));
    /* Work that has ended needs no flush, and its stream may be gone. */
    bool polls_first = polls && target->event && hywait__driver_queries_return(target->driver) &&
                       hywait__watch_is_pollable(watch);
    watch->state.polling = polls_first;
    hywait__watch_poll(watch);
    place(watch, marker);
    int32_t code = polls ? hywait__watch_start_polling(watch) : 0;
    if (code) {
        hywait__watch_abandon(watch, NULL);
        return target->driver->source->fail(code,
                                            target->event ? "flushing" : "enqueuing a marker");
    }
    if (!polls_first)
        hywait__watch_poll(watch);
    return 0;
}

int hywait__watch_begin(struct hywait__watch *watch, const struct hywait__target *target,
                        const struct hywait__terms *terms)
{
    return hywait__watch_resume(watch, target, terms, NULL);
}

struct hywait__marker hywait__watch_marker(const struct hywait__watch *watch)
{
    return (struct hywait__marker){watch->state.event, watch->state.first_wait_ns,
                                   watch->outcome.expected.chain.totals.commands};
}

/* A later wait for the event carries on from this one; a later event with its handle must not. */
static void update_command(const struct hywait__watch *watch, bool is_over)
{
    hywait_queue *queue = watch->target.queue;
    if (!watch->target.event || watch->terms.work || (is_over && queue->in_order))
        return;
    struct hywait__command *command =
        hywait__timeline_find(&queue->state->timeline, watch->target.event, queue->in_order);
    if (command && is_over)
        command->event = NULL;
    else if (command)
        command->registered = watch->state.registered;
}

void hywait__watch_end(struct hywait__watch *watch)
{
    hywait_queue *queue = watch->target.queue;
    struct hywait__outcome *outcome = &watch->outcome;
    hywait__helper_withdraw(&watch->state.inquiry);
    if (!outcome->called && hywait__watch_is_final(watch))
        hywait__watch_call_driver(watch);
    if (!outcome->called)
        outcome->returned_ns = hywait__now();
    outcome->pollable = hywait__watch_is_pollable(watch);
    hywait__lock(&queue->state->lock);
    update_command(watch, hywait__watch_is_final(watch));
    hywait__record(queue, outcome, watch->terms.policy);
    hywait__unlock(&queue->state->lock);
    hywait__queue_release(queue);
}

/* Its work stays on the timeline, so that the next wait still knows the order. */
void hywait__watch_abandon(struct hywait__watch *watch, struct hywait__watch *heir)
{
    hywait_queue *queue = watch->target.queue;
    hywait__helper_withdraw(&watch->state.inquiry);
    if (heir) {
        heir->outcome.wakeups += watch->outcome.wakeups;
        heir->outcome.cpu_ns += watch->outcome.cpu_ns;
    }
    if (watch->state.registered) {
        hywait__lock(&queue->state->lock);
        update_command(watch, false);
        hywait__unlock(&queue->state->lock);
    }
    hywait__queue_release(queue);
}

int hywait__watch_check_confirmed(const struct hywait__watch *watch)
{
    const struct hywait__outcome *outcome = &watch->outcome;
    bool failed = outcome->status == HYWAIT__COMPLETE && outcome->call_result;
    return failed ? outcome->driver->source->fail(outcome->call_result, "the driver's wait") : 0;
}
