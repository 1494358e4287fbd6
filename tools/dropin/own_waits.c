#include "tools/dropin/own_waits.h"

#include <errno.h>

#include "tools/dropin/accounts.h"
#include "tools/dropin/report_buffer.h"

#define DEFAULT_LIMIT_NS (10 * HYWAIT__MS)
/* A turn of a loop in Python takes about 2 us, and the shortest sleep over 50. */
#define LONGEST_TURN_NS (20 * HYWAIT__US)
#define LEAST_TURNS 16
#define BOOK_EVERY_NS HYWAIT__MS
#define LEAST_SLEEP_NS (200 * HYWAIT__US)

static int64_t limit_ns;

/* A run of queries with no pause or enqueue between them, which keeps coming back to one handle. */
static _Thread_local struct loop {
    const void *handle;
    const void *other; /* The last that was found pending, if that was not the handle. */
    unsigned turns;
    unsigned lone_turns; /* In a row, with no query of anything else between them. */
    int64_t booked_ns, queried_ns;
} loop;

/* The kernels that this thread has enqueued and not yet seen end. Its pointers are only compared.
 */
static _Thread_local struct work {
    const struct stream *stream;
    const void *last_event;
    int64_t pending_ns, pending_cpu_ns; /* When it was last known to be pending. */
} work;

int own_waits_set_limit(const char *value)
{
    bool on = hywait__is_switch(value, true);
    if (!on && !hywait__is_switch(value, false))
        return hywait__parse_duration("poll-wait", value, &limit_ns);
    limit_ns = on ? DEFAULT_LIMIT_NS : 0;
    return 0;
}

bool own_waits_are_watched(void)
{
    return limit_ns || accounts_are_kept();
}

static void see_work_pending(void)
{
    work.pending_ns = hywait__now();
    work.pending_cpu_ns = hywait__thread_cpu_ns();
}

void own_waits_follow_enqueue(const struct stream *stream, bool is_kernel, const void *event)
{
    loop.handle = NULL;
    if (!stream->account || (!is_kernel && stream != work.stream))
        return;
    /* The CPU clock takes a system call, which a run of launches would notice. */
    if (!work.stream || hywait__now() - work.pending_ns >= LEAST_SLEEP_NS / 2)
        see_work_pending();
    work.stream = stream;
    work.last_event = event;
}

/* All of the stream's work had ended by the time that the thread asked. */
static void book_sleep(const struct stream *stream)
{
    int64_t passed_ns = hywait__now() - work.pending_ns;
    int64_t slept_ns = passed_ns - (hywait__thread_cpu_ns() - work.pending_cpu_ns);
    /* A thread that was working, on a busy host, has also been off its core for a part. */
    if (!stream->account || slept_ns < hywait__max(LEAST_SLEEP_NS, passed_ns - passed_ns / 4))
        return;
    struct report_own_waits *figures = account_own_waits(stream->account);
    figures->sleeps++;
    figures->sleep_ns += slept_ns;
}

void own_waits_see_wait(struct stream *stream, int64_t started_ns)
{
    if (stream == work.stream && started_ns - work.pending_ns >= LEAST_SLEEP_NS) {
        struct hywait__progress progress = hywait__queue_progress(stream->queue);
        if (progress.noted == progress.ended && progress.awaited_ns < started_ns)
            book_sleep(stream);
    }
    work.stream = NULL;
}

static void count_turn(const void *handle, bool pending, int64_t now_ns)
{
    if (handle == loop.handle) {
        loop.turns += loop.turns < LEAST_TURNS;
        loop.lone_turns += loop.lone_turns < LEAST_TURNS;
        loop.other = NULL;
    } else if (pending && (!loop.handle || handle == loop.other)) {
        loop = (struct loop){handle, .booked_ns = now_ns};
    } else {
        loop.lone_turns = 0;
        loop.other = pending ? handle : loop.other;
    }
    loop.queried_ns = now_ns;
}

/* A helper thread that outlasted the limit could meet the program inside such a driver. */
static bool can_wait(const struct hywait__target *target)
{
    return !target->queue->is_off && !hywait__driver_may_block(target->driver);
}

/* Whatever goes wrong, the program's own query will say what it must. */
static void wait_for(const struct hywait__target *target, struct stream *stream)
{
    int64_t started_ns = account_begin_wait(), deadline_ns = hywait_after(limit_ns);
    if (target->event) {
        struct hywait__request request;
        request_for_policy(policy_of_event(target->event), &request);
        request.deadline_ns = deadline_ns;
        hywait__queue_retain(target->queue);
        hywait__wait(target, &request, NULL);
    } else {
        hywait_finish(target->queue, deadline_ns, NULL);
    }
    account_end_wait(stream->account, started_ns);
}

/* What a query calls for, beyond counting it. */
struct duties {
    int64_t looped_ns;
    bool may_have_overslept, waits;
};

static bool carry_out(struct duties duties, const struct hywait__target *target, const void *handle)
{
    struct stream *stream = stream_of(target->queue);
    if (!stream)
        return false;
    if (stream->account)
        account_own_waits(stream->account)->loop_ns += duties.looped_ns;
    if (duties.may_have_overslept && stream == work.stream &&
        (!target->event || handle == work.last_event)) {
        book_sleep(stream);
        work.stream = NULL;
    }
    if (!duties.waits || !can_wait(target))
        return false;
    wait_for(target, stream);
    loop.booked_ns = loop.queried_ns = hywait__now();
    return true;
}

bool own_waits_see_query(void *handle, bool pending, bool may_wait,
                         int (*find)(void *handle, struct hywait__target *target))
{
    int64_t now_ns = hywait__now();
    bool paused = now_ns - loop.queried_ns > LONGEST_TURN_NS;
    if (paused)
        loop.handle = NULL;
    count_turn(handle, pending, now_ns);
    bool loops = handle == loop.handle && loop.turns == LEAST_TURNS;
    struct duties duties = {
        .may_have_overslept = !pending && work.stream && now_ns - work.pending_ns >= LEAST_SLEEP_NS,
        .waits = loops && pending && may_wait && limit_ns && loop.lone_turns == LEAST_TURNS};
    if (loops && (!pending || duties.waits || now_ns - loop.booked_ns >= BOOK_EVERY_NS)) {
        duties.looped_ns = now_ns - loop.booked_ns;
        loop.booked_ns = now_ns;
    }
    /* A thread that spins leaves no device idle. */
    if (loops)
        work.stream = NULL;
    else if (pending && paused && work.stream)
        see_work_pending();
    if (!pending && handle == loop.handle)
        loop.handle = NULL;
    if (!duties.looped_ns && !duties.may_have_overslept && !duties.waits)
        return false;

    int program_errno = errno;
    struct hywait__target target;
    bool found = find(handle, &target) == 0;
    bool waited = found && carry_out(duties, &target, handle);
    if (found)
        hywait__queue_release(target.queue);
    errno = program_errno;
    return waited;
}
