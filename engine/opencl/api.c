/* The library's OpenCL functions. Each turns handles into the core's terms, and no more. */
#include "engine/core/wait.h"
#include "engine/notify/callback.h"
#include "engine/notify/port.h"
#include "engine/opencl/source.h"
#include "engine/os/error.h"

#define NAME_BYTES 256
#define CALL_SITE __builtin_return_address(0)

int hywait_attach(cl_command_queue queue, const char *policy, hywait_queue **attached)
{
    if (!queue || !attached)
        return hywait__fail(EINVAL, "the queue, or the place for its handle, is NULL");
    *attached = NULL;
    struct hywait__stream stream;
    int error = hywait__cl_load();
    if (!error)
        error = hywait__cl_describe_queue(queue, &stream);
    if (error)
        return error;
    cl_int code = hywait__cl.clRetainCommandQueue(queue);
    if (code)
        return hywait__fail_cl(code, "attaching the queue");
    char device[NAME_BYTES];
    stream.device = hywait__cl_device_name(queue, device, sizeof device);
    error = hywait__attach(&stream, policy, attached);
    if (error)
        hywait__cl.clReleaseCommandQueue(queue);
    return error;
}

static const char *name_of(cl_kernel kernel)
{
    char name[NAME_BYTES];
    if (hywait__cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        return "(other)";
    return hywait__intern(name);
}

static int note(hywait_queue *queue, const struct hywait__work *work, cl_event event)
{
    hywait__queue_note(queue, work, event);
    return event ? hywait__call_for_command(queue, event) : 0;
}

int hywait_enqueue_kernel(hywait_queue *queue, cl_kernel kernel, cl_uint dimensions,
                          const size_t *offset, const size_t *global_size, const size_t *local_size,
                          cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    if (!kernel)
        return hywait__fail(EINVAL, "the kernel is NULL");
    int error = hywait__queue_acquire_of(queue, &hywait__opencl);
    if (error)
        return error;
    cl_event own = NULL; /* Only the queue's callback needs it. */
    if (!event && hywait__has_queue_callback(queue))
        event = &own;
    if (!event)
        hywait__queue_end_batch(queue);
    cl_int code =
        hywait__cl.clEnqueueNDRangeKernel(queue->stream, kernel, dimensions, offset, global_size,
                                          local_size, wait_count, wait_list, event);
    if (code) {
        error = hywait__fail_cl(code, "clEnqueueNDRangeKernel");
    } else {
        struct hywait__work work =
            hywait__kernel_work(name_of(kernel), 0, dimensions, global_size, local_size);
        /* A code of its own, so that the caller does not enqueue the kernel again. */
        error = note(queue, &work, event ? *event : NULL) ? -EINPROGRESS : 0;
    }
    if (own)
        hywait__cl.clReleaseEvent(own);
    hywait__queue_release(queue);
    return error;
}

int hywait_name_work(hywait_queue *queue, cl_event event, const char *name, uint64_t size)
{
    if (!name)
        return hywait__fail(EINVAL, "the name is NULL");
    int error = hywait__queue_acquire_of(queue, &hywait__opencl);
    if (error)
        return error;
    struct hywait__work work = hywait__named_work(name, size);
    void *marker = NULL; /* Stands for the command, for the queue's callback. */
    cl_int code = !event && hywait__has_queue_callback(queue)
                      ? hywait__driver_mark(queue->driver, queue->stream, &marker, NULL)
                      : CL_SUCCESS;
    error = code ? hywait__fail_cl(code, "enqueuing a marker")
                 : note(queue, &work, event ? event : marker);
    if (marker)
        hywait__cl.clReleaseEvent(marker);
    hywait__queue_release(queue);
    return error;
}

int hywait_wait(cl_event event, int64_t deadline_ns, const struct hywait_options *options,
                cl_int *status)
{
    struct hywait__request request;
    struct hywait__target target;
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    if (!error)
        error = hywait__cl_target(event, &target);
    return error ? error : hywait__wait(&target, &request, status);
}

int hywait_wait_all(size_t count, const cl_event *events, int64_t deadline_ns,
                    const struct hywait_options *options, cl_int *statuses)
{
    struct hywait__request request;
    const struct hywait__events list = {count, events, hywait__cl_find};
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    return error ? error : hywait__wait_all(&list, &request, statuses);
}

int hywait_wait_any(size_t count, const cl_event *events, int64_t deadline_ns,
                    const struct hywait_options *options, size_t *index, cl_int *status)
{
    struct hywait__request request;
    const struct hywait__events list = {count, events, hywait__cl_find};
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    return error ? error : hywait__wait_any(&list, &request, index, status);
}

/* A port also needs to know the order of a queue that is not attached. */
static int find_for_port(cl_event event, struct hywait__target *target)
{
    cl_command_queue_properties properties;
    int error =
        event ? hywait__cl_target(event, target) : hywait__fail(EINVAL, "the event is NULL");
    if (!error && target->stream && !target->queue->stream)
        target->in_order =
            hywait__cl.clGetCommandQueueInfo(target->stream, CL_QUEUE_PROPERTIES, sizeof properties,
                                             &properties, NULL) == CL_SUCCESS &&
            !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    return error;
}

int hywait_port_add(hywait_port *port, cl_event event, uint64_t user_data, hywait_ticket *ticket)
{
    struct hywait__target target;
    int error = hywait__port_check(port);
    if (!error)
        error = find_for_port(event, &target);
    if (error)
        return error;
    error = hywait__port_add(port, &target, user_data, ticket);
    hywait__queue_release(target.queue);
    return error;
}

static void call_back(const struct hywait__callback *callback, void *event, int32_t status)
{
    ((hywait_callback)callback->function)(event, status, callback->data);
}

int hywait_on_event(cl_event event, hywait_callback callback, void *data, hywait_destructor destroy,
                    hywait_ticket *ticket)
{
    struct hywait__target target;
    int error =
        callback ? find_for_port(event, &target) : hywait__fail(EINVAL, "the callback is NULL");
    if (error)
        return error;
    error = hywait__on_event(
        &target, &(struct hywait__callback){call_back, (void (*)(void))callback, data, destroy},
        ticket);
    hywait__queue_release(target.queue);
    return error;
}

int hywait_on_queue(hywait_queue *queue, hywait_callback callback, void *data,
                    hywait_destructor destroy)
{
    if (!callback)
        return hywait__fail(EINVAL, "the callback is NULL");
    int error = hywait__queue_acquire_of(queue, &hywait__opencl);
    if (error)
        return error;
    error = hywait__on_queue(
        queue, &(struct hywait__callback){call_back, (void (*)(void))callback, data, destroy});
    hywait__queue_release(queue);
    return error;
}
