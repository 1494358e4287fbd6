/* Telling the estimator about commands. */
#include "engine/core/queue.h"
#include "engine/os/error.h"

#include <errno.h>

#define NAME_BYTES 256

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
    /* If this fails, so will the flush in the wait, which reports it. */
    if (event && queue->driver->may_batch)
        hywait__cl.clFlush(queue->handle);
    return event && queue->notify.subscription ? hywait__subscription_add(queue, event) : 0;
}

int hywait_enqueue_kernel(hywait_queue *queue, cl_kernel kernel, cl_uint dimensions,
                          const size_t *offset, const size_t *global_size, const size_t *local_size,
                          cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    if (!kernel)
        return hywait__fail(EINVAL, "the kernel is NULL");
    int error = hywait__queue_acquire(queue);
    if (error)
        return error;
    cl_event own = NULL; /* Only the queue's callback needs it. */
    if (!event && queue->notify.subscription)
        event = &own;
    cl_int code =
        hywait__cl.clEnqueueNDRangeKernel(queue->handle, kernel, dimensions, offset, global_size,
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
    int error = hywait__queue_acquire(queue);
    if (error)
        return error;
    struct hywait__work work = hywait__sized_work(hywait__intern(name), size);
    work.is_kernel = true;
    cl_event marker = NULL; /* Stands for the command, for the queue's callback. */
    cl_int code = !event && queue->notify.subscription
                      ? hywait__driver_mark(queue->driver, queue->handle, &marker, NULL)
                      : CL_SUCCESS;
    error = code ? hywait__fail_cl(code, "enqueuing a marker")
                 : note(queue, &work, event ? event : marker);
    if (marker)
        hywait__cl.clReleaseEvent(marker);
    hywait__queue_release(queue);
    return error;
}
