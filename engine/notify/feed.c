/*
 * Feeding. A marker goes in a reserve's worth of steps before the window is full, and the producer
 * is then held on it. So it wakes once for most of a window, with the reserve still keeping the
 * device busy, and its lateness costs nothing.
 */
#include "engine/notify/notify.h"

#include "engine/core/catalogue.h"
#include "engine/core/options.h"
#include "engine/core/wait.h"
#include "engine/notify/pace.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <stdlib.h>

#define MARKS 4
/* Steps are flushed once the device has less than this left to do. */
#define FLUSH_LEAD_NS (250 * HYWAIT__US)

struct mark {
    cl_event marker;
    struct hywait__lap lap;
};

struct hywait__feeder {
    struct hywait__pace pace;
    int64_t steps, flushed, marked; /* Counts of steps. */
    int64_t dry_ns;                 /* When the flushed ones are expected to end. */
    int64_t returned_ns;
    bool held;        /* In the last call. */
    bool interrupted; /* The next call brings no new step. */
    struct hywait__lap lap;
    size_t oldest, mark_count;
    struct mark marks[MARKS];
};

void hywait__feeder_free(struct hywait__feeder *feeder)
{
    for (size_t i = 0; feeder && i < feeder->mark_count; i++)
        hywait__cl.clReleaseEvent(feeder->marks[(feeder->oldest + i) % MARKS].marker);
    free(feeder);
}

static int64_t in_flight(const struct hywait__feeder *feeder)
{
    return feeder->steps - feeder->pace.steps;
}

static void count_step(struct hywait__feeder *feeder, int64_t now_ns)
{
    struct hywait__lap *lap = &feeder->lap;
    bool first = feeder->steps == feeder->marked;
    bool paused = now_ns - feeder->returned_ns > in_flight(feeder) * feeder->pace.most_ns;
    lap->paused = paused || (lap->paused && !first);
    if (first || feeder->held) {
        lap->burst_steps = feeder->steps;
        lap->burst_ns = feeder->returned_ns;
    }
    feeder->held = false;
    lap->steps = ++feeder->steps;
}

static void count_flush(struct hywait__feeder *feeder, int64_t now_ns)
{
    feeder->dry_ns = hywait__max(feeder->dry_ns, now_ns) +
                     (feeder->steps - feeder->flushed) * hywait__pace_step_ns(&feeder->pace);
    feeder->flushed = feeder->steps;
}

static int flush(hywait_queue *queue, struct hywait__feeder *feeder, int64_t now_ns)
{
    count_flush(feeder, now_ns);
    cl_int code = hywait__cl.clFlush(queue->handle);
    return code ? hywait__fail_cl(code, "clFlush") : 0;
}

/* The flush ends a batching driver's batch at the marker, so that it signals in time. */
static int place_mark(hywait_queue *queue, struct hywait__feeder *feeder, int64_t now_ns)
{
    struct mark *mark = &feeder->marks[(feeder->oldest + feeder->mark_count) % MARKS];
    mark->lap = feeder->lap;
    cl_int code = hywait__driver_mark(queue->driver, queue->handle, &mark->marker, NULL);
    if (code)
        return hywait__fail_cl(code, "enqueuing a marker");
    /* It stands for the steps too, in case the timeline has not been told of them. */
    struct hywait__work work =
        hywait__sized_work(hywait__intern("(feed)"), (uint64_t)(feeder->steps - feeder->marked));
    hywait__queue_note(queue, &work, mark->marker);
    feeder->marked = feeder->steps;
    feeder->mark_count++;
    count_flush(feeder, now_ns);
    return 0;
}

static void pass_mark(struct hywait__feeder *feeder, const struct hywait__watch *watch)
{
    struct hywait__pace *pace = &feeder->pace;
    const struct mark *mark = &feeder->marks[feeder->oldest];
    struct hywait__sighting seen = {watch->pending_ns, watch->final_ns, .narrow = false};
    if (seen.pending_ns && watch->notified)
        seen.pending_ns = seen.final_ns;
    seen.narrow =
        seen.pending_ns && seen.pending_ns - watch->began_ns >= seen.final_ns - seen.pending_ns;
    hywait__pace_learn(pace, &mark->lap, seen);
    feeder->dry_ns = pace->ended_ns + (feeder->flushed - pace->steps) * hywait__pace_step_ns(pace);
    hywait__cl.clReleaseEvent(mark->marker);
    feeder->oldest = (feeder->oldest + 1) % MARKS;
    feeder->mark_count--;
}

/* A policy that the user chose for promptness, or gave a budget, is obeyed as it is. */
static bool relax_policy(hywait_queue *queue, struct hywait__spec *spec)
{
    hywait__ledger_lock(queue->ledger);
    *spec = queue->ledger->spec;
    pthread_mutex_unlock(&queue->ledger->lock);
    bool relaxes = (spec->policy == &hywait__balanced || spec->policy == &hywait__power) &&
                   !hywait__has_budget(spec);
    spec->policy = &hywait__reserve;
    return relaxes;
}

/* The pace's forecast replaces the estimator's, which would learn little from one late look. */
static void follow_pace(struct hywait__watch *watch, const struct hywait__feeder *feeder)
{
    const struct hywait__lap *lap = &feeder->marks[feeder->oldest].lap;
    int64_t left_ns = hywait__max(hywait__pace_look_ns(&feeder->pace, lap) - watch->began_ns, 0);
    watch->learns = false;
    int64_t step_ns = hywait__pace_step_ns(&feeder->pace);
    /* Until the steps are measured, a small part of their bound spaces the looks. */
    watch->backlog_ns =
        (feeder->steps - lap->steps) * (step_ns ? step_ns : feeder->pace.most_ns / 4);
    watch->expected_ns = left_ns;
    watch->forecast = (struct hywait_forecast){
        .started_ns = watch->began_ns,
        .count = 2,
        .at_ns = {(float)hywait__max(left_ns - watch->backlog_ns / 3, 0), (float)(left_ns + 1)},
        .done = {0, 0.75F},
    };
}

static int await_oldest_mark(hywait_queue *queue, struct hywait__feeder *feeder,
                             const struct hywait__request *request)
{
    struct hywait__terms terms = request->terms;
    struct hywait__spec relaxed;
    if (!terms.override && relax_policy(queue, &relaxed))
        terms.override = &relaxed;
    struct hywait__watch watch;
    int error = hywait__watch_event_on(&watch, feeder->marks[feeder->oldest].marker, &terms);
    if (error)
        return error;
    if (terms.override == &relaxed)
        follow_pace(&watch, feeder);
    if (watch.status > CL_COMPLETE)
        feeder->flushed = feeder->steps;
    feeder->held = true;
    error = hywait__wait_loop(&(struct hywait__watch *){&watch}, 1, request->deadline_ns,
                              request->cancel);
    hywait__watch_end(&watch);
    if (error)
        return error;
    pass_mark(feeder, &watch);
    if (watch.status == CL_COMPLETE)
        return 0;
    hywait__describe_error(watch.status, "the queue's work failed with status %d", watch.status);
    return -EIO;
}

static int feed(hywait_queue *queue, struct hywait__feeder *feeder, struct hywait__request *request)
{
    const struct hywait__pace *pace = &feeder->pace;
    int64_t now_ns = hywait__now();
    if (!feeder->interrupted)
        count_step(feeder, now_ns);
    int error = 0;
    if (feeder->steps - feeder->marked >= pace->window - pace->reserve &&
        feeder->mark_count < MARKS)
        error = place_mark(queue, feeder, now_ns);
    while (!error && in_flight(feeder) >= pace->window) {
        error = feeder->mark_count ? await_oldest_mark(queue, feeder, request)
                                   : place_mark(queue, feeder, now_ns);
        now_ns = hywait__now();
    }
    if (!error && feeder->flushed < feeder->steps && feeder->dry_ns < now_ns + FLUSH_LEAD_NS)
        error = flush(queue, feeder, now_ns);
    feeder->interrupted = error == -ETIMEDOUT || error == -ECANCELED;
    feeder->returned_ns = now_ns;
    return error;
}

static int feed_alone(hywait_queue *queue, struct hywait__request *request)
{
    struct hywait__notify *notify = &queue->notify;
    if (atomic_exchange(&notify->feeding, true))
        return hywait__fail(EBUSY, "another thread is feeding the queue");
    if (!notify->feeder && (notify->feeder = malloc(sizeof *notify->feeder)))
        *notify->feeder = (struct hywait__feeder){.pace = HYWAIT__FIRST_PACE};
    int error = notify->feeder ? feed(queue, notify->feeder, request)
                               : hywait__fail(ENOMEM, "no memory to feed a queue");
    atomic_store(&notify->feeding, false);
    return error;
}

int hywait_feed(hywait_queue *queue, int64_t deadline_ns, const struct hywait_options *options)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, NULL);
    if (!error)
        error = hywait__queue_acquire(queue);
    if (error)
        return error;
    error = feed_alone(queue, &request);
    hywait__queue_release(queue);
    return error;
}
