#include "tools/dropin/opencl/queues.h"

#include <CL/cl_ext.h>
#include <pthread.h>

#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"

static struct hywait__lock lock; /* For the list. */
static LIST_HEAD(, layer_queue) queues;

struct layer_queue *queue_hold(struct layer_queue *queue)
{
    if (queue)
        hywait__queue_retain(queue->stream.queue);
    return queue;
}

void queue_drop(struct layer_queue *queue)
{
    if (queue)
        hywait__queue_release(queue->stream.queue);
}

struct layer_queue *queue_hold_for_event(cl_event event)
{
    cl_command_queue handle;
    if (!event || !GET(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, handle))
        return NULL;
    hywait_queue *found = hywait__queue_find(handle);
    struct stream *stream = stream_of(found);
    if (found && !stream)
        hywait__queue_release(found);
    return (struct layer_queue *)stream;
}

bool queue_is_unsafe_to_mark(const struct layer_queue *queue)
{
    return user_events_are_unset() || queue->failures_seen != user_event_failures() ||
           queue->reordered;
}

static void lock_list(void)
{
    hywait__lock(&lock);
}

static void unlock_list(void)
{
    hywait__unlock(&lock);
}

size_t queues_hold_busy(cl_context context, struct layer_queue **held, size_t room)
{
    size_t count = 0;
    lock_list();
    for (struct layer_queue *queue = LIST_FIRST(&queues); queue && count < room;
         queue = LIST_NEXT(queue, link))
        if (queue->context == context && queue->may_stall_release && !queue->reordered &&
            !hywait__queue_is_idle(queue->stream.queue))
            held[count++] = queue_hold(queue);
    unlock_list();
    return count;
}

static cl_queue_properties find_property(const cl_queue_properties *list, cl_queue_properties name)
{
    for (; list && *list; list += 2)
        if (*list == name)
            return list[1];
    return 0;
}

static const char *policy_for_hint(cl_queue_properties throttle)
{
    if (throttle & CL_QUEUE_THROTTLE_HIGH_KHR)
        return "latency";
    return throttle & CL_QUEUE_THROTTLE_LOW_KHR ? "power" : "balanced";
}

cl_command_queue queue_adopt(cl_command_queue handle, const cl_queue_properties *properties)
{
    struct hywait__stream description;
    if (!handle || (find_property(properties, CL_QUEUE_PROPERTIES) & CL_QUEUE_ON_DEVICE) ||
        hywait__cl_describe_queue(handle, &description) != 0)
        return handle;
    description.observed = true;
    char name[256];
    struct layer_queue *queue = (struct layer_queue *)stream_open(
        &description, sizeof *queue, hywait__cl_device_name(handle, name, sizeof name),
        policy_for_hint(find_property(properties, CL_QUEUE_THROTTLE_KHR)));
    if (!queue)
        return handle;
    queue->handle = handle;
    queue->handles = 1;
    queue->recent_block_ns = HYWAIT__MS;
    queue->failures_seen = user_event_failures();
    (void)GET(clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT, queue->context);
    lock_list();
    LIST_INSERT_HEAD(&queues, queue, link);
    unlock_list();
    return handle;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties flags, cl_int *error)
{
    return queue_adopt(hywait__cl.clCreateCommandQueue(context, device, flags, error), NULL);
}

static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *properties,
                                                     cl_int *error)
{
    return queue_adopt(
        hywait__cl.clCreateCommandQueueWithProperties(context, device, properties, error),
        properties);
}

static cl_int retain_queue(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    cl_int result = hywait__cl.clRetainCommandQueue(handle);
    if (queue && result == CL_SUCCESS)
        queue->handles++;
    return result;
}

/* The driver gets the last release once no wait or callback of ours uses the queue or its events.
 */
static cl_int release_queue(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    if (!queue || atomic_fetch_sub(&queue->handles, 1) != 1)
        return hywait__cl.clReleaseCommandQueue(handle);
    lock_list();
    LIST_REMOVE(queue, link);
    unlock_list();
    /* A release flushes, and that cannot wait. */
    if (queue->stream.queue->references > 1)
        hywait__cl.clFlush(handle);
    hywait_detach(queue->stream.queue);
    return CL_SUCCESS;
}

static cl_int set_queue_property(cl_command_queue handle, cl_command_queue_properties flags,
                                 cl_bool enable, cl_command_queue_properties *old_flags)
{
    struct layer_queue *queue = queue_enter(handle);
    cl_int result = hywait__cl.clSetCommandQueueProperty(handle, flags, enable, old_flags);
    if (queue && result == CL_SUCCESS && (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        queue->reordered = true;
    return result;
}

void intercept_queues(cl_icd_dispatch *table)
{
    pthread_atfork(lock_list, unlock_list, unlock_list);
    table->clCreateCommandQueue = create_queue;
    table->clCreateCommandQueueWithProperties = create_queue_with_properties;
    table->clRetainCommandQueue = retain_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clSetCommandQueueProperty = set_queue_property;
}
