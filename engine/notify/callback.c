/* Callbacks are entries of the shared tracker that, once finished, become errands. */
#include "engine/notify/watcher.h"
#include "engine/opencl/cl.h"
#include "engine/os/error.h"

#include <errno.h>
#include <stdlib.h>

struct callback {
    struct hywait__entry entry;
    struct hywait__errand errand;
    hywait_callback function;
    hywait_destructor destroy;
    void *data;
};

static void run(struct hywait__errand *errand)
{
    struct callback *callback = HYWAIT__CONTAINER(errand, struct callback, errand);
    callback->function(callback->entry.event, callback->entry.status, callback->data);
    hywait__cl.clReleaseEvent(callback->entry.event);
    if (callback->destroy)
        callback->destroy(callback->data);
    free(callback);
}

static bool deliver(struct hywait__entry *entry)
{
    hywait__watcher_send(&HYWAIT__CONTAINER(entry, struct callback, entry)->errand);
    return true;
}

static struct hywait__sink sink = {.deliver = deliver};

int hywait_on_event(cl_event event, hywait_callback function, void *data, hywait_destructor destroy,
                    hywait_ticket *ticket)
{
    if (!event || !function)
        return hywait__fail(EINVAL, "the %s is NULL", event ? "callback" : "event");
    int error = hywait__watcher_start(true);
    if (error)
        return error;
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return hywait__fail(ENOMEM, "no memory for a callback");
    *callback = (struct callback){.entry = {.sink = &sink, .event = event},
                                  .errand = {.run = run},
                                  .function = function,
                                  .destroy = destroy,
                                  .data = data};
    error = hywait__tracker_add(hywait__watcher_tracker(), &callback->entry, ticket);
    if (error)
        free(callback);
    return error;
}

int hywait_callback_cancel(hywait_ticket ticket)
{
    return hywait__tracker_cancel(hywait__watcher_tracker(), &sink, ticket);
}
