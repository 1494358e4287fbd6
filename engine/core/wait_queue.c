/* Waiting for all that is on a queue. */
#include "engine/core/wait.h"

#include "engine/core/options.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

/* Even on an idle queue a marker takes a moment, which a finish that only polls must allow it. */
#define IDLE_MARKER_NS (200 * HYWAIT__US)

/* Once there is a marker, clFinish could also wait for what another thread enqueued after it. */
static cl_int finish_or_wait_for_marker(void *argument)
{
    const struct hywait__watch *watch = argument;
    struct hywait__ledger *ledger = watch->queue->ledger;
    bool alone = !watch->event;
    /* Only the layer sees every enqueue. */
    if (!alone && watch->queue->borrowed) {
        hywait__ledger_lock(ledger);
        alone = !ledger->shared;
        pthread_mutex_unlock(&ledger->lock);
    }
    if (alone)
        return hywait__cl_waits()->clFinish(watch->queue->handle);
    /* clFinish has no code for a failed command. */
    cl_int code = hywait__cl_waits()->clWaitForEvents(1, &watch->event);
    return code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? CL_SUCCESS : code;
}

/* Releases the marker that was kept before. */
static void keep_marker(hywait_queue *queue, cl_event marker)
{
    _Atomic cl_event *kept = &queue->ledger->spent_marker;
    cl_event old = marker || atomic_load(kept) ? atomic_exchange(kept, marker) : NULL;
    if (old)
        hywait__cl.clReleaseEvent(old);
}

static cl_int drain(hywait_queue *queue, struct hywait__request *request,
                    const struct hywait__closing *closing)
{
    struct hywait__watch watch;
    const struct hywait__closing finish = {.call = finish_or_wait_for_marker, .argument = &watch};
    request->terms.closing = closing ? closing : &finish;
    request->terms.transfers = closing != NULL;
    hywait__watch_queue(&watch, queue, &request->terms);
    keep_marker(queue, NULL);
    /* Cut short, the wait says nothing about the work. */
    if (hywait__wait_loop(&(struct hywait__watch *){&watch}, 1, HYWAIT_FOREVER, request->cancel))
        watch.learns = false;
    if (!watch.closed)
        hywait__watch_close(&watch);
    hywait__watch_end(&watch);
    /* A release now would be lateness; during the next wait it is not. */
    if (watch.event)
        keep_marker(queue, watch.event);
    /* A marker keeps its queue alive, which a program under the layer may be able to see. */
    if (queue->borrowed && (queue->driver->may_batch || watch.driver_wait != HYWAIT_DRIVER_SPINS))
        keep_marker(queue, NULL);
    return watch.closing_result;
}

cl_int hywait__drain(hywait_queue *queue, const struct hywait_options *options,
                     const struct hywait__closing *closing)
{
    if (closing && hywait__queue_is_idle(queue))
        return closing->call(closing->argument);
    struct hywait__request request;
    hywait__read_options(&request, HYWAIT_FOREVER, options, NULL);
    return drain(queue, &request, closing);
}

/* Leaves a marker with the queue, or NULL, and gives the one that was there. */
static struct hywait__marker swap_marker(hywait_queue *queue, struct hywait__marker marker)
{
    hywait__ledger_lock(queue->ledger);
    struct hywait__marker old = queue->ledger->finish_marker;
    queue->ledger->finish_marker = marker;
    pthread_mutex_unlock(&queue->ledger->lock);
    return old;
}

/* Waits for the marker, or for a new one if it has no event; keeps it if the wait gives up. */
static int wait_for_marker(hywait_queue *queue, const struct hywait__request *request,
                           struct hywait__marker marker, bool likely_idle)
{
    struct hywait__watch watch;
    hywait__watch_queue(&watch, queue, &request->terms);
    watch.event = marker.event;
    if (marker.event) {
        /* It may not cover all that is on the timeline by now. */
        watch.first_wait_ns = marker.first_wait_ns;
        watch.on_timeline = watch.learns = watch.chain.totals.commands == marker.commands;
    }
    cl_int code = hywait__watch_engage(&watch);
    int64_t deadline_ns = request->deadline_ns;
    if (likely_idle)
        deadline_ns = hywait__max(deadline_ns, hywait__now() + IDLE_MARKER_NS);
    int error = code ? hywait__fail_cl(code, "enqueuing a marker")
                     : hywait__wait_loop(&(struct hywait__watch *){&watch}, 1, deadline_ns,
                                         request->cancel);
    watch.unreported = marker.event && !error;
    hywait__watch_end(&watch);

    if (!marker.event)
        marker =
            (struct hywait__marker){watch.event, watch.first_wait_ns, watch.chain.totals.commands};
    if (error)
        marker = swap_marker(queue, marker);
    if (marker.event)
        hywait__cl.clReleaseEvent(marker.event);
    return error ? error : hywait__watch_check_confirmed(&watch);
}

/* An earlier call's marker comes first, but is not enough: commands may have followed unseen. */
static int finish_unless_interrupted(hywait_queue *queue, const struct hywait__request *request)
{
    static const struct hywait__marker none;
    struct hywait__marker earlier = swap_marker(queue, none);
    int error = earlier.event ? wait_for_marker(queue, request, earlier, false) : 0;
    return error ? error : wait_for_marker(queue, request, none, earlier.event != NULL);
}

int hywait_finish(hywait_queue *queue, int64_t deadline_ns, const struct hywait_options *options)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, __builtin_return_address(0));
    if (!error)
        error = hywait__queue_acquire(queue);
    if (error)
        return error;
    if (hywait__is_plain(&request)) {
        cl_int code = drain(queue, &request, NULL);
        error = code ? hywait__fail_cl(code, "clFinish") : 0;
    } else {
        error = finish_unless_interrupted(queue, &request);
    }
    hywait__queue_release(queue);
    return error;
}
