/*
 * CUDA as a source of completions. Its codes are minus a CUresult. Its events are the program's
 * CUevents, markers of its own, and streams that are queried as a whole.
 */
#ifndef HYWAIT_ENGINE_CUDA_SOURCE_H
#define HYWAIT_ENGINE_CUDA_SOURCE_H

#include "engine/core/target.h"
#include "engine/cuda/context.h"

extern const struct hywait__source hywait__cuda;

/* The core's handle for a stream. A CUstream will not do, as the default ones have no address. */
struct hywait__cu_stream {
    CUstream handle; /* Never NULL, whose meaning depends on the call. */
    struct hywait__cu_context *context;
    uint32_t thread; /* Whose it is, for a per-thread default stream. */
    atomic_uint references;
    /* The drop-in's. A wait may outlast its stream, or the time when a marker is harmless there. */
    atomic_bool destroyed;
    bool (*admits_marker)(const void *owner);
    const void *owner;
    struct hywait__lock lock;
    struct hywait__cu_marker *spare_markers;
};

/* Tells apart the streams of a process. The context matters only for a default stream. */
static inline const void *hywait__cu_key(CUstream handle, CUcontext context)
{
    if (handle != CU_STREAM_PER_THREAD)
        return handle == CU_STREAM_LEGACY ? (const void *)context : handle;
    uintptr_t odd = (uintptr_t)hywait__mix((uintptr_t)context, hywait__thread_number()) | 1;
    return (const void *)odd; // NOLINT(performance-no-int-to-ptr)
}

/* Gives what the core needs to attach a stream, with one reference; or false without memory. */
bool hywait__cu_describe_stream(CUstream handle, struct hywait__cu_context *context,
                                struct hywait__stream *description);

/* An event that has ended whenever the stream is empty. Unlike a marker it is never a barrier. */
void *hywait__cu_whole_stream(struct hywait__cu_stream *stream);

/* For a program's event that is on no attached stream. */
int hywait__cu_unattached_target(CUevent event, struct hywait__target *target);

/* 0, or the code for a stream that is being captured, which must not be queried or marked. */
int32_t hywait__cu_check_capture(CUstream handle);

#endif
