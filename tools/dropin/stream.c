#include "tools/dropin/stream.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "tools/dropin/accounts.h"
#include "tools/dropin/arguments.h"
#include "tools/dropin/own_waits.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/settings.h"

#define EVENT_POLICY_SLOTS 1024

/* For rules on kernels. A collision or a race only gives one wait another policy. */
static bool policies_follow_kernels;
static struct event_policy {
    const void *_Atomic event;
    const char *_Atomic policy;
} event_policies[EVENT_POLICY_SLOTS];

static void start(void)
{
    HYWAIT__NO_CANCEL;
    print_notices();
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        setting_read_variable(id);
    policies_follow_kernels = rules_name_kernels();
    arguments_start();
    accounts_start();
}

void drop_in_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

void stream_destroy(struct hywait__extension *extension)
{
    struct stream *stream = (struct stream *)extension;
    flood_release_markers(stream);
    free(stream);
}

struct stream *stream_open(const struct hywait__stream *description, size_t size,
                           const char *device, const char *program_policy)
{
    struct hywait__stream named = *description;
    named.device = device;
    struct stream *stream = calloc(1, size);
    int error = stream ? hywait__attach(&named, program_policy, &stream->queue) : -ENOMEM;
    if (error) {
        /* Past the limit on queues, every further one would say the same. */
        static atomic_int last_error;
        if (atomic_exchange(&last_error, error) != error)
            hywait__notice("a queue is left to the driver: %s",
                           stream ? hywait_last_error() : "out of memory");
        free(stream);
        return NULL;
    }
    const char *policy = rules_for_queue(stream->queue->number, device);
    if (policy && hywait_set_policy(stream->queue, policy) != 0)
        hywait__notice("ignoring the policy of queue %u: %s", stream->queue->number,
                       hywait_last_error());
    stream->outranks_files = policy && !rules_policy_is_from_file(policy);
    stream->account = account_of(stream->queue);
    stream->has_own_waits_watched = stream->account || own_waits_are_watched();
    stream->is_unwatched_cpu =
        stream->queue->driver->on_cpu && !policies_follow_kernels && !stream->has_own_waits_watched;
    stream->extension.destroy = stream_destroy;
    hywait__queue_extend(stream->queue, &stream->extension);
    return stream;
}

static struct event_policy *slot_of(const void *event)
{
    return &event_policies[hywait__mix(0, (uintptr_t)event) % EVENT_POLICY_SLOTS];
}

static void remember_policy(struct stream *stream, const char *policy, const void *event)
{
    struct event_policy *slot = slot_of(event);
    hywait__check_orders(stream->queue);
    if (stream->queue->was_ordered || (stream->outranks_files && rules_policy_is_from_file(policy)))
        policy = NULL;
    if (policy)
        stream->kernel_policy = policy;
    if (event && (policy || slot->event == event)) {
        slot->event = event;
        slot->policy = policy;
    }
}

void stream_note(struct stream *stream, const struct hywait__work *work, const char *policy,
                 void *event)
{
    atomic_store_explicit(&stream->pending, true, memory_order_relaxed);
    if (policies_follow_kernels)
        remember_policy(stream, policy, event);
    hywait__queue_note(stream->queue, work, event);
}

void stream_end_wait(struct stream *stream, int64_t started_ns)
{
    account_end_wait(stream ? stream->account : NULL, started_ns);
    if (stream && stream->account)
        own_waits_see_wait(stream, started_ns);
}

void request_for_policy(const char *policy, struct hywait__request *request)
{
    const struct hywait_options options = {.size = sizeof options, .policy = policy};
    hywait__read_options(request, HYWAIT_FOREVER, &options, NULL);
}

void request_for_stream(struct stream *stream, struct hywait__request *request)
{
    request_for_policy(
        policies_follow_kernels ? atomic_exchange(&stream->kernel_policy, NULL) : NULL, request);
}

const char *policy_of_event(const void *event)
{
    const struct event_policy *slot = slot_of(event);
    return policies_follow_kernels && slot->event == event ? slot->policy : NULL;
}
