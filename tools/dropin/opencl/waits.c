/* clFinish and clWaitForEvents, and the user events that may hold them up. */
#include "engine/core/wait.h"
#include "tools/dropin/opencl/accounts.h"
#include "tools/dropin/opencl/commands.h"
#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/queues.h"

#include <errno.h>

static atomic_long unset_user_events;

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

static cl_int set_user_event(cl_event event, cl_int status)
{
    cl_int result = hywait__cl.clSetUserEventStatus(event, status);
    if (result == CL_SUCCESS) {
        unset_user_events--;
        hywait__wake_all();
    }
    return result;
}

static cl_int finish_queue(struct layer_queue *queue)
{
    if (!queue->pending && commands_may_bypass()) {
        struct hywait__work unseen = command_work(COMMAND_OTHER, 0);
        queue_note(queue, &unseen, NULL, NULL);
    }
    /* Cleared first, so that what another thread enqueues meanwhile stays pending. */
    atomic_store_explicit(&queue->pending, false, memory_order_relaxed);
    struct hywait_options options = options_for_queue(queue);
    return hywait__drain(queue->engine, &options, NULL);
}

static cl_int finish(cl_command_queue handle)
{
    int program_errno = errno;
    struct layer_queue *queue = queue_hold(queue_enter(handle));
    int64_t started_ns = account_begin_wait();
    cl_int result = queue && !queue->reordered ? finish_queue(queue) : hywait__cl.clFinish(handle);
    account_end_wait(handle, started_ns);
    queue_drop(queue);
    errno = program_errno;
    return result;
}

/* The report books a wait to the queue of its first event. */
static cl_command_queue queue_to_report(cl_uint count, const cl_event *events)
{
    cl_command_queue handle = NULL;
    if (accounts_are_kept() && count && events)
        hywait__cl.clGetEventInfo(events[0], CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL);
    return handle;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    int program_errno = errno;
    cl_command_queue handle = queue_to_report(count, events);
    struct hywait_options options = options_for_events(count, events);
    int64_t started_ns = account_begin_wait();
    cl_int result = hywait__wait_for_events(count, events, &options);
    account_end_wait(handle, started_ns);
    errno = program_errno;
    return result;
}

void intercept_waits(cl_icd_dispatch *table)
{
    table->clFinish = finish;
    table->clWaitForEvents = wait_for_events;
    table->clCreateUserEvent = create_user_event;
    table->clSetUserEventStatus = set_user_event;
}
