/*
 * Feeding. A marker goes in a reserve's worth of steps before the window is full, and the producer
 * is then held on it. So it wakes once for most of a window, with the reserve still keeping the
 * device busy, and its lateness costs nothing.
 */
#include "engine/notify.h"

#include "engine/error.h"
#include "engine/options.h"
#include "engine/os.h"
#include "engine/pace.h"
#include "engine/wait.h"

#include <errno.h>
#include <stdlib.h>

#define MARKS 4
/* Steps are flushed once the device has less than this left to do. */
#define FLUSH_LEAD_NS (250 * HYWAIT__US)

struct mark {
    cl_event marker;
    int64_t steps;    /* All steps before it. */
    int64_t first_ns; /* When the first since the previous mark was about to be enqueued. */
    bool ran_dry;     /* The producer let the device idle in between. */
};

struct hywait__feeder {
    struct hywait__pace pace;
    int64_t steps, flushed, marked, confirmed; /* Counts of steps. */
    int64_t dry_ns;                            /* When the flushed ones are expected to end. */
    int64_t returned_ns;
    int64_t pending_ns, final_ns; /* The last confirmed marker ended between these. */
    bool interrupted;             /* The next call brings no new step. */
    struct mark next;
    size_t oldest, mark_count;
    struct mark marks[MARKS];
};

void hywait__feeder_free(struct hywait__feeder *feeder)
{
    for (size_t i = 0; feeder && i < feeder->mark_count; i++)
        hywait__cl.clReleaseEvent(feeder->marks[(feeder->oldest + i) % MARKS].marker);
    free(feeder);
}

static void count_step(struct hywait__feeder *feeder, int64_t now_ns)
{
    if (feeder->steps == feeder->marked)
        feeder->next = (struct mark){.first_ns = feeder->returned_ns};
    int64_t in_flight_ns = (feeder->steps - feeder->confirmed) * feeder->pace.step_ns;
    feeder->next.ran_dry |= now_ns - feeder->returned_ns > in_flight_ns;
    feeder->steps++;
}

static void count_flush(struct hywait__feeder *feeder, int64_t now_ns)
{
    feeder->dry_ns = hywait__max(feeder->dry_ns, now_ns) +
                     (feeder->steps - feeder->flushed) * feeder->pace.step_ns;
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
    *mark = feeder->next;
    cl_int code = hywait__driver_mark(queue->driver, queue->handle, &mark->marker, NULL);
    if (code)
        return hywait__fail_cl(code, "enqueuing a marker");
    /* It stands for the steps too, in case the timeline has not been told of them. */
    struct hywait__work work =
        hywait__sized_work(hywait__intern("(feed)"), (uint64_t)(feeder->steps - feeder->marked));
    hywait__queue_note(queue, &work, mark->marker);
    mark->steps = feeder->marked = feeder->steps;
    feeder->mark_count++;
    count_flush(feeder, now_ns);
    return 0;
}

static void pass_mark(struct hywait__feeder *feeder, const struct hywait__watch *watch)
{
    const struct mark *mark = &feeder->marks[feeder->oldest];
    bool timed = watch->pending_ns && !mark->ran_dry;
    struct hywait__lap lap = {
        .steps = mark->steps - feeder->confirmed,
        .at_most_ns = watch->final_ns - hywait__max(feeder->pending_ns, mark->first_ns),
        .seen_ns = timed ? watch->final_ns - feeder->final_ns : 0,
    };
    if (watch->status == CL_COMPLETE)
        hywait__pace_learn(&feeder->pace, lap);
    feeder->pending_ns = watch->pending_ns;
    feeder->final_ns = watch->final_ns;
    feeder->confirmed = mark->steps;
    feeder->dry_ns = hywait__watch_ended_ns(watch, 0.5) +
                     (feeder->flushed - feeder->confirmed) * feeder->pace.step_ns;
    hywait__cl.clReleaseEvent(mark->marker);
    feeder->oldest = (feeder->oldest + 1) % MARKS;
    feeder->mark_count--;
}

static int await_oldest_mark(struct hywait__feeder *feeder, struct hywait__request *request)
{
    const struct mark *mark = &feeder->marks[feeder->oldest];
    struct hywait__watch watch;
    int error = hywait__watch_event_on(&watch, mark->marker, &request->terms);
    if (error)
        return error;
    if (watch.status > CL_COMPLETE)
        feeder->flushed = feeder->steps;
    watch.backlog_ns = (feeder->steps - mark->steps) * feeder->pace.step_ns;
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
    while (!error && feeder->steps - feeder->confirmed >= pace->window) {
        error = feeder->mark_count ? await_oldest_mark(feeder, request)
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
        *notify->feeder =
            (struct hywait__feeder){.pace = HYWAIT__FIRST_PACE, .returned_ns = hywait__now()};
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
