/* The layer's record of each queue, from its creation to the program's last release. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_QUEUES_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_QUEUES_H

#include <sys/queue.h>

#include "engine/core/queue.h"
#include "tools/dropin/opencl/gate.h"
#include "tools/dropin/opencl/splitting.h"
#include "tools/dropin/opencl/stalls.h"

struct layer_queue {
    hywait_queue *engine;
    cl_command_queue handle;
    struct gate gate;
    atomic_bool pending;               /* Something was enqueued since the queue was last empty. */
    atomic_bool may_stall_release;     /* The same, since a release last waited for it. */
    const char *_Atomic kernel_policy; /* Chosen by a kernel launched since the last wait. */

    atomic_bool reordered;           /* It was made out-of-order or in-order after its creation. */
    atomic_uint handles;             /* The program's references. */
    atomic_uint users;               /* One for all of those, and one for each wait in progress. */
    _Atomic int64_t recent_block_ns; /* A fading maximum of its blocking transfers' times. */
    cl_context context;
    LIST_ENTRY(layer_queue) link;
    struct stalls stalls;
    struct splitting splitting; /* Belongs to the holder of the gate. */
};

/* NULL for a queue that the layer does not know. Lock-free. */
static inline struct layer_queue *queue_find(cl_command_queue handle)
{
    hywait_queue *engine = handle ? hywait__queue_peek(handle) : NULL;
    return engine ? atomic_load_explicit(&engine->layer_data, memory_order_acquire) : NULL;
}

/* The same, for a call that must take its place behind those that other threads began earlier. */
static inline struct layer_queue *queue_enter(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    if (queue)
        gate_pass(&queue->gate);
    return queue;
}

/* Keeps the queue alive through a wait, in which another thread may release it. NULL is allowed. */
struct layer_queue *queue_hold(struct layer_queue *queue);
cl_int queue_drop(struct layer_queue *queue);

/* Holds those of the context's queues that may have unfinished work, and returns how many. */
size_t queues_hold_busy(cl_context context, struct layer_queue **held, size_t room);

/* Tells the engine of a command that the driver accepted, with its kernel's policy or NULL. */
void queue_note(struct layer_queue *queue, const struct hywait__work *work, const char *policy,
                const cl_event *event);

/* The options for a wait that covers the whole queue, or these events. */
struct hywait_options options_for_queue(struct layer_queue *queue);
struct hywait_options options_for_events(cl_uint count, const cl_event *events);

/* Starts the record of a queue that the driver made, which may be NULL. Returns the handle. */
cl_command_queue queue_adopt(cl_command_queue handle, const cl_queue_properties *properties);

#endif
