/*
 * Feeding. A marker goes in a reserve's worth of steps before the window is full, and the producer
 * is then held on it. So it wakes once for most of a window, with the reserve still keeping the
 * device busy, and its lateness costs nothing.
 */
#include "engine/notify/feed.h"

#include <hywait/feed.h>

#include "engine/core/catalogue.h"
#include "engine/core/watch.h"
#include "engine/notify/pace.h"
#include "engine/os/error.h"

#include <stdlib.h>

#define MARKS 4
/* Steps are flushed once the device has less than this left to do. */
#define FLUSH_LEAD_NS (250 * HYWAIT__US)

struct mark {
    void *marker;
    struct hywait__lap lap;
};

struct hywait__feeder {
    struct hywait__extension extension;
    const struct hywait__source *source;
    atomic_bool in_use; /* Set by the thread that is in hywait_feed, which owns the rest. */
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

static void free_feeder(struct hywait__extension *extension)
{
    struct hywait__feeder *feeder = HYWAIT__CONTAINER(extension, struct hywait__feeder, extension);
    for (size_t i = 0; i < feeder->mark_count; i++)
        feeder->source->release(feeder->marks[(feeder->oldest + i) % MARKS].marker);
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
    if (!feeder->source->flush || hywait__driver_may_block(queue->driver))
        return 0;
    hywait__queue_note_flush(queue);
    int32_t code = feeder->source->flush(queue->stream);
    return code ? feeder->source->fail(code, "flushing") : 0;
}

/* The flush ends a batching driver's batch at the marker, so that it signals in time. */
static int place_mark(hywait_queue *queue, struct hywait__feeder *feeder, int64_t now_ns)
{
    struct mark *mark = &feeder->marks[(feeder->oldest + feeder->mark_count) % MARKS];
    mark->lap = feeder->lap;
    int32_t code = hywait__driver_mark(queue->driver, queue->stream, &mark->marker, NULL);
    if (code)
        return feeder->source->fail(code, "enqueuing a marker");
    /* It stands for the steps too, in case the timeline has not been told of them. */
    struct hywait__work work =
        hywait__sized_work(hywait__intern("(feed)"), (uint64_t)(feeder->steps - feeder->marked));
    hywait__queue_note(queue, &work, mark->marker);
    hywait__queue_note_flush(queue);
    feeder->marked = feeder->steps;
    feeder->mark_count++;
    count_flush(feeder, now_ns);
    return 0;
}

static void pass_mark(struct hywait__feeder *feeder, const struct hywait__outcome *outcome)
{
    struct hywait__pace *pace = &feeder->pace;
    const struct mark *mark = &feeder->marks[feeder->oldest];
    struct hywait__interval seen = {outcome->pending_ns, outcome->final_ns, .narrow = false};
    if (seen.pending_ns && outcome->notified)
        seen.pending_ns = seen.final_ns;
    seen.narrow =
        seen.pending_ns && seen.pending_ns - outcome->began_ns >= seen.final_ns - seen.pending_ns;
    hywait__pace_learn(pace, &mark->lap, seen);
    feeder->dry_ns = pace->ended_ns + (feeder->flushed - pace->steps) * hywait__pace_step_ns(pace);
    feeder->source->release(mark->marker);
    feeder->oldest = (feeder->oldest + 1) % MARKS;
    feeder->mark_count--;
}

/* A policy that the user chose for promptness, or gave a budget, is obeyed as it is. */
static bool relax_policy(hywait_queue *queue, struct hywait__spec *spec, bool whatever_it_is)
{
    hywait__lock(&queue->state->lock);
    *spec = queue->state->spec;
    hywait__unlock(&queue->state->lock);
    bool relaxes = (spec->policy == &hywait__balanced || spec->policy == &hywait__power) &&
                   !hywait__has_budget(spec);
    spec->policy = &hywait__reserve;
    spec->max_late_ns = spec->max_slowdown = spec->max_cpu = 0;
    return relaxes || whatever_it_is;
}

/* It replaces the estimator's, which would learn little from one late poll. */
static struct hywait_forecast forecast_of(const struct hywait__hold *hold)
{
    int64_t now_ns = hywait__now(), left_ns = hywait__max(hold->poll_ns - now_ns, 0);
    return (struct hywait_forecast){
        .started_ns = now_ns,
        .count = 2,
        .at_ns = {(float)hywait__max(left_ns - hold->backlog_ns / 3, 0), (float)(left_ns + 1)},
        .done = {0, 0.75F},
    };
}

int hywait__hold(hywait_queue *queue, const struct hywait__hold *hold,
                 const struct hywait__request *request, struct hywait__outcome *outcome)
{
    struct hywait__terms terms = request->terms;
    struct hywait__spec relaxed;
    terms.flushed = !hywait__driver_may_block(queue->driver);
    const struct hywait_forecast forecast = forecast_of(hold);
    if (!terms.policy && relax_policy(queue, &relaxed, hold->relaxes)) {
        terms.policy = &relaxed;
        terms.forecast = &forecast;
        terms.backlog_ns = hold->backlog_ns;
    }
    struct hywait__watch watch, *watches = &watch;
    struct hywait__target target = hywait__target_on(queue, hold->marker);
    int error = hywait__watch_begin(&watch, &target, &terms);
    if (error)
        return error;
    error = hywait__wait_loop(&watches, 1, request->deadline_ns, request->cancel);
    hywait__watch_end(&watch);
    *outcome = watch.outcome;
    return error;
}

static int await_oldest_mark(hywait_queue *queue, struct hywait__feeder *feeder,
                             const struct hywait__request *request)
{
    /* The timeline may not know of the steps behind the marker, so the watch cannot. */
    int error = feeder->flushed < feeder->steps ? flush(queue, feeder, hywait__now()) : 0;
    if (error)
        return error;
    const struct mark *mark = &feeder->marks[feeder->oldest];
    int64_t step_ns = hywait__pace_step_ns(&feeder->pace);
    /* Until the steps are measured, a small part of their bound spaces the polls. */
    const struct hywait__hold hold = {mark->marker, hywait__pace_poll_ns(&feeder->pace, &mark->lap),
                                      .backlog_ns = (feeder->steps - mark->lap.steps) *
                                                    (step_ns ? step_ns : feeder->pace.most_ns / 4)};
    struct hywait__outcome outcome;
    feeder->held = true;
    error = hywait__hold(queue, &hold, request, &outcome);
    if (error)
        return error;
    pass_mark(feeder, &outcome);
    int32_t status = outcome.status;
    if (status == HYWAIT__COMPLETE)
        return 0;
    hywait__describe_error(status, "the queue's work failed with status %d", status);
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

static struct hywait__feeder *feeder_of(hywait_queue *queue)
{
    struct hywait__feeder *fresh =
        hywait__queue_extension(queue, free_feeder) ? NULL : malloc(sizeof *fresh);
    if (fresh) {
        *fresh = (struct hywait__feeder){.extension = {.destroy = free_feeder},
                                         .source = queue->driver->source,
                                         .pace = HYWAIT__FIRST_PACE};
        if (!hywait__queue_extend(queue, &fresh->extension))
            free(fresh);
    }
    struct hywait__extension *found = hywait__queue_extension(queue, free_feeder);
    return found ? HYWAIT__CONTAINER(found, struct hywait__feeder, extension) : NULL;
}

static int feed_alone(hywait_queue *queue, struct hywait__request *request)
{
    struct hywait__feeder *feeder = feeder_of(queue);
    if (!feeder)
        return hywait__fail(ENOMEM, "no memory to feed a queue");
    if (atomic_exchange(&feeder->in_use, true))
        return hywait__fail(EBUSY, "another thread is feeding the queue");
    int error = feed(queue, feeder, request);
    atomic_store(&feeder->in_use, false);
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
