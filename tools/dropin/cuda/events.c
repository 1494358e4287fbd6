/* Events: the stream that each was recorded on, and the waits for them. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "tools/dropin/accounts.h"
#include "tools/dropin/cuda/host_bound.h"
#include "tools/dropin/cuda/waits.h"
#include "tools/dropin/own_waits.h"

/* An event whose own wait sleeps has none. */
struct cuda_event {
    CUevent handle;
    struct gate gate;           /* A sleeper must not find it recorded again, or destroyed. */
    const void *_Atomic stream; /* The engine's handle, which may be stale. It is only looked up. */
    unsigned sleepers;
    bool is_destroyed;
    LIST_ENTRY(cuda_event) link;
};

static struct hywait__map events;
static struct hywait__lock lock; /* For changes to the map, the list and the last three members. */
static LIST_HEAD(, cuda_event) slept_on;

static void reset_in_child(void)
{
    lock = events.lock = (struct hywait__lock){0};
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static struct cuda_event *find(CUevent handle)
{
    return handle ? hywait__map_get(&events, handle) : NULL;
}

/* The handle's old record may be of an event that went with its context. */
static void replace(CUevent handle, struct cuda_event *fresh)
{
    hywait__lock(&lock);
    struct cuda_event *old = hywait__map_remove(&events, handle);
    if (old && old->sleepers)
        old->is_destroyed = true;
    else
        free(old);
    if (fresh && !hywait__map_put(&events, handle, fresh))
        free(fresh);
    hywait__unlock(&lock);
}

CUresult create_event(const struct call *call)
{
    CUresult result = call_driver(call);
    if (result)
        return result;
    CUevent handle = *(CUevent *)call_pointer(call, 0);
    struct cuda_event *event =
        call->words[1] & CU_EVENT_BLOCKING_SYNC ? NULL : calloc(1, sizeof *event);
    if (event)
        event->handle = handle;
    replace(handle, event);
    return result;
}

CUresult destroy_event(const struct call *call)
{
    struct cuda_event *event = find(call_pointer(call, 0));
    if (event) {
        gate_pass(&event->gate);
        replace(event->handle, NULL);
    }
    return call_driver(call);
}

CUresult record_event(const struct call *call)
{
    struct cuda_event *event = find(call_pointer(call, 0));
    struct cuda_stream *stream;
    if (event)
        gate_pass(&event->gate);
    CUresult result = command_enqueue(call, call_stream(call), &stream);
    if (stream && !event)
        command_count(stream);
    if (!event || !stream)
        return result;
    const struct hywait__work work = {.name = call->wrapped->work_name};
    atomic_store_explicit(&event->stream, stream->common.queue->stream, memory_order_relaxed);
    command_note(stream, &work, atomic_load_explicit(&stream->last_policy, memory_order_relaxed),
                 event->handle);
    return result;
}

void events_wake_sleepers(void)
{
    hywait__lock(&lock);
    for (struct cuda_event *each = LIST_FIRST(&slept_on); each; each = LIST_NEXT(each, link))
        gate_pass(&each->gate);
    hywait__unlock(&lock);
}

static struct cuda_event *hold(CUevent handle)
{
    hywait__lock(&lock);
    struct cuda_event *event = find(handle);
    if (event && event->sleepers++ == 0)
        LIST_INSERT_HEAD(&slept_on, event, link);
    hywait__unlock(&lock);
    return event;
}

static void let_go(struct cuda_event *event)
{
    hywait__lock(&lock);
    if (--event->sleepers == 0) {
        LIST_REMOVE(event, link);
        if (event->is_destroyed)
            free(event);
    }
    hywait__unlock(&lock);
}

static int take_target(const void *found, size_t index, struct hywait__target *target)
{
    (void)index;
    *target = *(const struct hywait__target *)found;
    hywait__queue_retain(target->queue);
    return 0;
}

static CUresult wait_for_event(const struct call *call, struct cuda_event *event,
                               struct cuda_stream *stream)
{
    int64_t began_ns = account_begin_wait(), timed_ns = host_bound_begin_wait(stream);
    struct hywait__target target = hywait__target_on(stream->common.queue, event->handle);
    struct own_call own = {call, .gate = &event->gate};
    const struct hywait__call engine_call = own_call_for_engine(&own);
    struct hywait__request request;
    request_for_policy(policy_of_event(event->handle), &request);
    request.cancel = &event->gate.cancel;
    commands_end_chain(stream);
    int32_t code = hywait__wait_in_front(&(struct hywait__events){1, &target, take_target},
                                         &request, &engine_call);
    gate_open(&event->gate);
    hywait__queue_release(target.queue);
    host_bound_end_wait(stream, timed_ns);
    stream_end_wait(&stream->common, began_ns);
    return (CUresult)-code;
}

/* The stream that it was last recorded on, with a reference to its queue; or NULL. */
static struct cuda_stream *hold_stream(const struct cuda_event *event)
{
    hywait_queue *queue = event->stream ? hywait__queue_find(event->stream) : NULL;
    /* The address may by now be an OpenCL queue's. */
    struct stream *stream =
        queue && queue->driver->source == &hywait__cuda ? stream_of(queue) : NULL;
    if (queue && !stream)
        hywait__queue_release(queue);
    return (struct cuda_stream *)stream;
}

CUresult synchronize_event(const struct call *call)
{
    struct cuda_event *event = captures_are_open() ? NULL : hold(call_pointer(call, 0));
    if (!event)
        return call_driver(call);
    int program_errno = errno;
    struct cuda_stream *stream = hold_stream(event);
    CUresult result = stream && gate_shut_again(&event->gate) ? wait_for_event(call, event, stream)
                                                              : call_driver(call);
    if (stream)
        hywait__queue_release(stream->common.queue);
    let_go(event);
    errno = program_errno;
    return result;
}

static int find_event(void *handle, struct hywait__target *target)
{
    struct cuda_event *event = hold(handle);
    if (!event)
        return -ENOENT;
    struct cuda_stream *stream = hold_stream(event);
    let_go(event);
    if (!stream)
        return -ENOENT;
    commands_end_chain(stream);
    *target = hywait__target_on(stream->common.queue, handle);
    hywait__queue_release(stream->common.queue);
    return 0;
}

CUresult query_event(const struct call *call)
{
    CUresult result = call_driver(call);
    bool waited =
        is_answer(result) &&
        own_waits_see_query(call_pointer(call, 0), result != CUDA_SUCCESS, true, find_event);
    return waited ? call_driver(call) : result;
}
