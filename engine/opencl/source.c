#include "engine/opencl/source.h"

#include "engine/os/error.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CONTEXT_DEVICES 64

/* One for each platform and type of device. */
struct known_driver {
    struct hywait__driver driver;
    struct known_driver *next;
    cl_platform_id platform;
    cl_device_type type;
};

static struct known_driver *_Atomic drivers;

int hywait__fail_cl(int32_t code, const char *doing)
{
    hywait__describe_error(code, "%s failed with OpenCL error %d", doing, code);
    if (code == CL_OUT_OF_HOST_MEMORY)
        return -ENOMEM;
    /* Every CL_INVALID_* code lies between CL_INVALID_VALUE and the extensions' range. */
    return code <= CL_INVALID_VALUE && code > -1000 ? -EINVAL : -EIO;
}

/* Any failure but a shortage lasts, so its code stands for the event's. */
static int32_t query(void *event)
{
    cl_int status;
    cl_int code = hywait__cl_waits()->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                     sizeof status, &status, NULL);
    if (code)
        return code == CL_OUT_OF_HOST_MEMORY ? HYWAIT__UNKNOWN : code;
    return status;
}

static int32_t block(void *event)
{
    return hywait__cl_waits()->clWaitForEvents(1, &(cl_event){event});
}

static void retain(void *event)
{
    hywait__cl.clRetainEvent(event);
}

static void release(void *event)
{
    hywait__cl.clReleaseEvent(event);
}

static void CL_CALLBACK wake(cl_event event, cl_int status, void *argument)
{
    struct hywait__waker *waker = argument;
    (void)event;
    (void)status;
    waker->wake(waker);
}

static int32_t notify(void *event, struct hywait__waker *waker)
{
    return hywait__cl_waits()->clSetEventCallback(event, CL_COMPLETE, wake, waker);
}

static int32_t flush(void *queue)
{
    /* A queue that the program has released was flushed then. */
    cl_int code = hywait__cl.clFlush(queue);
    return code == CL_INVALID_COMMAND_QUEUE ? CL_SUCCESS : code;
}

static int32_t mark(void *queue, void **event)
{
    cl_event marker = NULL;
    cl_int code = hywait__cl_waits()->clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
    *event = code ? NULL : marker;
    return code;
}

static int32_t finish(void *queue, void *marker)
{
    if (!marker)
        return hywait__cl_waits()->clFinish(queue);
    /* clFinish has no code for a failed command. */
    cl_int code = block(marker);
    return code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? CL_SUCCESS : code;
}

static int32_t retain_queue(void *queue)
{
    return hywait__cl.clRetainCommandQueue(queue);
}

static void release_queue(void *queue)
{
    hywait__cl.clReleaseCommandQueue(queue);
}

const struct hywait__source hywait__opencl = {query,   block,        hywait__fail_cl, retain,
                                              release, notify,       flush,           mark,
                                              finish,  retain_queue, release_queue,   false};

static bool platform_is(cl_platform_id platform, const char *name)
{
    char text[256] = "";
    hywait__cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof text - 1, text, NULL);
    return strstr(text, name) != NULL;
}

/* docs/drivers.md has the measurements. */
static void recognise(struct known_driver *known)
{
    bool on_cpu = known->type & CL_DEVICE_TYPE_CPU;
    bool nvidia = platform_is(known->platform, "NVIDIA CUDA");
    bool pocl = on_cpu && platform_is(known->platform, "Portable Computing Language");
    known->driver = (struct hywait__driver){
        .source = &hywait__opencl,
        .recognised = nvidia || pocl,
        .on_cpu = on_cpu,
        .wait = nvidia   ? HYWAIT_DRIVER_SPINS
                : on_cpu ? HYWAIT_DRIVER_SLEEPS
                         : HYWAIT_DRIVER_UNTRIED,
        .prompt_callbacks = nvidia ? HYWAIT__NO
                            : pocl ? HYWAIT__YES
                                   : HYWAIT__AUTO,
    };
}

void hywait__cl_forget_drivers(void)
{
    for (struct known_driver *known = drivers; known; known = known->next)
        recognise(known);
}

static int driver_of_device(cl_device_id device, struct hywait__driver **driver)
{
    cl_platform_id platform;
    cl_device_type type;
    cl_int code =
        hywait__cl.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    if (!code)
        code = hywait__cl.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (code)
        return hywait__fail_cl(code, "clGetDeviceInfo");
    struct known_driver *known = drivers;
    while (known && (known->platform != platform || known->type != type))
        known = known->next;
    if (!known) {
        /* Two threads may both add one. The older then merely learns by itself. */
        known = malloc(sizeof *known);
        if (!known)
            return hywait__fail(ENOMEM, "no memory for a driver's record");
        hywait__cl_meet_platform(platform);
        *known = (struct known_driver){.platform = platform, .type = type};
        recognise(known);
        while (!atomic_compare_exchange_weak(&drivers, &known->next, known))
            continue;
    }
    *driver = &known->driver;
    return 0;
}

/* By way of its context, as its queue may be gone. */
static int driver_of_event(cl_event event, struct hywait__driver **driver)
{
    cl_context context;
    cl_device_id devices[MAX_CONTEXT_DEVICES];
    cl_int code =
        hywait__cl.clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof context, &context, NULL);
    if (!code)
        code =
            hywait__cl.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL);
    return code ? hywait__fail_cl(code, "finding an event's device")
                : driver_of_device(devices[0], driver);
}

int hywait__cl_describe_queue(cl_command_queue queue, struct hywait__stream *stream)
{
    cl_device_id device;
    cl_command_queue_properties properties;
    cl_int code =
        hywait__cl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    if (!code)
        code = hywait__cl.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties,
                                                &properties, NULL);
    if (code)
        return hywait__fail_cl(code, "clGetCommandQueueInfo");
    *stream = (struct hywait__stream){
        .handle = queue, .in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    return driver_of_device(device, &stream->driver);
}

const char *hywait__cl_device_name(cl_command_queue queue, char *name, size_t size)
{
    cl_device_id device;
    memset(name, 0, size);
    if (!hywait__cl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL))
        hywait__cl.clGetDeviceInfo(device, CL_DEVICE_NAME, size - 1, name, NULL);
    return name;
}

int hywait__cl_target(cl_event event, struct hywait__target *target)
{
    if (!event)
        return hywait__fail(EINVAL, "an event is NULL");
    int error = hywait__cl_load();
    if (error)
        return error;
    cl_command_queue handle;
    cl_command_type type = 0;
    cl_int code =
        hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL);
    if (code)
        return hywait__fail_cl(code, "clGetEventInfo");
    hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    hywait_queue *queue = hywait__queue_find(handle);
    *target = (struct hywait__target){queue, NULL, handle, event, type, .set_by_host = !handle};
    if (queue) {
        target->driver = queue->driver;
        target->in_order = queue->in_order;
        return 0;
    }
    target->kind = (uint32_t)hywait__mix(type, (uintptr_t)handle);
    error = driver_of_event(event, &target->driver);
    if (error)
        return error;
    target->queue = hywait__queue_unattached();
    return target->queue ? 0 : hywait__fail(ENOMEM, "no memory to wait");
}

int hywait__cl_find(const void *events, size_t index, struct hywait__target *target)
{
    return hywait__cl_target(((const cl_event *)events)[index], target);
}
