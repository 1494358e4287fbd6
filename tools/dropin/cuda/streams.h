/* The drop-in's records of contexts and streams. Each is made when the program first uses it. */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_STREAMS_H
#define HYWAIT_TOOLS_DROPIN_CUDA_STREAMS_H

#include "engine/cuda/source.h"
#include "tools/dropin/stream.h"

#define DEVICE_NAME_BYTES 128

/* Never freed. */
struct cuda_context {
    struct hywait__cu_context engine;
    struct gate gate; /* For a call that waits for all of its streams. */
    struct gate
        legacy_gate; /* For one that waits for the legacy stream, and so the blocking ones. */
    atomic_uint blocking_streams, blocking_sleepers; /* Neither counts the legacy stream. */
    /* These put the enqueues in order. A run of them on one stream shares a number. */
    _Atomic uint64_t last_enqueue, last_legacy_enqueue, last_blocking_enqueue;
    atomic_bool has_unseen_work; /* From a call that is not wrapped, or another thread's wait. */
    CUdevice device;
    unsigned long long id; /* A primary context keeps its handle from one life to the next. */
    char device_name[DEVICE_NAME_BYTES];
    struct cuda_context *next;
    LIST_HEAD(, cuda_stream) streams;
};

enum stream_kind {
    LEGACY_STREAM,
    BLOCKING_STREAM, /* It waits for the legacy stream's earlier work, and the reverse. */
    NON_BLOCKING_STREAM
};

struct cuda_stream {
    struct stream common;
    struct cuda_context *context;
    enum stream_kind kind;
    atomic_bool leads_capture; /* A capture that was begun on it is open. */
    atomic_bool is_host_bound; /* See host_bound.h. */
    _Atomic uint16_t room;     /* For commands that cannot fill it, as it was just seen empty. */
    _Atomic uint64_t last_enqueue;
    atomic_uint commands; /* Since the last wait. */
    /* Commands that the engine has yet to be told of. Threads that race only blur the sums. */
    atomic_uint batched;
    _Atomic uint64_t batched_variants;
    _Atomic uint64_t batched_since_wait;
    _Atomic int64_t credit_ns; /* Towards being host-bound. */
    const void *key;
    const char *_Atomic last_policy; /* The last kernel's. */
    LIST_ENTRY(cuda_stream) link;
};

void streams_start(void);

/* These give NULL for one that has no record. */
struct cuda_context *context_find(CUcontext handle);
struct cuda_context *context_current(void);
struct cuda_context *context_first(void); /* Of all that have ever had a record. */
struct cuda_stream *stream_find(CUstream handle);

/* For a handle that the driver has just accepted. NULL if the stream is left to the driver. */
struct cuda_stream *stream_find_or_open(CUstream handle);

static inline struct gate *gate_of(struct cuda_stream *stream)
{
    return stream->kind == LEGACY_STREAM ? &stream->context->legacy_gate : &stream->common.gate;
}

/* An event on the legacy stream is a barrier, and one on a blocking stream waits for the legacy. */
bool marker_would_wait_for_more(const struct cuda_stream *stream);

/* While a graph is being captured anywhere, each wait is the driver's, with the driver's errors. */
static inline bool captures_are_open(void)
{
    extern atomic_uint open_captures;
    return open_captures;
}

/* A capture is counted before it begins. One whose stream has no record is counted for good. */
void capture_count(void);
void capture_uncount(void);
void stream_end_capture(struct cuda_stream *stream); /* If it leads one. */

/* Lets each thread that sleeps in front of a call on a stream of this kind make that call first. */
void context_pass_gates(struct cuda_context *context, enum stream_kind kind);
void context_pass_stream_gates(struct cuda_context *context); /* Of every kind. */

/*
 * Gives up to capacity streams with work pending, in the order of their last enqueues, each with a
 * reference to its queue. The legacy stream stands for other threads' own, which have no handle.
 */
size_t context_busy_streams(struct cuda_context *context, bool blocking_only,
                            struct cuda_stream **list, size_t capacity);

/* A wait in progress keeps its stream's record. */
void stream_close(CUstream handle);
void context_close(struct cuda_context *context);

/*
 * These go around a call that may destroy a context, and the closing of its record, which the first
 * gives. The driver may give the same handles to another thread at once, so a search that would
 * find one of the context's streams waits for the end. So does another teardown.
 */
struct cuda_context *context_begin_teardown(CUcontext handle);
void context_end_teardown(void);

#endif
