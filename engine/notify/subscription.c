/*
 * A callback for all of a queue's work. Each pending call holds a reference to the queue, so the
 * queue's last release comes after the last of them.
 */
#include "engine/notify/notify.h"

#include "engine/notify/watcher.h"
#include "engine/os/error.h"

#include <errno.h>
#include <stdlib.h>

struct hywait__subscription {
    struct hywait__errand ending;
    hywait_callback function;
    hywait_destructor destroy;
    void *data;
};

static void end(struct hywait__errand *errand)
{
    struct hywait__subscription *subscription =
        HYWAIT__CONTAINER(errand, struct hywait__subscription, ending);
    if (subscription->destroy)
        subscription->destroy(subscription->data);
    free(subscription);
}

static int subscribe(hywait_queue *queue, struct hywait__subscription wanted)
{
    int error = hywait__watcher_start(true);
    if (error)
        return error;
    struct hywait__subscription *subscription = malloc(sizeof *subscription), *none = NULL;
    if (!subscription)
        return hywait__fail(ENOMEM, "no memory for a callback");
    *subscription = wanted;
    if (atomic_compare_exchange_strong(&queue->notify.subscription, &none, subscription))
        return 0;
    free(subscription);
    return hywait__fail(EEXIST, "the queue has a callback already");
}

int hywait_on_queue(hywait_queue *queue, hywait_callback callback, void *data,
                    hywait_destructor destroy)
{
    if (!callback)
        return hywait__fail(EINVAL, "the callback is NULL");
    int error = hywait__queue_acquire(queue);
    if (error)
        return error;
    error = subscribe(queue, (struct hywait__subscription){{.run = end}, callback, destroy, data});
    hywait__queue_release(queue);
    return error;
}

static void call(cl_event event, cl_int status, void *queue)
{
    struct hywait__subscription *subscription = ((hywait_queue *)queue)->notify.subscription;
    subscription->function(event, status, subscription->data);
}

static void release_queue(void *queue)
{
    hywait__queue_release(queue);
}

int hywait__subscription_add(hywait_queue *queue, cl_event event)
{
    hywait__queue_retain(queue);
    int error = hywait_on_event(event, call, queue, release_queue, NULL);
    if (error)
        hywait__queue_release(queue);
    return error;
}

void hywait__subscription_end(struct hywait__subscription *subscription)
{
    /* The last release may be the watcher's, which must not run the program's code. */
    if (subscription)
        hywait__watcher_send(&subscription->ending);
}
