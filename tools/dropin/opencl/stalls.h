/*
 * Learns whether a call waits for the queue where OpenCL leaves that to the driver. A blocking
 * write may return as soon as its data is copied; a transfer that was asked not to block may still
 * spin until it is done, as for pageable memory. Sleeping in front is right only for a call that
 * stalls, so such calls go straight through, timed, until one like it has; and again now and then.
 */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_STALLS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_STALLS_H

#include <stdatomic.h>

#include "engine/internal.h"
#include "tools/dropin/opencl/transfer.h"

#define STALL_SLOTS 32
#define STALL_NS (200 * HYWAIT__US) /* A quicker call has not waited. */

/* All zero knows nothing. Threads that race here only make a call be probed sooner or later. */
struct stalls {
    struct stall {
        _Atomic uint64_t key; /* Of a call that was slow. */
        atomic_int proofs;    /* In a row. */
        atomic_int trusted_calls;
    } slots[STALL_SLOTS];
    atomic_int first_writes;
};

static inline uint64_t stall_size_class(uint64_t size)
{
    return (uint64_t)__builtin_clzll(size | 1);
}

/* A key stands for calls that are alike. Each true answer uses up some trust. */
bool stall_is_expected(struct stalls *stalls, uint64_t key);
bool stall_is_suspected(const struct stalls *stalls, uint64_t key);

/* After a slow call. It is proven to have waited if the work was complete at its return. */
void stall_learn(struct stalls *stalls, uint64_t key, bool proven, int proofs_needed);
void stall_forget(struct stalls *stalls, uint64_t key);

uint64_t stall_key(const struct transfer *transfer);

/* Makes the program's own call, with work pending, and learns from it. */
cl_int stall_probe(struct stalls *stalls, struct transfer *transfer);

#endif
