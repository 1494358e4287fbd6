/* Delivers the program's completion callbacks through the watcher, where the driver's are late. */
#include "engine/core/queue.h"
#include "tools/dropin/opencl/layer.h"

#include <errno.h>
#include <stdlib.h>

typedef void(CL_CALLBACK *event_callback)(cl_event event, cl_int status, void *data);

struct registration {
    event_callback function;
    void *data;
};

static bool driver_may_be_late(cl_event event)
{
    cl_command_queue handle;
    if (hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL))
        return false;
    hywait_queue *queue = hywait__queue_find(handle);
    if (!queue) {
        struct hywait__driver *driver;
        return hywait__driver_of_event(event, &driver) == 0 && !driver->prompt_callbacks;
    }
    bool prompt = hywait__queue_habits(queue).prompt_callbacks;
    hywait__queue_release(queue);
    return !prompt;
}

static void call(cl_event event, cl_int status, void *data)
{
    const struct registration *registration = data;
    /* Only the watcher's stop at exit cancels. A later exit handler may yet wait for the call. */
    if (status == HYWAIT_CANCELLED)
        hywait__cl.clSetEventCallback(event, CL_COMPLETE, registration->function,
                                      registration->data);
    else
        registration->function(event, status, registration->data);
}

static bool take_over(cl_event event, event_callback function, void *data)
{
    struct registration *registration = malloc(sizeof *registration);
    if (!registration)
        return false;
    *registration = (struct registration){function, data};
    if (hywait_on_event(event, call, registration, free, NULL) == 0)
        return true;
    free(registration);
    return false;
}

/* Whatever cannot be taken over, bad arguments included, is the driver's to answer. */
static cl_int set_event_callback(cl_event event, cl_int state, event_callback function, void *data)
{
    int program_errno = errno;
    bool taken = event && function && state == CL_COMPLETE && driver_may_be_late(event) &&
                 take_over(event, function, data);
    errno = program_errno;
    return taken ? CL_SUCCESS : hywait__cl.clSetEventCallback(event, state, function, data);
}

void intercept_callbacks(cl_icd_dispatch *table)
{
    table->clSetEventCallback = set_event_callback;
}
