#include "tools/dropin/cuda/commands.h"

#include "tools/dropin/cuda/fast_path.h"
#include "tools/dropin/own_waits.h"
#include "tools/dropin/rules.h"

#define NOTED_ONE_BY_ONE 4 /* Or all, if a rule names kernels. */
#define BATCH 64

static atomic_bool may_await_host; /* Some stream was given a command that waits for the host. */

/* Nothing may overtake a call that another thread is sleeping in front of. */
static inline struct cuda_stream *pass_gates(CUstream handle)
{
    struct cuda_stream *stream = stream_find(handle);
    fast_path_close(stream);
    struct cuda_context *context = stream ? stream->context : context_current();
    if (!context)
        return NULL;
    gate_pass(&context->gate);
    if (!stream || stream->kind != NON_BLOCKING_STREAM)
        gate_pass(&context->legacy_gate);
    if (stream)
        gate_pass(&stream->common.gate);
    if (handle == CU_STREAM_LEGACY && LOAD(context->blocking_sleepers))
        context_pass_gates(context, BLOCKING_STREAM);
    return stream;
}

/* False if the stream may be full. Threads that race here only stretch the room a little. */
static inline bool takes_room(struct cuda_stream *stream)
{
    uint16_t room = LOAD(stream->room);
    if (room)
        STORE(stream->room, (uint16_t)(room - 1));
    return room;
}

static inline CUresult enqueue(const struct call *call, CUstream handle,
                               struct cuda_stream **stream)
{
    struct cuda_stream *known = pass_gates(handle);
    bool counts = known && !takes_room(known);
    if (counts)
        flood_enter(&known->common.flood);
    CUresult result = call_driver(call);
    *stream = NULL;
    if (result || (captures_are_open() && hywait__cu_check_capture(handle)))
        return result;
    if (counts && flood_count(&known->common.flood)) {
        flood_end_lap(&known->common, captures_are_open() || may_await_host);
        *stream = stream_find(handle); /* It may have been destroyed during a hold. */
        return result;
    }
    *stream = known ? known : stream_find_or_open(handle);
    return result;
}

CUresult command_enqueue(const struct call *call, CUstream handle, struct cuda_stream **stream)
{
    return enqueue(call, handle, stream);
}

/* A thread that is slow to get here must not put back an older number. */
static void raise_to(_Atomic uint64_t *latest, uint64_t number)
{
    uint64_t known = LOAD(*latest);
    while (number > known && !atomic_compare_exchange_weak(latest, &known, number))
        continue;
}

HYWAIT__HOT void command_count(struct cuda_stream *stream)
{
    struct cuda_context *context = stream->context;
    /* Only the order matters, so the latest stream keeps its number. */
    if (stream->last_enqueue == LOAD(context->last_enqueue))
        return;
    uint64_t number = ++context->last_enqueue;
    fast_path_close(NULL);
    if (stream->kind == LEGACY_STREAM)
        raise_to(&context->last_legacy_enqueue, number);
    else if (stream->kind == BLOCKING_STREAM)
        raise_to(&context->last_blocking_enqueue, number);
    atomic_store_explicit(&stream->last_enqueue, number, memory_order_release);
}

static void note_batch(struct cuda_stream *stream)
{
    unsigned count = LOAD(stream->batched);
    if (!count)
        return;
    /* A host-bound stream's few long waits must not be forecast by the short ones before. */
    const char *name = LOAD(stream->is_host_bound) ? "(host-bound chain)" : "(chain)";
    const struct hywait__work work = {hywait__intern(name), LOAD(stream->batched_variants),
                                      .measures = {(float)count}};
    STORE(stream->batched, 0);
    STORE(stream->batched_variants, 0);
    stream_note(&stream->common, &work, NULL, NULL);
}

void command_note(struct cuda_stream *stream, const struct hywait__work *work, const char *policy,
                  CUevent event)
{
    command_count(stream);
    note_batch(stream);
    stream_note(&stream->common, work, policy, event);
    own_waits_see_enqueue(&stream->common, work->is_kernel, event);
}

static inline bool joins_batch(struct cuda_stream *stream, uint64_t variant)
{
    bool is_followed = !LOAD(stream->is_host_bound);
    unsigned commands = LOAD(stream->commands);
    if (is_followed && commands < NOTED_ONE_BY_ONE) {
        STORE(stream->commands, commands + !rules_name_kernels());
        return false;
    }
    command_count(stream);
    own_waits_see_enqueue(&stream->common, true, NULL);
    STORE(stream->common.pending, true);
    STORE(stream->batched_variants, LOAD(stream->batched_variants) + hywait__mix(0, variant));
    STORE(stream->batched, LOAD(stream->batched) + 1);
    STORE(stream->batched_since_wait, LOAD(stream->batched_since_wait) + 1);
    if (is_followed && LOAD(stream->batched) >= BATCH)
        note_batch(stream);
    return true;
}

HYWAIT__HOT CUresult command_enqueue_or_batch(const struct call *call, CUstream handle,
                                              uint64_t variant, struct cuda_stream **to_note)
{
    struct cuda_stream *stream;
    CUresult result = enqueue(call, handle, &stream);
    *to_note = stream && !joins_batch(stream, variant) ? stream : NULL;
    if (stream && !*to_note && LOAD(stream->is_host_bound))
        fast_path_open(stream, handle);
    return result;
}

void commands_end_chain(struct cuda_stream *stream)
{
    note_batch(stream);
    STORE(stream->commands, 0);
}

CUresult command_run(const struct call *call, uint64_t size)
{
    struct cuda_stream *stream;
    CUresult result = command_enqueue_or_batch(call, call_stream(call), size, &stream);
    if (stream) {
        struct hywait__work work = hywait__sized_work(call->wrapped->work_name, size);
        command_note(stream, &work, NULL, NULL);
    }
    return result;
}

CUresult enqueue_command(const struct call *call)
{
    return command_run(call, call_size(call));
}

/* Events can pass such a wait on to any stream, and nothing says when it is over. */
CUresult enqueue_host_wait(const struct call *call)
{
    may_await_host = true;
    return enqueue_command(call);
}

CUresult begin_capture(const struct call *call)
{
    /* Counted first, so that no sleep begins and no marker is added after the next two steps. */
    capture_count();
    struct cuda_stream *stream = stream_find_or_open(call_stream(call));
    pass_gates(call_stream(call));
    if (stream)
        hywait__cu_context_outwait_visits(&stream->context->engine);
    CUresult result = call_driver(call);
    if (result || (stream && atomic_exchange(&stream->leads_capture, true)))
        capture_uncount();
    return result;
}

/* An error does not say whether the capture has ended, so the stream is asked. */
CUresult end_capture(const struct call *call)
{
    CUstream handle = call_stream(call);
    CUresult result = call_driver(call);
    struct cuda_stream *stream = stream_find(handle);
    if (stream && hywait__cu_check_capture(handle) != -CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        stream_end_capture(stream);
    return result;
}

/* The record goes first, as the driver may give the handle to another thread at once. */
CUresult destroy_stream(const struct call *call)
{
    CUstream handle = call_stream(call);
    struct cuda_stream *stream =
        handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD ? stream_find(handle) : NULL;
    if (stream) {
        struct cuda_context *context = stream->context;
        pass_gates(handle);
        stream_close(handle);
        hywait__cu_context_outwait_visits(&context->engine);
    }
    return call_driver(call);
}
