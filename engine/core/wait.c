/* The one wait loop: look, decide, take the step, and again. */
#include "engine/core/wait.h"

#include "engine/core/decide.h"
#include "engine/model/sleep_cost.h"
#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/trace/trace.h"

#include <errno.h>

struct loop {
    struct hywait__watch *const *watches;
    size_t count;
    struct hywait__sleeper *sleeper;
    int64_t deadline_ns;
    int64_t now_ns;
    int64_t spent_ns[HYWAIT_MECHANISMS];
    struct hywait__watch *in_the_dark; /* One that the last look left so, or NULL. */
};

static bool look_at_all(struct loop *loop)
{
    bool any_final = false;
    loop->in_the_dark = NULL;
    for (size_t i = 0; i < loop->count; i++) {
        struct hywait__watch *watch = loop->watches[i];
        any_final |= watch->closed || hywait__watch_look(watch);
        if (watch->in_the_dark)
            loop->in_the_dark = watch;
    }
    return any_final;
}

static int64_t next_look_ns(const struct hywait__watch *watch)
{
    return watch->step.mechanism == HYWAIT_SPIN ? 0 : watch->step.until_ns;
}

int64_t hywait__next_look_ns(struct hywait__watch *watch)
{
    int64_t now_ns = hywait__now();
    watch->self_driven = true;
    hywait__decide(watch, NULL, now_ns);
    return hywait__max(next_look_ns(watch), now_ns);
}

static void CL_CALLBACK wake_sleeper(cl_event event, cl_int status, void *sleeper)
{
    (void)event;
    (void)status;
    hywait__wake(sleeper);
}

/* Does what a watch's step needs done first. True if that took long enough to decide afresh. */
static bool prepare(struct hywait__watch *watch, struct hywait__sleeper *sleeper)
{
    if (watch->step.mechanism == HYWAIT_NATIVE)
        return false;
    if (watch->step.blind) {
        /* Nothing else has flushed a queue that has no marker yet. */
        if (!watch->event && !watch->wakeups)
            hywait__cl.clFlush(watch->queue->handle);
        return false;
    }
    if (!watch->looking) {
        if (hywait__watch_engage(watch) != CL_SUCCESS)
            hywait__watch_close(watch);
        return true;
    }
    if (watch->step.rehearse) {
        int64_t cold_ns = hywait__queue_rehearse(watch->queue);
        watch->rehearsed_cold_ns = hywait__max(cold_ns, 0);
        watch->cold_sleep_ns = 0;
        HYWAIT__TRACE(rehearsal, watch, cold_ns);
        return true;
    }
    /* Without the callback, the limit on a notified sleep still finds the end. */
    if (watch->notified && watch->notifies != sleeper && hywait__watch_is_pollable(watch)) {
        watch->notifies = sleeper;
        hywait__cl_waits()->clSetEventCallback(watch->event, CL_COMPLETE, wake_sleeper, sleeper);
    }
    return false;
}

/* Gives the watch that wants the next look; or NULL, to look again at once. */
static struct hywait__watch *choose(const struct loop *loop)
{
    struct hywait__watch *leader = loop->watches[0];
    for (size_t i = 0; i < loop->count; i++) {
        struct hywait__watch *watch = loop->watches[i];
        hywait__decide(watch, loop->sleeper, loop->now_ns);
        if (prepare(watch, loop->sleeper)) {
            watch->step = (struct hywait_step){0};
            return NULL;
        }
        if (next_look_ns(watch) < next_look_ns(leader))
            leader = watch;
    }
    return leader;
}

static void sleep_for(struct loop *loop, struct hywait__watch *leader)
{
    enum hywait_mechanism mechanism = leader->step.mechanism;
    int64_t until_ns = hywait__min(leader->step.until_ns, loop->deadline_ns);
    int64_t slept_from_ns = hywait__now();
    if (until_ns <= slept_from_ns)
        return;
    int64_t woke_ns = hywait__host_sleep(loop->sleeper, mechanism == HYWAIT_URING, slept_from_ns,
                                         until_ns, leader->last_sleep_ns);
    HYWAIT__TRACE(sleep, leader, slept_from_ns, until_ns, woke_ns);
    int64_t length_ns = hywait__min(woke_ns, until_ns) - slept_from_ns;
    loop->spent_ns[mechanism] += woke_ns - slept_from_ns;
    loop->now_ns += woke_ns - slept_from_ns;
    leader->wakeups++;
    struct hywait_sleep_cost cost = hywait__host_cost((double)length_ns, leader->last_sleep_ns);
    leader->cpu_ns += (int64_t)cost.cpu_ns;
    leader->last_sleep_ns = hywait__max(length_ns, 1);
    leader->overslept_ns = hywait__max(woke_ns - until_ns - (int64_t)cost.overshoot_ns, 0);
    if (length_ns > hywait__host_shallow_ns() && !leader->relayed) {
        leader->cold_sleep_ns = hywait__max(leader->cold_sleep_ns, length_ns);
        leader->deepest_sleep_ns = hywait__max(leader->deepest_sleep_ns, length_ns);
    }
}

/* Pairs with hywait__cancel_by: it sees when this sleep ends, or we see its trigger. */
static bool may_sleep(hywait_cancel *cancel, int64_t until_ns)
{
    if (cancel)
        atomic_store(&cancel->asleep_until_ns, until_ns);
    return !hywait__is_triggered(cancel);
}

void hywait__cancel_by(hywait_cancel *cancel, int64_t latest_ns)
{
    atomic_fetch_or(&cancel->changes, 1);
    if (atomic_load(&cancel->asleep_until_ns) > latest_ns)
        hywait_cancel_trigger(cancel);
}

static void spin(const struct loop *loop, const struct hywait__watch *leader)
{
    HYWAIT__TRACE(spin, leader, loop->now_ns);
    hywait__relax();
}

static int run(struct loop *loop, hywait_cancel *cancel)
{
    struct hywait__watch *leader = loop->count ? loop->watches[0] : NULL;
    /* A trigger counts even if the token is reset before this thread gets to see it. */
    unsigned untriggered = cancel ? atomic_load(&cancel->changes) & ~1U : 0;
    while (!look_at_all(loop)) {
        /* All the time that is not spent asleep counts as spinning. */
        int64_t now_ns = hywait__now();
        loop->spent_ns[HYWAIT_SPIN] += now_ns - loop->now_ns;
        if (leader)
            leader->cpu_ns += now_ns - loop->now_ns;
        loop->now_ns = now_ns;

        if (cancel && atomic_load(&cancel->changes) != untriggered)
            return hywait__fail(ECANCELED, "the wait was cancelled");
        if (now_ns >= loop->deadline_ns)
            return hywait__fail(ETIMEDOUT, "the deadline passed");
        if (loop->in_the_dark && !loop->in_the_dark->closing)
            return hywait__fail(ENOMEM, "no memory or no thread to learn the event's status");
        if (loop->in_the_dark) {
            hywait__watch_close(loop->in_the_dark);
            continue;
        }
        if (loop->count == 0) {
            if (may_sleep(cancel, loop->deadline_ns))
                hywait__sleep(loop->sleeper, false, loop->deadline_ns);
            continue;
        }
        struct hywait__watch *next = choose(loop);
        if (!next)
            continue;
        leader = next;
        if (leader->step.mechanism == HYWAIT_NATIVE)
            hywait__watch_close(leader);
        else if (leader->step.mechanism == HYWAIT_SPIN)
            spin(loop, leader);
        else if (may_sleep(cancel, hywait__min(leader->step.until_ns, loop->deadline_ns)))
            sleep_for(loop, leader);
    }
    return 0;
}

int hywait__wait_loop(struct hywait__watch *const *watches, size_t count, int64_t deadline_ns,
                      hywait_cancel *cancel)
{
    struct loop loop = {watches, count, hywait__this_sleeper(), deadline_ns, hywait__now(),
                        {0},     NULL};
    if (!loop.sleeper)
        return hywait__fail(ENOMEM, "no memory to wait");
    struct hywait__enrolment outer =
        hywait__sleeper_enrol(loop.sleeper, (struct hywait__enrolment){cancel, count > 0});
    int result = run(&loop, cancel);
    HYWAIT__TRACE(stop_spin, loop.now_ns);
    hywait__sleeper_withdraw(loop.sleeper, outer);
    for (size_t i = 0; i < count; i++)
        for (size_t mechanism = 0; mechanism < HYWAIT_NATIVE; mechanism++)
            watches[i]->spent_ns[mechanism] += loop.spent_ns[mechanism];
    return result;
}
