/* clFinish, clWaitForEvents and status queries, and the user events that may hold them up. */
#include "tools/dropin/opencl/waits.h"

#include "tools/dropin/accounts.h"
#include "tools/dropin/opencl/callbacks.h"
#include "tools/dropin/opencl/commands.h"
#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/own_waits.h"

#include <errno.h>

static atomic_long unset_user_events;
static atomic_uint failures;

bool user_events_are_unset(void)
{
    return unset_user_events > 0;
}

static cl_event create_user_event(cl_context context, cl_int *error)
{
    cl_event event = hywait__cl.clCreateUserEvent(context, error);
    if (event)
        unset_user_events++;
    return event;
}

unsigned user_event_failures(void)
{
    return failures;
}

static cl_int set_user_event(cl_event event, cl_int status)
{
    failures += status < 0;
    cl_int result = hywait__cl.clSetUserEventStatus(event, status);
    if (result == CL_SUCCESS) {
        unset_user_events--;
        hywait__wake_all();
    }
    return result;
}

static int32_t finish_in_driver(void *handle)
{
    return hywait__cl.clFinish(handle);
}

static cl_int finish_queue(struct layer_queue *queue)
{
    hywait_queue *engine = queue->stream.queue;
    if (stream_is_only_counted(&queue->stream)) {
        STORE(queue->stream.pending, false);
        return hywait__count_call(engine, finish_in_driver, queue->handle);
    }
    if (commands_may_bypass() && hywait__queue_is_idle(engine)) {
        struct hywait__work unseen = command_work(COMMAND_OTHER, 0);
        queue_note(queue, &unseen, NULL, NULL);
    }
    unsigned failed = failures;
    bool may_mark = queue->failures_seen == failed && !stream_is_left_alone(&queue->stream);
    /* Cleared first, so that what another thread enqueues meanwhile stays pending. */
    atomic_store_explicit(&queue->stream.pending, false, memory_order_relaxed);
    if (engine->driver->recognised)
        atomic_store_explicit(&queue->failures_seen, failed, memory_order_relaxed);
    struct hywait__request request;
    request_for_stream(&queue->stream, &request);
    const struct hywait__call own = {finish_in_driver, queue->handle, .at_once = true};
    return hywait__drain(engine, &request,
                         may_mark && !hywait__queue_is_idle(engine) ? NULL : &own);
}

static cl_int finish(cl_command_queue handle)
{
    int program_errno = errno;
    struct layer_queue *queue = queue_hold(queue_enter(handle));
    int64_t started_ns = account_begin_wait();
    cl_int result = queue && !queue->reordered ? finish_queue(queue) : hywait__cl.clFinish(handle);
    end_wait(queue, started_ns);
    errno = program_errno;
    return result;
}

static int32_t wait_in_driver(void *argument)
{
    const struct hywait__events *list = argument;
    return hywait__cl.clWaitForEvents((cl_uint)list->count, list->handles);
}

static bool share_a_context(cl_uint count, const cl_event *events)
{
    cl_context first = NULL;
    for (cl_uint i = 0; i < count; i++) {
        cl_context context;
        if (!events[i] || !GET(clGetEventInfo, events[i], CL_EVENT_CONTEXT, context) ||
            (i > 0 && context != first))
            return false;
        first = context;
    }
    return true;
}

cl_int wait_in_front_of_events(cl_uint count, const cl_event *events,
                               struct hywait__request *request)
{
    struct hywait__events list = {count, events, hywait__cl_find};
    /* What is wrong with a call is for the driver to say. */
    if (count == 0 || !events || (count > 1 && !share_a_context(count, events)))
        return wait_in_driver(&list);
    return hywait__wait_in_front(&list, request,
                                 &(struct hywait__call){wait_in_driver, &list, .transfers = false});
}

static cl_int wait_by_policy(cl_uint count, const cl_event *events)
{
    const char *policy = NULL;
    for (cl_uint i = 0; events && i < count && !policy; i++)
        policy = policy_of_event(events[i]);
    struct hywait__request request;
    request_for_policy(policy, &request);
    return wait_in_front_of_events(count, events, &request);
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    int program_errno = errno;
    /* The report books a wait to the queue of its first event. */
    struct layer_queue *queue = count && events ? queue_hold_for_event(events[0]) : NULL;
    int64_t started_ns = account_begin_wait();
    cl_int result = count == 1 && queue && stream_is_only_counted(&queue->stream)
                        ? hywait__count_call(queue->stream.queue, wait_in_driver,
                                             &(struct hywait__events){count, events, NULL})
                        : wait_by_policy(count, events);
    end_wait(queue, started_ns);
    errno = program_errno;
    return result;
}

void end_wait(struct layer_queue *queue, int64_t started_ns)
{
    stream_end_wait(queue ? &queue->stream : NULL, started_ns);
    callbacks_see_wait(queue);
    queue_drop(queue);
}

static int find_event(void *event, struct hywait__target *target)
{
    return hywait__cl_target(event, target);
}

static cl_int get_event_info(cl_event event, cl_event_info name, size_t room, void *value,
                             size_t *size)
{
    cl_int result = hywait__cl.clGetEventInfo(event, name, room, value, size), status;
    if (result != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || !value)
        return result;
    memcpy(&status, value, sizeof status);
    return own_waits_see_query(event, status > CL_COMPLETE, !queries_may_be_the_librarys(),
                               find_event)
               ? hywait__cl.clGetEventInfo(event, name, room, value, size)
               : result;
}

void intercept_waits(cl_icd_dispatch *table)
{
    if (own_waits_are_watched())
        table->clGetEventInfo = get_event_info;
    table->clFinish = finish;
    table->clWaitForEvents = wait_for_events;
    table->clCreateUserEvent = create_user_event;
    table->clSetUserEventStatus = set_user_event;
}
