/* The layer's record of each queue. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_QUEUES_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_QUEUES_H

#include "tools/dropin/opencl/splitting.h"
#include "tools/dropin/opencl/stalls.h"
#include "tools/dropin/own_waits.h"

struct layer_queue {
    struct stream stream;
    cl_command_queue handle;
    cl_context context;
    atomic_uint handles;             /* The program's references. The engine holds the last one. */
    atomic_bool may_stall_release;   /* Something was enqueued since a release last waited. */
    atomic_bool reordered;           /* It was made out-of-order or in-order after its creation. */
    atomic_uint failures_seen;       /* Of user events, and known to have done it no harm. */
    _Atomic int64_t recent_block_ns; /* A fading maximum of its blocking transfers' times. */
    LIST_ENTRY(layer_queue) link;
    struct stalls stalls;
    struct splitting splitting; /* Belongs to the holder of the gate. */
};

/* NULL for a queue that the layer does not know. */
static inline struct layer_queue *queue_find(cl_command_queue handle)
{
    return (struct layer_queue *)stream_of(hywait__queue_peek(handle));
}

/* The same, for a call that must take its place behind those that other threads began earlier. */
static inline struct layer_queue *queue_enter(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    if (queue)
        stream_enter(&queue->stream);
    return queue;
}

/* Keeps the queue alive through a wait, in which another thread may release it. NULL is allowed. */
struct layer_queue *queue_hold(struct layer_queue *queue);
void queue_drop(struct layer_queue *queue);

/* Holds the event's queue, which the program need not. NULL if the layer does not know one. */
struct layer_queue *queue_hold_for_event(cl_event event);

/* Holds those of the context's queues that may have unfinished work, and returns how many. */
size_t queues_hold_busy(cl_context context, struct layer_queue **held, size_t room);

static inline void queue_note(struct layer_queue *queue, const struct hywait__work *work,
                              const char *policy, const cl_event *event)
{
    atomic_store_explicit(&queue->may_stall_release, true, memory_order_relaxed);
    stream_note(&queue->stream, work, policy, event ? *event : NULL);
}

/* Whether a marker could wait for the program itself, or change what clFinish returns. */
bool queue_is_unsafe_to_mark(const struct layer_queue *queue);

/* True if a command needs no more noting than this gives it. */
static inline bool queue_skips_note(struct layer_queue *queue)
{
    bool skips = stream_is_only_counted(&queue->stream);
    if (skips)
        STORE(queue->stream.pending, true);
    return skips;
}

/* Notes a command that was not asked to block, and may hold back a program that floods. */
static inline void queue_note_launch(struct layer_queue *queue, const struct hywait__work *work,
                                     const char *policy, const cl_event *event)
{
    if (queue_skips_note(queue))
        return;
    queue_note(queue, work, policy, event);
    own_waits_see_enqueue(&queue->stream, work->is_kernel, event ? *event : NULL);
    if (flood_count(&queue->stream.flood))
        flood_end_lap(&queue->stream, queue_is_unsafe_to_mark(queue));
}

/* Starts the record of a queue that the driver made, which may be NULL. Returns the handle. */
cl_command_queue queue_adopt(cl_command_queue handle, const cl_queue_properties *properties);

#endif
