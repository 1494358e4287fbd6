#include "engine/notify/callback.h"

#include "engine/notify/watcher.h"
#include "engine/os/error.h"

#include <stdlib.h>

struct pending_call {
    struct hywait__entry entry;
    struct hywait__work_item item;
    struct hywait__callback callback;
};

/* Each pending call holds its queue, so the queue's last release comes after the last of them. */
struct queue_callback {
    struct hywait__extension extension;
    struct hywait__work_item ending;
    struct hywait__callback callback;
};

static void run(struct hywait__work_item *item)
{
    struct pending_call *pending = HYWAIT__CONTAINER(item, struct pending_call, item);
    const struct hywait__callback *callback = &pending->callback;
    callback->call(callback, pending->entry.target.event, pending->entry.status);
    hywait__target_drop(&pending->entry.target);
    if (callback->destroy)
        callback->destroy(callback->data);
    free(pending);
}

static bool deliver(struct hywait__entry *entry)
{
    hywait__watcher_send(&HYWAIT__CONTAINER(entry, struct pending_call, entry)->item);
    return true;
}

static struct hywait__sink sink = {.deliver = deliver};

int hywait__on_event(const struct hywait__target *target, const struct hywait__callback *callback,
                     hywait_ticket *ticket)
{
    struct pending_call *pending = malloc(sizeof *pending);
    if (!pending)
        return hywait__fail(ENOMEM, "no memory for a callback");
    *pending = (struct pending_call){{.sink = &sink}, {.run = run}, *callback};
    int error = hywait__watcher_add(&pending->entry, target, ticket, true);
    if (error)
        free(pending);
    return error;
}

int hywait_callback_cancel(hywait_ticket ticket)
{
    return hywait__tracker_cancel(hywait__watcher_tracker(), &sink, ticket);
}

static void end_queue_callback(struct hywait__work_item *item)
{
    struct queue_callback *kept = HYWAIT__CONTAINER(item, struct queue_callback, ending);
    if (kept->callback.destroy)
        kept->callback.destroy(kept->callback.data);
    free(kept);
}

/* The last release may be the watcher's, which must not run the program's code. */
static void send_ending(struct hywait__extension *extension)
{
    hywait__watcher_send(&HYWAIT__CONTAINER(extension, struct queue_callback, extension)->ending);
}

int hywait__on_queue(hywait_queue *queue, const struct hywait__callback *callback)
{
    struct queue_callback *kept = malloc(sizeof *kept);
    if (!kept)
        return hywait__fail(ENOMEM, "no memory for a callback");
    *kept =
        (struct queue_callback){{.destroy = send_ending}, {.run = end_queue_callback}, *callback};
    if (hywait__queue_extend(queue, &kept->extension))
        return 0;
    free(kept);
    return hywait__fail(EEXIST, "the queue has a callback already");
}

bool hywait__has_queue_callback(hywait_queue *queue)
{
    return hywait__queue_extension(queue, send_ending) != NULL;
}

int hywait__call_for_command(hywait_queue *queue, void *event)
{
    struct hywait__extension *extension = hywait__queue_extension(queue, send_ending);
    if (!extension)
        return 0;
    struct hywait__callback callback =
        HYWAIT__CONTAINER(extension, struct queue_callback, extension)->callback;
    callback.destroy = NULL;
    struct hywait__target target = hywait__target_on(queue, event);
    int error = hywait__on_event(&target, &callback, NULL);
    hywait__queue_release(queue);
    return error;
}
