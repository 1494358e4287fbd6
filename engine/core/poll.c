/* Finding out from the source whether a watch's work has ended. */
#include "engine/core/watch.h"

#include "engine/model/sleep_cost.h"

/* Any copy beats this, so more CPU time than that is a spin. */
#define COPY_NS_PER_BYTE 1
#define DOUBT_ONE_IN 16
#define LONGEST_FINAL_CALL_NS (100 * HYWAIT__US) /* A longer one was preempted. */

static bool can_hold_event(const struct hywait__watch *watch)
{
    return watch->target.driver->source->retain && !watch->target.loan;
}

/* A helper thread must be able to hold the event, and cannot follow simulated time. */
static bool can_use_helper(const struct hywait__watch *watch)
{
    return can_hold_event(watch) && !hywait__os_is_simulated();
}

static bool doubts_polling(const struct hywait__watch *watch)
{
    return !watch->target.driver->recognised && !watch->target.set_by_host &&
           watch->state.polling_works == HYWAIT__AUTO;
}

bool hywait__watch_is_pollable(const struct hywait__watch *watch)
{
    if (doubts_polling(watch))
        return !watch->state.stalled_ns && hywait__driver_is_pollable(watch->target.driver);
    return watch->state.polling_works != HYWAIT__NO || !can_hold_event(watch);
}

/* A wait that may block in the driver anyway has nothing to fear from a query. */
bool hywait__watch_polls_directly(const struct hywait__watch *watch)
{
    return hywait__watch_is_pollable(watch) &&
           (watch->terms.call || !doubts_polling(watch) || !can_use_helper(watch) ||
            hywait__driver_queries_return(watch->target.driver));
}

static int64_t stalls_at_ns(const struct hywait__watch *watch)
{
    bool can_block = watch->terms.call != NULL;
    if (!doubts_polling(watch) || !hywait__watch_is_pollable(watch) ||
        !(can_block || can_use_helper(watch)))
        return HYWAIT_FOREVER;
    return watch->state.first_wait_ns + hywait__driver_patience_ns(watch->target.driver, can_block);
}

int64_t hywait__watch_check_ns(const struct hywait__watch *watch)
{
    int64_t flush_ns = watch->state.flush_by_ns;
    return watch->state.polling
               ? hywait__min(stalls_at_ns(watch), flush_ns ? flush_ns : HYWAIT_FOREVER)
               : HYWAIT_FOREVER;
}

/* Where polling does not work a flush might block, and the helper's wait makes one anyway. */
static int32_t flush(struct hywait__watch *watch)
{
    const struct hywait__target *target = &watch->target;
    watch->state.needs_flush = false;
    watch->state.flush_by_ns = 0;
    if (!target->stream || !target->driver->source->flush || hywait__watch_is_final(watch) ||
        (hywait__driver_may_block(target->driver) && !hywait__watch_is_pollable(watch)))
        return 0;
    /* Noted first, so that what another thread enqueues meanwhile still counts as unflushed. */
    if (target->queue->stream)
        hywait__queue_note_flush(target->queue);
    return target->driver->source->flush(target->stream);
}

int32_t hywait__watch_start_polling(struct hywait__watch *watch)
{
    struct hywait__loop_state *state = &watch->state;
    /* A recognised driver's flush is cheaper than the care that avoiding it takes. */
    bool flushes = state->needs_flush || (state->flush_by_ns && watch->target.driver->recognised);
    int32_t code = 0;
    if (!state->event)
        code = hywait__driver_mark(watch->target.driver, watch->target.stream, &state->event, NULL);
    else if (flushes)
        code = flush(watch);
    state->polling = code == 0;
    return code;
}

static int32_t ask(struct hywait__watch *watch)
{
    struct hywait__loop_state *state = &watch->state;
    struct hywait__driver *driver = watch->target.driver;
    bool pollable = hywait__watch_is_pollable(watch);
    if (state->inquiry.job || !hywait__watch_polls_directly(watch)) {
        struct hywait__target target = watch->target;
        target.event = state->event;
        int32_t status = hywait__helper_ask(&state->inquiry, &target, !pollable, state->stalled_ns);
        state->status_unavailable = false;
        if (status != HYWAIT__UNKNOWN)
            return status;
    }
    int32_t status = hywait__target_query(&watch->target, state->event);
    bool may_stand_still = state->polling_works == HYWAIT__NO || !driver->status_moves;
    state->status_unavailable = status == HYWAIT__UNKNOWN || (!pollable && may_stand_still);
    return status == HYWAIT__UNKNOWN ? HYWAIT__QUEUED : status;
}

static void check_on_pending_work(struct hywait__watch *watch, int64_t now_ns)
{
    struct hywait__loop_state *state = &watch->state;
    if (state->flush_by_ns && now_ns >= state->flush_by_ns &&
        watch->outcome.status != HYWAIT__RUNNING)
        flush(watch);
    else if (now_ns >= state->flush_by_ns)
        state->flush_by_ns = 0;
    if (now_ns < stalls_at_ns(watch))
        return;
    state->stalled_ns = now_ns - state->first_wait_ns;
    state->has_step = false;
    watch->outcome.stalled = true;
}

bool hywait__watch_poll(struct hywait__watch *watch)
{
    struct hywait__outcome *outcome = &watch->outcome;
    if (hywait__watch_is_final(watch) || !watch->state.polling)
        return hywait__watch_is_final(watch);
    int64_t asked_ns = hywait__now();
    bool was_answering = watch->state.inquiry.job != NULL;
    outcome->status = ask(watch);
    if (!hywait__watch_is_final(watch)) {
        outcome->pending_ns = asked_ns;
        outcome->unpolled_ns = 0;
        if (!watch->target.driver->recognised)
            check_on_pending_work(watch, asked_ns);
        return false;
    }
    outcome->final_ns = hywait__now();
    struct hywait__driver *driver = watch->target.driver;
    bool queried = !was_answering && hywait__watch_is_pollable(watch);
    /* The query that finds the end also does the driver's books: ten times the work. */
    if (queried && hywait__driver_queries_return(driver))
        outcome->query_ns = outcome->final_ns - asked_ns;
    if (queried && outcome->pending_ns && !watch->target.set_by_host &&
        outcome->status == HYWAIT__COMPLETE)
        hywait__driver_saw_progress(driver, outcome->began_ns, asked_ns);
    return true;
}

bool hywait__watch_subscribe(struct hywait__watch *watch, struct hywait__waker *waker)
{
    struct hywait__loop_state *state = &watch->state;
    const struct hywait__source *source = watch->target.driver->source;
    if (!hywait__watch_is_pollable(watch)) {
        /* A poll starts the helper, and may find the end at once. */
        if (!state->inquiry.job && hywait__watch_poll(watch))
            waker->wake(waker);
        return waker == watch->terms.waker;
    }
    if (source->notify && state->registered != waker && source->notify(state->event, waker) == 0)
        state->registered = waker;
    return state->registered == waker;
}

int64_t hywait__watch_min_block_ns(const struct hywait__watch *watch)
{
    return (int64_t)hywait__sleep_cost(0, 0).cpu_ns + watch->outcome.expected.final_call_ns / 2;
}

static int32_t make_call(const struct hywait__watch *watch)
{
    const struct hywait__call *call = watch->terms.call;
    return call ? call->run(call->argument)
                : hywait__target_block(&watch->target, watch->state.event);
}

/*
 * A transfer that is slower than expected looks like work that was still pending, and would confirm
 * any sleep before it. So it does not until its own time is known, and now and then not even so.
 */
static bool may_hide_oversleep(const struct hywait__watch *watch, const struct hywait__block *block)
{
    const struct hywait__outcome *outcome = &watch->outcome;
    return outcome->transfers && outcome->unpolled_ns &&
           (!outcome->expected.final_call_ns ||
            (hywait__mix(0, (uint64_t)block->called_ns) >> 8) % DOUBT_ONE_IN == 0);
}

/* The work ended when the call did, less what the call takes by itself. */
static void observe_block(struct hywait__watch *watch, const struct hywait__block *block)
{
    struct hywait__outcome *outcome = &watch->outcome;
    int64_t took_ns = block->returned_ns - block->called_ns;
    int64_t min_block_ns = hywait__watch_min_block_ns(watch);
    int64_t ended_ns = block->returned_ns - outcome->expected.final_call_ns;
    bool was_pending = ended_ns - block->called_ns > min_block_ns / 2;
    if (was_pending && may_hide_oversleep(watch, block))
        outcome->final_ns = ended_ns;
    else if (was_pending)
        outcome->pending_ns = outcome->final_ns = ended_ns;
    else
        outcome->final_ns =
            block->called_ns + (hywait__watch_is_pollable(watch) ? min_block_ns / 2 : 0);
    if (block->cpu_ns >= 0)
        outcome->cpu_ns += block->cpu_ns;
    else
        outcome->cpu_ns += watch->state.driver_wait == HYWAIT_DRIVER_SPINS
                               ? took_ns
                               : hywait__min(took_ns, min_block_ns);
    outcome->spent_ns[HYWAIT_NATIVE] += took_ns;
    outcome->blocked = true;
    outcome->status = outcome->call_result < 0 ? outcome->call_result : HYWAIT__COMPLETE;
}

void hywait__watch_call_driver(struct hywait__watch *watch)
{
    struct hywait__outcome *outcome = &watch->outcome;
    const struct hywait__call *call = watch->terms.call;
    outcome->called = true;
    if (hywait__watch_is_final(watch)) {
        outcome->call_result = make_call(watch);
        outcome->returned_ns = hywait__now();
        outcome->cpu_ns +=
            hywait__min(outcome->returned_ns - outcome->final_ns, LONGEST_FINAL_CALL_NS);
        return;
    }
    struct hywait__block block = {.stalled_ns = watch->state.stalled_ns,
                                  .started_ns = outcome->expected.forecast.started_ns,
                                  .own_work_ns =
                                      call ? (int64_t)call->bytes * COPY_NS_PER_BYTE : 0};
    hywait__driver_begin_block(watch->target.driver, &block);
    outcome->call_result = make_call(watch);
    bool waited = !call || !call->did_not_wait || !*call->did_not_wait;
    hywait__driver_end_block(watch->target.driver, &block, waited && !outcome->call_result);
    outcome->returned_ns = block.returned_ns;
    if (waited)
        observe_block(watch, &block);
}
