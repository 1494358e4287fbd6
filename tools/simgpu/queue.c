/* Queues, markers and barriers. */
#include "tools/simgpu/command.h"

#include <string.h>

static cl_int check_properties(cl_command_queue_properties properties)
{
    if (properties & (CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT))
        return CL_INVALID_QUEUE_PROPERTIES;
    return properties & ~(cl_bitfield)SIM_QUEUE_PROPERTIES ? CL_INVALID_VALUE : CL_SUCCESS;
}

cl_command_queue sim_create_queue(cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties, size_t size,
                                  void (*clean_up)(void *))
{
    cl_command_queue queue = sim_create(SIM_QUEUE, size, context, clean_up);
    queue->context = context;
    queue->device = device;
    queue->properties = properties;
    TAILQ_INIT(&queue->commands);
    return queue;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *error)
{
    SIM_CALL;
    if (!sim_is(context, SIM_CONTEXT))
        return sim_result(NULL, CL_INVALID_CONTEXT, error);
    if (!sim_has_device(context, device))
        return sim_result(NULL, CL_INVALID_DEVICE, error);
    if (check_properties(properties))
        return sim_result(NULL, check_properties(properties), error);
    cl_command_queue queue = sim_create_queue(context, device, properties, sizeof *queue, NULL);
    return sim_result(queue, CL_SUCCESS, error);
}

static bool is_throttle(const cl_queue_properties *pair)
{
    return pair[0] == CL_QUEUE_THROTTLE_KHR &&
           (pair[1] == CL_QUEUE_THROTTLE_HIGH_KHR || pair[1] == CL_QUEUE_THROTTLE_MED_KHR ||
            pair[1] == CL_QUEUE_THROTTLE_LOW_KHR);
}

static cl_command_queue create_queue_with_list(cl_context context, cl_device_id device,
                                               const cl_queue_properties *list, cl_int *error)
{
    cl_command_queue_properties properties = 0;
    size_t length = 0;
    for (; list && list[length]; length += 2) {
        bool repeated = length > 2 || (length == 2 && list[0] == list[2]);
        if (repeated || (list[length] != CL_QUEUE_PROPERTIES && !is_throttle(&list[length])))
            return sim_result(NULL, CL_INVALID_VALUE, error);
        if (list[length] == CL_QUEUE_PROPERTIES)
            properties = list[length + 1];
    }
    cl_command_queue queue = create_queue(context, device, properties, error);
    if (queue && list) {
        queue->property_list_size = (length + 1) * sizeof *list;
        memcpy(queue->property_list, list, queue->property_list_size);
    }
    return queue;
}

static cl_int queue_info(cl_command_queue queue, cl_command_queue_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(queue, SIM_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    switch (name) {
    case CL_QUEUE_CONTEXT:
        return SIM_ANSWER(cl_context, queue->context);
    case CL_QUEUE_DEVICE:
        return SIM_ANSWER(cl_device_id, queue->device);
    case CL_QUEUE_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, queue->object.references);
    case CL_QUEUE_PROPERTIES:
        return SIM_ANSWER(cl_command_queue_properties, queue->properties);
    case CL_QUEUE_PROPERTIES_ARRAY:
        return SIM_ANSWER_BYTES(queue->property_list, queue->property_list_size);
    case CL_QUEUE_DEVICE_DEFAULT:
        return SIM_ANSWER(cl_command_queue, NULL);
    case CL_QUEUE_SIZE:
        return CL_INVALID_COMMAND_QUEUE;
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int flush(cl_command_queue queue)
{
    SIM_CALL;
    if (!sim_is(queue, SIM_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    sim.counters.flushes++;
    sim_charge(sim.costs.flush_ns);
    if (sim.quirks.flush_drains && !TAILQ_EMPTY(&queue->commands))
        TAILQ_LAST(&queue->commands, sim_commands)->drains = true;
    if (sim.quirks.blocking_flush)
        sim_drain(queue);
    else
        sim_flush(queue);
    return CL_SUCCESS;
}

static cl_int finish(cl_command_queue queue)
{
    SIM_CALL;
    if (!sim_is(queue, SIM_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    return sim_finish(queue);
}

static cl_int retain_queue(cl_command_queue queue)
{
    return sim_retain(queue, SIM_QUEUE, CL_INVALID_COMMAND_QUEUE);
}

static cl_int release_queue(cl_command_queue queue)
{
    SIM_CALL;
    if (!sim_is(queue, SIM_QUEUE) || queue->object.references == 0)
        return CL_INVALID_COMMAND_QUEUE;
    sim_flush(queue);
    if (sim.quirks.events_drop_queue && queue->object.references == 1) {
        sim_drain(queue);
        sim_await_callbacks(queue->context, queue->last_end_order);
        if (queue->object.references == 1) /* A callback may have retained it. */
            queue->object.kind = SIM_DESTROYED_QUEUE;
    }
    sim_unreference(queue);
    return CL_SUCCESS;
}

static cl_int enqueue_marker(cl_command_queue queue, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_MARKER, false));
}

static cl_int enqueue_barrier(cl_command_queue queue, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_BARRIER, false));
}

static cl_int enqueue_old_marker(cl_command_queue queue, cl_event *event)
{
    return event ? enqueue_marker(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

static cl_int enqueue_old_barrier(cl_command_queue queue)
{
    return enqueue_barrier(queue, 0, NULL, NULL);
}

static cl_int enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event *events)
{
    cl_int error = count && events ? enqueue_barrier(queue, count, events, NULL) : CL_INVALID_VALUE;
    return error == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : error;
}

void sim_serve_queues(cl_icd_dispatch *table)
{
    table->clCreateCommandQueue = create_queue;
    table->clCreateCommandQueueWithProperties = create_queue_with_list;
    table->clGetCommandQueueInfo = queue_info;
    table->clRetainCommandQueue = retain_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clFlush = flush;
    table->clFinish = finish;
    table->clEnqueueMarkerWithWaitList = enqueue_marker;
    table->clEnqueueBarrierWithWaitList = enqueue_barrier;
    table->clEnqueueMarker = enqueue_old_marker;
    table->clEnqueueBarrier = enqueue_old_barrier;
    table->clEnqueueWaitForEvents = enqueue_wait;
}
