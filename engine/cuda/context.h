/* A CUDA context. Each has a record of its driver, as each chooses how its waits wait. */
#ifndef HYWAIT_ENGINE_CUDA_CONTEXT_H
#define HYWAIT_ENGINE_CUDA_CONTEXT_H

#include "engine/core/driver.h"
#include "engine/cuda/loader.h"

enum hywait__cu_life {
    HYWAIT__CU_ALIVE,
    HYWAIT__CU_IN_DOUBT, /* The program is in a call that may destroy it. */
    HYWAIT__CU_DESTROYED
};

/* Never freed. */
struct hywait__cu_context {
    struct hywait__driver driver;
    CUcontext handle;
    atomic_bool destroyed;
    atomic_uint doubts, visitors;
};

/* Sets up a zeroed record, as that of a context whose waits spin. */
void hywait__cu_context_init(struct hywait__cu_context *context, CUcontext handle);

/* Reads whether it has chosen blocking sync. It must be current. */
void hywait__cu_context_read_flags(struct hywait__cu_context *context);

/*
 * These go around each brief call that hywait adds, so that none meets a destroyed context. Only a
 * visit that finds it alive is left.
 */
enum hywait__cu_life hywait__cu_visit(struct hywait__cu_context *context);
void hywait__cu_leave(struct hywait__cu_context *context);

/* These go around a call that may destroy it. */
void hywait__cu_context_doubt(struct hywait__cu_context *context);
void hywait__cu_context_settle(struct hywait__cu_context *context, bool destroyed);

/* Returns once the visits that have begun are over, so that all others see what was set before. */
void hywait__cu_context_outwait_visits(struct hywait__cu_context *context);

/* In any other mode, a query would spoil another thread's graph capture. */
static inline CUstreamCaptureMode hywait__cu_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    hywait__cu.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static inline void hywait__cu_restore(CUstreamCaptureMode *mode)
{
    hywait__cu.cuThreadExchangeStreamCaptureMode(mode);
}

#define HYWAIT__CU_RELAXED                                                                  \
    __attribute__((cleanup(hywait__cu_restore), unused)) CUstreamCaptureMode program_mode = \
        hywait__cu_relax()

#endif
