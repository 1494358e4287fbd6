/*
 * A run of launches on one host-bound stream changes nothing but some counts. So most of them go
 * from the wrapper straight to the driver, and are counted together when the run ends.
 */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_FAST_PATH_H
#define HYWAIT_TOOLS_DROPIN_CUDA_FAST_PATH_H

#include "tools/dropin/cuda/streams.h"

/* One cache line. Threads that race on it only blur the counts. */
struct fast_path {
    _Alignas(64) _Atomic(CUstream) handle; /* NULL while it is closed. */
    atomic_uint left, granted, room;       /* Launches. */
    atomic_uint shut_gates; /* Of any stream or context, as these launches pass none. */
    const struct cuda_stream *_Atomic owner;
};
extern struct fast_path fast_path;

/* The handle is not NULL. */
static inline bool fast_path_takes(CUstream handle)
{
    unsigned left = LOAD(fast_path.left);
    if (handle != LOAD(fast_path.handle) || !left || fast_path.shut_gates)
        return false;
    STORE(fast_path.left, left - 1);
    return true;
}

/* Call it after a command on a host-bound stream has been batched. */
void fast_path_open(struct cuda_stream *stream, CUstream handle);

void fast_path_count_and_close(struct cuda_stream *stream_or_null);

/* Any other enqueue or wait ends the run. It is counted only if that is on the same stream. */
static inline void fast_path_close(struct cuda_stream *stream_or_null)
{
    if (fast_path.handle)
        fast_path_count_and_close(stream_or_null);
}

#endif
