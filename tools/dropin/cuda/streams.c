#include "tools/dropin/cuda/streams.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "tools/dropin/cuda/fast_path.h"

static struct hywait__map contexts, streams;
static struct cuda_context *_Atomic all_contexts;
static struct hywait__lock lock; /* For changes to those, and for each context's list. */
static pthread_key_t thread_ending;
static bool has_thread_ending;
atomic_uint open_captures;
static struct hywait__lock teardown_lock;
static struct cuda_context *_Atomic torn_down; /* By that lock's holder; or NULL. */

void capture_count(void)
{
    open_captures++;
}

void capture_uncount(void)
{
    open_captures--;
}

void stream_end_capture(struct cuda_stream *stream)
{
    if (atomic_exchange(&stream->leads_capture, false))
        capture_uncount();
}

bool marker_would_wait_for_more(const struct cuda_stream *stream)
{
    /* A blocking stream's work may outlive it. */
    if (stream->kind == LEGACY_STREAM)
        return stream->context->blocking_streams ||
               stream->context->last_blocking_enqueue > stream->last_enqueue;
    return stream->kind == BLOCKING_STREAM &&
           stream->context->last_legacy_enqueue > stream->last_enqueue;
}

/* The engine also adds one late in a sleep, as a warm-up, by when other threads have moved on. */
static bool admits_marker(const void *owner)
{
    const struct cuda_stream *stream = owner;
    /* Right behind a command of the legacy stream, it is no more of a barrier than that was. */
    bool follows_barrier = stream->kind == LEGACY_STREAM &&
                           stream->last_enqueue > stream->context->last_blocking_enqueue;
    return !captures_are_open() && (follows_barrier || !marker_would_wait_for_more(stream));
}

static struct hywait__cu_stream *engine_stream(const struct cuda_stream *stream)
{
    return stream->common.queue->stream;
}

struct cuda_context *context_find(CUcontext handle)
{
    return handle ? hywait__map_get(&contexts, handle) : NULL;
}

static inline CUcontext current_handle(void)
{
    CUcontext handle = NULL;
    return hywait__cu.cuCtxGetCurrent(&handle) == CUDA_SUCCESS ? handle : NULL;
}

struct cuda_context *context_current(void)
{
    return context_find(current_handle());
}

struct cuda_context *context_first(void)
{
    return all_contexts;
}

struct cuda_context *context_begin_teardown(CUcontext handle)
{
    hywait__lock(&teardown_lock);
    struct cuda_context *context = context_find(handle);
    torn_down = context;
    return context;
}

void context_end_teardown(void)
{
    torn_down = NULL;
    hywait__unlock(&teardown_lock);
}

static void outwait_teardown(const struct cuda_context *context)
{
    if (!context || context != torn_down)
        return;
    hywait__lock(&teardown_lock);
    hywait__unlock(&teardown_lock);
}

static inline const void *key_of(CUstream handle)
{
    bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    return hywait__cu_key(handle, is_default ? current_handle() : NULL);
}

static struct cuda_stream *look_up(const void *key)
{
    return key ? hywait__map_get(&streams, key) : NULL;
}

static struct cuda_context *context_of(const void *key)
{
    hywait__lock(&lock);
    const struct cuda_stream *stream = look_up(key);
    struct cuda_context *context = stream ? stream->context : NULL;
    hywait__unlock(&lock);
    return context;
}

HYWAIT__HOT struct cuda_stream *stream_find(CUstream handle)
{
    const void *key = key_of(handle);
    if (torn_down)
        outwait_teardown(context_of(key));
    return look_up(key);
}

static struct cuda_context *open_context(CUcontext handle)
{
    struct cuda_context *context = calloc(1, sizeof *context);
    if (!context || hywait__cu.cuCtxPushCurrent_v2(handle) != CUDA_SUCCESS) {
        free(context);
        return NULL;
    }
    hywait__cu_context_init(&context->engine, handle);
    context->last_enqueue = 1; /* No new stream is the latest. */
    hywait__cu_context_read_flags(&context->engine);
    hywait__cu.cuCtxGetDevice(&context->device);
    if (hywait__cu.cuCtxGetId)
        hywait__cu.cuCtxGetId(handle, &context->id);
    hywait__cu.cuDeviceGetName(context->device_name, DEVICE_NAME_BYTES - 1, context->device);
    hywait__cu.cuCtxPopCurrent_v2(&(CUcontext){NULL});
    if (!hywait__map_put(&contexts, handle, context)) {
        free(context);
        return NULL;
    }
    context->next = all_contexts;
    all_contexts = context;
    fast_path_close(NULL); /* The legacy handle now names two streams. */
    return context;
}

static struct cuda_stream *open_stream(CUstream handle, struct cuda_context *context,
                                       unsigned flags)
{
    struct hywait__stream description;
    if (!hywait__cu_describe_stream(handle, &context->engine, &description))
        return NULL;
    struct cuda_stream *stream = (struct cuda_stream *)stream_open(
        &description, sizeof *stream, context->device_name, "balanced");
    if (!stream) {
        hywait__cuda.release_stream(description.handle);
        return NULL;
    }
    engine_stream(stream)->admits_marker = admits_marker;
    engine_stream(stream)->owner = stream;
    /* Or a short wait might sleep with no marker, and then cover another thread's first enqueue. */
    stream->common.queue->state->shared = true;
    stream->context = context;
    stream->key = hywait__cu_key(handle, context->engine.handle);
    stream->kind = handle == CU_STREAM_LEGACY       ? LEGACY_STREAM
                   : flags & CU_STREAM_NON_BLOCKING ? NON_BLOCKING_STREAM
                                                    : BLOCKING_STREAM;
    if (!hywait__map_put(&streams, stream->key, stream)) {
        hywait_detach(stream->common.queue);
        return NULL;
    }
    LIST_INSERT_HEAD(&context->streams, stream, link);
    context->blocking_streams += stream->kind == BLOCKING_STREAM;
    if (has_thread_ending && handle == CU_STREAM_PER_THREAD)
        pthread_setspecific(thread_ending, stream);
    return stream;
}

struct cuda_stream *stream_find_or_open(CUstream handle)
{
    struct cuda_stream *stream = stream_find(handle);
    CUcontext owner;
    unsigned flags;
    if (stream || hywait__cu.cuStreamGetCtx(handle, &owner) != CUDA_SUCCESS ||
        hywait__cu.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS)
        return stream;
    int program_errno = errno;
    outwait_teardown(context_find(owner));
    hywait__lock(&lock);
    struct cuda_context *context = context_find(owner);
    context = context ? context : open_context(owner);
    stream = look_up(key_of(handle));
    if (!stream && context)
        stream = open_stream(handle, context, flags);
    hywait__unlock(&lock);
    errno = program_errno;
    return stream;
}

void context_pass_gates(struct cuda_context *context, enum stream_kind kind)
{
    hywait__lock(&lock);
    for (struct cuda_stream *each = LIST_FIRST(&context->streams); each;
         each = LIST_NEXT(each, link))
        if (each->kind == kind)
            gate_pass(gate_of(each));
    hywait__unlock(&lock);
}

void context_pass_stream_gates(struct cuda_context *context)
{
    gate_pass(&context->legacy_gate);
    context_pass_gates(context, BLOCKING_STREAM);
    context_pass_gates(context, NON_BLOCKING_STREAM);
}

static size_t insert_in_order(struct cuda_stream **list, size_t count, struct cuda_stream *stream)
{
    size_t place = count;
    for (; place > 0 && list[place - 1]->last_enqueue > stream->last_enqueue; place--)
        list[place] = list[place - 1];
    list[place] = stream;
    hywait__queue_retain(stream->common.queue);
    return count + 1;
}

size_t context_busy_streams(struct cuda_context *context, bool blocking_only,
                            struct cuda_stream **list, size_t capacity)
{
    size_t count = 0;
    bool needs_legacy = false;
    hywait__lock(&lock);
    for (struct cuda_stream *each = LIST_FIRST(&context->streams); each && count + 1 < capacity;
         each = LIST_NEXT(each, link)) {
        if ((blocking_only && each->kind == NON_BLOCKING_STREAM) ||
            !atomic_load_explicit(&each->common.pending, memory_order_relaxed))
            continue;
        atomic_store_explicit(&each->common.pending, false, memory_order_relaxed);
        uint32_t thread = engine_stream(each)->thread;
        if (each->kind == LEGACY_STREAM || (thread && thread != hywait__thread_number()))
            needs_legacy = true;
        else if (each->batched || !hywait__queue_is_idle(each->common.queue))
            count = insert_in_order(list, count, each);
    }
    struct cuda_stream *legacy =
        needs_legacy ? hywait__map_get(&streams, context->engine.handle) : NULL;
    if (needs_legacy && !legacy)
        legacy = open_stream(CU_STREAM_LEGACY, context, 0);
    if (legacy)
        count = insert_in_order(list, count, legacy);
    hywait__unlock(&lock);
    return count;
}

/* With the lock held. */
static void close_stream(struct cuda_stream *stream)
{
    fast_path_close(NULL);
    hywait__map_remove(&streams, stream->key);
    LIST_REMOVE(stream, link);
    engine_stream(stream)->destroyed = true;
    stream_end_capture(stream);
    stream->context->blocking_streams -= stream->kind == BLOCKING_STREAM;
    hywait_detach(stream->common.queue);
}

void stream_close(CUstream handle)
{
    hywait__lock(&lock);
    struct cuda_stream *stream = hywait__map_get(&streams, handle);
    if (stream)
        close_stream(stream);
    hywait__unlock(&lock);
}

void context_close(struct cuda_context *context)
{
    hywait__lock(&lock);
    if (context_find(context->engine.handle) == context)
        hywait__map_remove(&contexts, context->engine.handle);
    for (struct cuda_stream *each = LIST_FIRST(&context->streams), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        close_stream(each);
    }
    hywait__unlock(&lock);
}

static void close_own_streams(void *unused)
{
    (void)unused;
    for (struct cuda_context *context = all_contexts; context; context = context->next)
        stream_close((CUstream)hywait__cu_key(CU_STREAM_PER_THREAD, context->engine.handle));
}

static void reset_in_child(void)
{
    lock = teardown_lock = contexts.lock = streams.lock = (struct hywait__lock){0};
    torn_down = NULL;
}

void streams_start(void)
{
    has_thread_ending = pthread_key_create(&thread_ending, close_own_streams) == 0;
    pthread_atfork(NULL, NULL, reset_in_child);
}
