/* One call of the program's, and the handlers that wrapped.h names. */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_CALL_H
#define HYWAIT_TOOLS_DROPIN_CUDA_CALL_H

#include "engine/cuda/source.h"
#include "engine/internal.h"
#include "tools/dropin/cuda/wrapped.h"

struct wrapped {
    const char *name;
    word_function wrapper;
    int stream_at, size_at;
    bool per_thread;
    word_function real;    /* NULL if the driver is too old for it, or it needs no wrapper. */
    const char *work_name; /* Interned, and the same for a call's twin and versions. */
};

struct call {
    const struct wrapped *wrapped;
    uintptr_t words[MOST_WORDS];
};

static inline CUresult call_driver(const struct call *call)
{
    const uintptr_t *w = call->words;
    return (CUresult)call->wrapped->real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                                         w[10]);
}

static inline void *call_pointer(const struct call *call, int index)
{
    return (void *)call->words[index]; // NOLINT(performance-no-int-to-ptr)
}

static inline uint64_t call_size(const struct call *call)
{
    return call->wrapped->size_at == NONE ? 0 : call->words[call->wrapped->size_at];
}

/* Never NULL, whose meaning depends on the call. */
static inline CUstream stream_meant(CUstream named, bool per_thread)
{
    return named ? named : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

static inline CUstream call_stream(const struct call *call)
{
    int index = call->wrapped->stream_at;
    return stream_meant(index == NONE ? NULL : call_pointer(call, index),
                        call->wrapped->per_thread);
}

typedef CUresult call_handler(const struct call *call);

/* waits.c */
call_handler synchronize_stream, synchronize_current_context, synchronize_context, query_stream;
/* copies.c */
call_handler copy_unified, copy_to_host, copy_to_device, copy_from_array, copy_to_array, copy_2d,
    copy_3d, free_memory;
/* kernels.c */
call_handler launch_kernel, launch_configured, launch_graph, unload_kernels;
/* A launch takes a CUfunction or a CUkernel, and each has its own calls. Old drivers have none. */
struct kernel_calls {
    __typeof__(cuFuncGetName) *name;
    __typeof__(cuFuncGetParamInfo) *parameter;
};
struct kernel_calls kernels_look_up(void *driver); /* For a CUkernel. */
void kernels_start(struct kernel_calls looked_up);
void kernels_forget(void);
/* events.c */
call_handler create_event, destroy_event, record_event, synchronize_event, query_event;
void events_wake_sleepers(void);
/* commands.c */
call_handler enqueue_command, enqueue_host_wait, begin_capture, end_capture, destroy_stream;
/* teardown.c */
call_handler destroy_context, destroy_green_context, release_primary_context, reset_primary_context;

#endif
