/* The drop-in's record of one OpenCL queue or CUDA stream. Each API's own record begins with it. */
#ifndef HYWAIT_TOOLS_DROPIN_STREAM_H
#define HYWAIT_TOOLS_DROPIN_STREAM_H

#include "tools/dropin/flood.h"
#include "tools/dropin/gate.h"

/* It lives as long as its queue, so hold that through any call in which the program may drop it. */
struct stream {
    struct hywait__extension extension;
    hywait_queue *queue;
    struct gate gate;
    atomic_bool pending;               /* Something was enqueued since the stream was last empty. */
    const char *_Atomic kernel_policy; /* Chosen by a kernel launched since the last wait. */
    bool outranks_files;               /* An option or a variable chose its policy. */
    bool is_unwatched_cpu; /* On a CPU, with no report or rule that needs its commands. */
    bool has_own_waits_watched;
    struct account *account; /* NULL with no report. */
    struct flood flood;
};

/* Reads the settings, once in a process, whichever API comes first. */
void drop_in_start(void);

/*
 * Attaches a stream under the user's rules, or else the program's own choice of policy, and gives a
 * zeroed record of that size. On failure it warns and gives NULL: the stream is left to the driver.
 */
struct stream *stream_open(const struct hywait__stream *description, size_t size,
                           const char *device, const char *program_policy);

void stream_destroy(struct hywait__extension *extension);

/* NULL if the queue is NULL, or is not the drop-in's. */
static inline struct stream *stream_of(hywait_queue *queue)
{
    return queue ? (struct stream *)hywait__queue_extension(queue, stream_destroy) : NULL;
}

/* Before a call that must take its place behind those that other threads began earlier. */
static inline void stream_enter(struct stream *stream)
{
    gate_pass(&stream->gate);
    flood_enter(&stream->flood);
}

/* Tells the engine of a command that the driver accepted, with its kernel's policy or NULL. */
void stream_note(struct stream *stream, const struct hywait__work *work, const char *policy,
                 void *event);

/* After one of the program's blocking calls, with what account_begin_wait gave. NULL is allowed. */
void stream_end_wait(struct stream *stream, int64_t started_ns);

/* The request for a wait that covers the whole stream, or under a kernel's policy, which may be
 * NULL. */
void request_for_stream(struct stream *stream, struct hywait__request *request);
void request_for_policy(const char *policy, struct hywait__request *request);

const char *policy_of_event(const void *event); /* Its kernel's, or NULL. */

/* Nothing on a CPU is taken over, so unless someone is looking its commands need no following. */
static inline bool stream_is_only_counted(struct stream *stream)
{
    if (!stream->is_unwatched_cpu)
        return false;
    hywait__check_orders(stream->queue);
    return hywait__queue_leaves_alone(stream->queue, stream->queue->driver) &&
           !hywait__is_tracing();
}

/* Whether the program's calls go straight to the driver, and are only measured. */
static inline bool stream_is_left_alone(const struct stream *stream)
{
    return !stream->kernel_policy &&
           hywait__queue_leaves_alone(stream->queue, stream->queue->driver);
}

#endif
