/* The one wait loop: poll, decide, take the step, and again. */
#include "engine/core/watch.h"

#include "engine/core/trace_hooks.h"
#include "engine/model/sleep_cost.h"
#include "engine/os/error.h"
#include "engine/os/pressure.h"

struct loop {
    struct hywait__watch *const *watches;
    size_t count;
    struct hywait__sleeper *sleeper;
    int64_t deadline_ns;
    hywait_cancel *cancel;
    int64_t now_ns;
    int64_t spent_ns[HYWAIT_MECHANISMS];
    struct hywait__watch *unavailable; /* One whose status the last poll could not get, or NULL. */
};

static bool poll_all(struct loop *loop)
{
    bool any_over = false;
    loop->unavailable = NULL;
    for (size_t i = 0; i < loop->count; i++) {
        struct hywait__watch *watch = loop->watches[i];
        any_over |= watch->outcome.called || hywait__watch_poll(watch);
        if (watch->state.status_unavailable)
            loop->unavailable = watch;
    }
    return any_over;
}

static int64_t next_poll_ns(const struct hywait__watch *watch)
{
    return watch->state.step.mechanism == HYWAIT_SPIN ? 0 : watch->state.step.until_ns;
}

int64_t hywait__next_poll_ns(struct hywait__watch *watch)
{
    int64_t now_ns = hywait__now();
    if (hywait__watch_is_final(watch))
        return now_ns;
    hywait__decide(watch, now_ns);
    if (watch->outcome.notified)
        hywait__watch_subscribe(watch, watch->terms.waker);
    return hywait__max(next_poll_ns(watch), now_ns);
}

/* A marker that nobody waits for runs the driver's code, so that it is warm at the work's end. */
static void warm_up(struct hywait__watch *watch)
{
    const struct hywait__target *target = &watch->target;
    void *marker;
    int64_t cold_ns;
    watch->outcome.cold_sleep_ns = 0;
    if (!target->queue->in_order || watch->terms.marker ||
        hywait__driver_mark(target->driver, target->stream, &marker, &cold_ns) != 0)
        return;
    target->driver->source->release(marker);
    watch->outcome.warm_up_cold_ns = cold_ns;
    HYWAIT__TRACE(warm_up, target->queue, cold_ns);
}

/* Does what a watch's step needs done first. True if that calls for another poll. */
static bool prepare(struct hywait__watch *watch)
{
    struct hywait__loop_state *state = &watch->state;
    const struct hywait__source *source = watch->target.driver->source;
    if (state->step.mechanism == HYWAIT_NATIVE)
        return false;
    if (state->step.without_marker) {
        if (state->needs_flush && watch->target.stream && source->flush)
            source->flush(watch->target.stream);
        state->needs_flush = false;
        return false;
    }
    if (!state->polling) {
        if (hywait__watch_start_polling(watch) != 0)
            hywait__watch_call_driver(watch);
        state->has_step = !state->meant_no_marker;
        return true;
    }
    if (state->step.warm_up) {
        warm_up(watch);
        state->has_step = false;
        return true;
    }
    /* Should this fail, the limit on a notified sleep still finds the end. */
    if (watch->outcome.notified)
        hywait__watch_subscribe(watch, watch->terms.waker);
    return false;
}

/* Gives the watch that wants the next poll; or NULL, to poll again at once. */
static struct hywait__watch *choose(const struct loop *loop)
{
    struct hywait__watch *leader = loop->watches[0];
    for (size_t i = 0; i < loop->count; i++) {
        struct hywait__watch *watch = loop->watches[i];
        hywait__decide(watch, loop->now_ns);
        if (prepare(watch))
            return NULL;
        if (next_poll_ns(watch) < next_poll_ns(leader))
            leader = watch;
    }
    return leader;
}

/* A futex stands in where a ring is unwanted or refused. */
static enum hywait_mechanism open_mechanism(const struct loop *loop, struct hywait__watch *leader)
{
    const struct hywait__loop_state *state = &leader->state;
    if (state->step.mechanism != HYWAIT_URING)
        return state->step.mechanism;
    if (state->io_uring == HYWAIT__NO)
        return HYWAIT_FUTEX;
    int error = hywait__sleeper_open_ring(loop->sleeper, state->io_uring == HYWAIT__YES);
    if (error)
        leader->target.queue->state->uring_error = error;
    return error ? HYWAIT_FUTEX : HYWAIT_URING;
}

static void sleep_until(struct loop *loop, struct hywait__watch *leader, int64_t until_ns)
{
    struct hywait__outcome *outcome = &leader->outcome;
    struct hywait__sleep sleep = {.mechanism = open_mechanism(loop, leader),
                                  .from_ns = hywait__now(),
                                  .until_ns = until_ns,
                                  .previous_ns = leader->state.last_sleep_ns};
    if (until_ns <= sleep.from_ns)
        return;
    hywait__sleep_and_learn(loop->sleeper, &sleep);
    int64_t length_ns = hywait__min(sleep.woke_ns, until_ns) - sleep.from_ns;
    struct hywait_sleep_cost cost = hywait__sleep_cost((double)length_ns, sleep.previous_ns);
    HYWAIT__TRACE(sleep, leader->target.queue, &sleep, (int64_t)cost.cpu_ns);
    loop->spent_ns[sleep.mechanism] += sleep.woke_ns - sleep.from_ns;
    loop->now_ns += sleep.woke_ns - sleep.from_ns;
    leader->state.last_sleep_ns = hywait__max(length_ns, 1);
    /* Among too many waiters, a spin would have been held up as much as the timer was. */
    int64_t own_overshoot_ns = outcome->outnumbered ? 0 : (int64_t)cost.overshoot_ns;
    outcome->unpolled_ns += length_ns + own_overshoot_ns;
    outcome->stall_ns = hywait__max(sleep.woke_ns - until_ns - own_overshoot_ns, 0);
    outcome->wakeups++;
    outcome->cpu_ns += (int64_t)cost.cpu_ns;
    outcome->overshoot_ns = hywait__max(sleep.woke_ns - until_ns - (int64_t)cost.overshoot_ns, 0);
    hywait__note_delay(sleep.woke_ns, outcome->overshoot_ns - (int64_t)(3 * cost.spread_ns));
    if (length_ns > HYWAIT__SHALLOW_NS && !leader->terms.relays) {
        outcome->cold_sleep_ns = hywait__max(outcome->cold_sleep_ns, length_ns);
        outcome->deepest_sleep_ns = hywait__max(outcome->deepest_sleep_ns, length_ns);
    }
}

/* Pairs with hywait__cancel_by: it sees when the next poll is due, or we see its trigger. */
static bool may_pause(const struct loop *loop, int64_t until_ns)
{
    if (loop->cancel)
        atomic_store(&loop->cancel->busy_until_ns, until_ns);
    return !hywait__is_triggered(loop->cancel);
}

static void take_step(struct loop *loop, struct hywait__watch *leader)
{
    const struct hywait_step *step = &leader->state.step;
    int64_t until_ns = hywait__min(step->until_ns, loop->deadline_ns);
    if (step->mechanism == HYWAIT_NATIVE) {
        hywait__watch_call_driver(leader);
    } else if (step->mechanism != HYWAIT_SPIN) {
        if (may_pause(loop, until_ns))
            sleep_until(loop, leader, until_ns);
    } else if (may_pause(loop, loop->now_ns)) {
        HYWAIT__TRACE(spin, leader->target.queue, leader->outcome.began_ns, loop->now_ns);
        hywait__relax();
    }
}

/* All the time that is not spent asleep counts as spinning. */
static void count_time_awake(struct loop *loop, struct hywait__watch *leader)
{
    int64_t now_ns = hywait__now(), awake_ns = now_ns - loop->now_ns;
    loop->spent_ns[HYWAIT_SPIN] += awake_ns;
    loop->now_ns = now_ns;
    if (leader)
        leader->outcome.cpu_ns += awake_ns;
    if (leader && loop->count == 1)
        leader->outcome.lost_spins += hywait__note_delay(now_ns, awake_ns);
}

static int run(struct loop *loop)
{
    struct hywait__watch *leader = loop->count ? loop->watches[0] : NULL;
    hywait_cancel *cancel = loop->cancel;
    /* A trigger counts even if the token is reset before this thread gets to see it. */
    unsigned untriggered = cancel ? atomic_load(&cancel->changes) & ~1U : 0;
    while (!poll_all(loop)) {
        count_time_awake(loop, leader);
        if (cancel && atomic_load(&cancel->changes) != untriggered)
            return hywait__fail(ECANCELED, "the wait was cancelled");
        if (loop->now_ns >= loop->deadline_ns)
            return hywait__fail(ETIMEDOUT, "the deadline passed");
        if (loop->unavailable && !loop->unavailable->terms.call)
            return hywait__fail(ENOMEM, "no memory or no thread to learn the event's status");
        struct hywait__watch *next;
        if (loop->unavailable)
            hywait__watch_call_driver(loop->unavailable);
        else if (loop->count && (next = choose(loop)))
            take_step(loop, leader = next);
        else if (!loop->count && may_pause(loop, loop->deadline_ns))
            hywait__sleep(loop->sleeper, false, loop->deadline_ns);
    }
    /* Short work ends while a spinner is off its core, so only the last poll shows that. */
    if (loop->count == 1 && leader->outcome.pending_ns && !leader->outcome.called)
        leader->outcome.lost_spins +=
            hywait__note_delay(leader->outcome.final_ns, leader->outcome.final_ns - loop->now_ns);
    return 0;
}

int hywait__wait_loop(struct hywait__watch *const *watches, size_t count, int64_t deadline_ns,
                      hywait_cancel *cancel)
{
    struct loop loop = {watches,     count,  hywait__this_sleeper(),
                        deadline_ns, cancel, .now_ns = hywait__now()};
    if (!loop.sleeper)
        return hywait__fail(ENOMEM, "no memory to wait");
    struct hywait__enrolment outer =
        hywait__sleeper_enrol(loop.sleeper, (struct hywait__enrolment){cancel, count > 0});
    int result = run(&loop);
    HYWAIT__TRACE(stop_spin, loop.now_ns);
    hywait__sleeper_withdraw(loop.sleeper, outer);
    for (size_t i = 0; i < count; i++)
        for (size_t mechanism = 0; mechanism < HYWAIT_NATIVE; mechanism++)
            watches[i]->outcome.spent_ns[mechanism] += loop.spent_ns[mechanism];
    return result;
}
