/* Waiting for all that is on a queue. */
#include "engine/core/wait.h"

#include "engine/core/status.h"
#include "engine/os/error.h"

/* Even on an idle queue a marker takes a moment, which a finish that only polls must allow it. */
#define IDLE_MARKER_NS (200 * HYWAIT__US)

/* Once there is a marker, a finish could also wait for what another thread enqueued after it. */
static int32_t finish_or_wait_for_marker(void *argument)
{
    const struct hywait__watch *watch = argument;
    hywait_queue *queue = watch->target.queue;
    const struct hywait__source *source = queue->driver->source;
    void *marker = hywait__watch_marker(watch).event;
    bool alone = !marker;
    if (marker && queue->observed) {
        hywait__lock(&queue->state->lock);
        alone = !queue->state->shared;
        hywait__unlock(&queue->state->lock);
    }
    /* On some drivers a finish that has to wait for a marker behind failed work fails itself. */
    if (marker && alone && !queue->driver->recognised)
        source->block(marker);
    return source->finish(queue->stream, alone ? NULL : marker);
}

/* Releases the marker that was kept before. */
static void keep_marker(hywait_queue *queue, void *marker)
{
    void *_Atomic *kept = &queue->state->spent_marker;
    void *old = marker || atomic_load(kept) ? atomic_exchange(kept, marker) : NULL;
    if (old)
        queue->driver->source->release(old);
}

int32_t hywait__drain(hywait_queue *queue, struct hywait__request *request,
                      const struct hywait__call *call)
{
    if (call && call->transfers && hywait__queue_is_idle(queue))
        return call->run(call->argument);
    struct hywait__watch watch, *watches = &watch;
    const struct hywait__call finish = {finish_or_wait_for_marker, &watch, .transfers = false};
    struct hywait__target target = hywait__target_on(queue, NULL);
    request->terms.call = call ? call : &finish;
    hywait__watch_begin(&watch, &target, &request->terms);
    keep_marker(queue, NULL);
    if (!request->terms.call->at_once)
        hywait__wait_loop(&watches, 1, HYWAIT_FOREVER, request->cancel);
    if (!watch.outcome.called)
        hywait__watch_call_driver(&watch);
    hywait__watch_end(&watch);
    /* A release now would be lateness; during the next wait it is not. */
    keep_marker(queue, hywait__watch_marker(&watch).event);
    /* But on most drivers a marker counts as a reference to its queue, which a program can see. */
    if (queue->observed && (!queue->driver->recognised || queue->driver->on_cpu))
        keep_marker(queue, NULL);
    request->terms.call = NULL;
    return watch.outcome.call_result;
}

int32_t hywait__count_call(hywait_queue *queue, int32_t (*run)(void *), void *argument)
{
    int64_t began_ns = hywait__now();
    int32_t result = run(argument);
    int64_t returned_ns = hywait__now();
    hywait__lock(&queue->state->lock);
    hywait__status_count_call(queue, returned_ns - began_ns, returned_ns);
    hywait__unlock(&queue->state->lock);
    return result;
}

/* Leaves a marker with the queue, or none, and gives the one that was there. */
static struct hywait__marker swap_marker(hywait_queue *queue, struct hywait__marker marker)
{
    hywait__lock(&queue->state->lock);
    struct hywait__marker old = queue->state->finish_marker;
    queue->state->finish_marker = marker;
    hywait__unlock(&queue->state->lock);
    return old;
}

static bool may_end_by(const struct hywait_forecast *forecast, int64_t time_ns)
{
    return (double)(time_ns - forecast->started_ns) >= hywait_forecast_time(forecast, 0);
}

/* Waits for the earlier marker, or for a new one; and keeps it if the wait gives up. */
static int wait_for_marker(hywait_queue *queue, const struct hywait__request *request,
                           const struct hywait__marker *earlier, int64_t deadline_ns)
{
    struct hywait__watch watch, *watches = &watch;
    struct hywait__target target = hywait__target_on(queue, NULL);
    int error = hywait__watch_resume(&watch, &target, &request->terms, earlier);
    if (error)
        return error;
    /* The queue may have fallen idle with nobody waiting. */
    int64_t began_ns = watch.outcome.began_ns;
    if (!earlier && deadline_ns <= began_ns &&
        may_end_by(&watch.outcome.expected.forecast, began_ns + IDLE_MARKER_NS))
        deadline_ns = began_ns + IDLE_MARKER_NS;
    error = hywait__wait_loop(&watches, 1, deadline_ns, request->cancel);
    hywait__watch_end(&watch);

    struct hywait__marker marker = earlier ? *earlier : hywait__watch_marker(&watch);
    if (error)
        marker = swap_marker(queue, marker);
    if (marker.event)
        queue->driver->source->release(marker.event);
    if (!error && watch.outcome.status < 0 && queue->driver->source->finish_fails_with_work)
        return queue->driver->source->fail(watch.outcome.status, "finishing the queue");
    return error ? error : hywait__watch_check_confirmed(&watch);
}

/* An earlier call's marker comes first, but is not enough: commands may have followed unseen. */
static int finish_unless_interrupted(hywait_queue *queue, const struct hywait__request *request)
{
    int64_t began_ns = hywait__now(), deadline_ns = request->deadline_ns;
    struct hywait__marker earlier = swap_marker(queue, (struct hywait__marker){0});
    int error = earlier.event ? wait_for_marker(queue, request, &earlier, deadline_ns) : 0;
    if (hywait__queue_is_idle(queue))
        deadline_ns = hywait__max(deadline_ns, began_ns + IDLE_MARKER_NS);
    return error ? error : wait_for_marker(queue, request, NULL, deadline_ns);
}

int hywait_finish(hywait_queue *queue, int64_t deadline_ns, const struct hywait_options *options)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, __builtin_return_address(0));
    if (!error)
        error = hywait__queue_acquire(queue);
    if (error)
        return error;
    if (hywait__is_plain(&request) && !hywait__driver_is_with_helper(queue->driver)) {
        int32_t code = hywait__drain(queue, &request, NULL);
        error = code ? queue->driver->source->fail(code, "finishing the queue") : 0;
    } else {
        error = finish_unless_interrupted(queue, &request);
    }
    hywait__queue_release(queue);
    return error;
}
