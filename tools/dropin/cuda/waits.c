#include "tools/dropin/cuda/waits.h"

#include <errno.h>

#include "tools/dropin/accounts.h"
#include "tools/dropin/cuda/fast_path.h"
#include "tools/dropin/cuda/host_bound.h"
#include "tools/dropin/own_waits.h"

#define UNSEEN_WORK_NS (200 * HYWAIT__US)
#define MOST_STREAMS 32 /* The driver waits for any more. */

static int32_t make_own_call(void *argument)
{
    struct own_call *own = argument;
    if (!own->gate)
        return -(int32_t)call_driver(own->call);
    gate_leave_ajar(own->gate, true);
    /* No capture was open when the program made the call, so one that began since must not mind. */
    HYWAIT__CU_RELAXED;
    return -(int32_t)call_driver(own->call);
}

struct hywait__call own_call_for_engine(struct own_call *own)
{
    return (struct hywait__call){make_own_call, own, own->transfers, own->bytes,
                                 .at_once = !own->gate};
}

static void request_for_wait(struct cuda_stream *stream, struct gate *gate,
                             struct hywait__request *request)
{
    commands_end_chain(stream);
    atomic_store_explicit(&stream->common.pending, false, memory_order_relaxed);
    request_for_stream(&stream->common, request);
    request->cancel = gate ? &gate->cancel : NULL;
    request->terms.marker = gate ? hywait__cu_whole_stream(stream->common.queue->stream) : NULL;
}

static void open_after_wait(struct gate *gate)
{
    gate_open(gate);
    fast_path.shut_gates--;
}

static bool shut_for_wait(struct gate *gate)
{
    if (!gate_shut_again(gate))
        return false;
    fast_path.shut_gates++;
    /* Pairs with begin_capture: it finds the gate shut, or we find it counted. */
    if (!captures_are_open())
        return true;
    open_after_wait(gate);
    return false;
}

/* The last stream's wait makes the call. */
static int32_t follow_each(struct cuda_stream *const *streams, size_t count, struct own_call *own)
{
    struct cuda_stream *last = streams[count - 1];
    int64_t timed_ns = host_bound_begin_wait(last);
    struct hywait__request request;
    for (size_t i = 0; own->gate && i + 1 < count; i++) {
        struct hywait__target target = hywait__target_on(streams[i]->common.queue, NULL);
        request_for_wait(streams[i], own->gate, &request);
        if (hywait__wait(&target, &request, NULL) != 0)
            break;
    }
    const struct hywait__call call = own_call_for_engine(own);
    request_for_wait(last, own->gate, &request);
    int32_t code = hywait__drain(last->common.queue, &request, &call);
    if (own->gate)
        open_after_wait(own->gate);
    host_bound_end_wait(last, timed_ns);
    return code;
}

static int32_t call_and_open(struct own_call *own)
{
    int32_t code = make_own_call(own);
    open_after_wait(own->gate);
    return code;
}

/* It takes over the references to the queues. */
static CUresult wait_for_each(struct cuda_stream *const *streams, size_t count, struct gate *gate,
                              struct own_call *own)
{
    int program_errno = errno;
    int64_t began_ns = account_begin_wait();
    struct cuda_stream *last = streams[count - 1];
    if (!stream_is_left_alone(&last->common) && shut_for_wait(gate))
        own->gate = gate;
    bool has_ended =
        own->gate && count == 1 && host_bound_wants_poll(last) && host_bound_work_ends(last, gate);
    int32_t code = has_ended ? call_and_open(own) : follow_each(streams, count, own);
    stream_end_wait(&last->common, began_ns);
    for (size_t i = 0; i < count; i++)
        hywait__queue_release(streams[i]->common.queue);
    errno = program_errno;
    return (CUresult)-code;
}

static CUresult wait_for_busy_streams(struct cuda_context *context, bool blocking_only,
                                      struct own_call *own)
{
    struct cuda_stream *streams[MOST_STREAMS];
    size_t count = context_busy_streams(context, blocking_only, streams, MOST_STREAMS);
    struct gate *gate = blocking_only ? &context->legacy_gate : &context->gate;
    return count ? wait_for_each(streams, count, gate, own) : call_driver(own->call);
}

/* A program may choose blocking sync at any time. */
static struct cuda_context *refresh_current_context(void)
{
    struct cuda_context *context = context_current();
    if (context)
        hywait__cu_context_read_flags(&context->engine);
    return context;
}

CUresult wait_for_stream(struct cuda_stream *stream, struct own_call *own)
{
    struct cuda_context *context = stream->context;
    refresh_current_context();
    if (stream->kind == LEGACY_STREAM && context->blocking_streams)
        return wait_for_busy_streams(context, true, own);
    bool is_blocking = stream->kind == BLOCKING_STREAM;
    if (is_blocking)
        context->blocking_sleepers++;
    hywait__queue_retain(stream->common.queue);
    CUresult result = wait_for_each(&stream, 1, gate_of(stream), own);
    if (is_blocking)
        context->blocking_sleepers--;
    return result;
}

CUresult wait_for_context(struct own_call *own)
{
    struct cuda_context *context = captures_are_open() ? NULL : refresh_current_context();
    if (context)
        return wait_for_busy_streams(context, false, own);
    fast_path_close(NULL); /* Its launches may be passing for another context's. */
    return call_driver(own->call);
}

/*
 * A marker needs no gate, so threads that share a stream all sleep, and none holds up another. This
 * takes over one that is already placed, if it is given one.
 */
static CUresult wait_for_marker(struct cuda_stream *stream, void *marker)
{
    int64_t began_ns = account_begin_wait();
    int64_t timed_ns = host_bound_begin_wait(stream);
    struct hywait__request request;
    refresh_current_context();
    request_for_wait(stream, NULL, &request);
    request.terms.marker = marker;
    int32_t code = hywait__drain(stream->common.queue, &request, NULL);
    host_bound_end_wait(stream, timed_ns);
    stream_end_wait(&stream->common, began_ns);
    return (CUresult)-code;
}

/* The gate is shut only until the call is made, or a marker has taken its place on the stream. */
static CUresult poll_or_wait_for_marker(struct cuda_stream *stream, const struct call *call)
{
    struct gate *gate = gate_of(stream);
    if (!host_bound_wants_poll(stream) || !shut_for_wait(gate))
        return wait_for_marker(stream, NULL);
    hywait_queue *queue = stream->common.queue;
    void *marker;
    if (host_bound_work_ends(stream, gate) ||
        hywait__driver_mark(queue->driver, queue->stream, &marker, NULL) != 0)
        return (CUresult)-call_and_open(&(struct own_call){call, .gate = gate});
    open_after_wait(gate);
    return wait_for_marker(stream, marker);
}

/* Frameworks synchronise after every copy, also one that has waited. A report counts even those. */
static bool seems_idle(const struct cuda_stream *stream)
{
    return !atomic_load_explicit(&stream->common.pending, memory_order_relaxed) &&
           !stream->context->has_unseen_work && !accounts_are_kept();
}

/* A query would take longer than the call, so its time shows whether the stream was idle. */
static CUresult synchronize_idle(const struct call *call, struct cuda_context *context)
{
    int64_t began_ns = hywait__now();
    CUresult result = call_driver(call);
    if (hywait__now() - began_ns > UNSEEN_WORK_NS)
        context->has_unseen_work = true;
    return result;
}

CUresult synchronize_stream(const struct call *call)
{
    CUstream handle = call_stream(call);
    bool may_sleep = !captures_are_open() && hywait__cu_check_capture(handle) == 0;
    struct cuda_stream *stream = may_sleep ? stream_find_or_open(handle) : NULL;
    if (!stream)
        return call_driver(call);
    if (seems_idle(stream))
        return synchronize_idle(call, stream->context);
    if (marker_would_wait_for_more(stream))
        return wait_for_stream(stream, &(struct own_call){.call = call});
    int program_errno = errno;
    /* Another thread may destroy the stream meanwhile. */
    hywait_queue *queue = stream->common.queue;
    hywait__queue_retain(queue);
    CUresult result = poll_or_wait_for_marker(stream, call);
    hywait__queue_release(queue);
    errno = program_errno;
    return result;
}

static int find_stream(void *record, struct hywait__target *target)
{
    struct cuda_stream *stream = record;
    commands_end_chain(stream);
    *target = hywait__target_on(stream->common.queue, NULL);
    return 0;
}

CUresult query_stream(const struct call *call)
{
    CUresult result = call_driver(call);
    struct cuda_stream *stream = is_answer(result) ? stream_find(call_stream(call)) : NULL;
    bool waited = stream && own_waits_see_query(stream, result != CUDA_SUCCESS,
                                                !marker_would_wait_for_more(stream), find_stream);
    return waited ? call_driver(call) : result;
}

CUresult synchronize_current_context(const struct call *call)
{
    return wait_for_context(&(struct own_call){.call = call});
}

/* Another context's default streams cannot be queried from here. */
CUresult synchronize_context(const struct call *call)
{
    CUcontext handle = call_pointer(call, 0);
    return !handle || context_find(handle) == context_current() ? synchronize_current_context(call)
                                                                : call_driver(call);
}
