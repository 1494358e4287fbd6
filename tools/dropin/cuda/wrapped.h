/* The driver's calls that the drop-in wraps. Every other call goes straight to the driver. */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_WRAPPED_H
#define HYWAIT_TOOLS_DROPIN_CUDA_WRAPPED_H

#include <stdint.h>

/*
 * Each of them takes at most eleven arguments, all integers or pointers, and 64-bit Linux passes
 * every such argument in a word of its own. So one signature forwards them all, unchanged. The high
 * half of a narrower argument is undefined, as is an argument that the call does not have.
 */
#define MOST_WORDS 11
#define WORD_PARAMETERS                                                                        \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k
#define WORD_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef int (*word_function)(WORD_PARAMETERS);

/* The layer's entry point. It gives the named call's wrapper, or NULL if there is none to use. */
#define WRAP_FUNCTION "hywait_cuda_wrap"
typedef word_function wrap_function(void *driver, const char *name);

#define NONE (-1)

/* clang-format off */
#define PLAIN(X, name, handler) X(name, handler, NONE, NONE, false)
/* In the twin, a null stream or none means the thread's own. The numbers count arguments from 0. */
#define PTSZ(X, name, handler, stream, size) \
    X(name, handler, stream, size, false) X(name##_ptsz, handler, stream, size, true)
#define PTDS(X, name, handler, size) \
    X(name, handler, NONE, size, false) X(name##_ptds, handler, NONE, size, true)

#define WRAPPED_CALLS(X) EXPORTED_CALLS(X) UNEXPORTED_CALLS(X)
#define EXPORTED_CALLS(X) KERNEL_LAUNCHES(X) OTHER_CALLS(X)

/*
 * Only cuGetProcAddress gives these wrappers. Programs look for such a name to learn whether the
 * driver has it, and must not find ours when it does not.
 */
#define UNEXPORTED_CALLS(X) \
    PLAIN(X, cuCtxSynchronize_v2, synchronize_context)

#define KERNEL_LAUNCHES(X) \
    PTSZ(X, cuLaunchKernel, launch_kernel, 8, NONE) \
    PTSZ(X, cuLaunchCooperativeKernel, launch_kernel, 8, NONE) \
    PTSZ(X, cuLaunchKernelEx, launch_configured, NONE, NONE)

#define OTHER_CALLS(X) \
    PLAIN(X, cuGetProcAddress, get_proc_address) \
    PLAIN(X, cuGetProcAddress_v2, get_proc_address) \
    \
    PTSZ(X, cuStreamSynchronize, synchronize_stream, 0, NONE) \
    PLAIN(X, cuCtxSynchronize, synchronize_current_context) \
    PLAIN(X, cuEventSynchronize, synchronize_event) \
    PTSZ(X, cuStreamQuery, query_stream, 0, NONE) \
    PLAIN(X, cuEventQuery, query_event) \
    PLAIN(X, cuMemFree_v2, free_memory) \
    PLAIN(X, cuMemFreeHost, free_memory) \
    PLAIN(X, cuMemHostUnregister, free_memory) \
    \
    PTDS(X, cuMemcpy, copy_unified, 2) \
    PTDS(X, cuMemcpyDtoH_v2, copy_to_host, 2) \
    PTDS(X, cuMemcpyHtoD_v2, copy_to_device, 2) \
    PTDS(X, cuMemcpyAtoH_v2, copy_from_array, 3) \
    PTDS(X, cuMemcpyHtoA_v2, copy_to_array, 3) \
    PTDS(X, cuMemcpy2D_v2, copy_2d, NONE) \
    PTDS(X, cuMemcpy2DUnaligned_v2, copy_2d, NONE) \
    PTDS(X, cuMemcpy3D_v2, copy_3d, NONE) \
    PTSZ(X, cuMemcpyAsync, copy_unified, 3, 2) \
    PTSZ(X, cuMemcpyDtoHAsync_v2, copy_to_host, 3, 2) \
    PTSZ(X, cuMemcpyHtoDAsync_v2, copy_to_device, 3, 2) \
    PTSZ(X, cuMemcpyAtoHAsync_v2, copy_from_array, 4, 3) \
    PTSZ(X, cuMemcpyHtoAAsync_v2, copy_to_array, 4, 3) \
    PTSZ(X, cuMemcpy2DAsync_v2, copy_2d, 1, NONE) \
    PTSZ(X, cuMemcpy3DAsync_v2, copy_3d, 1, NONE) \
    \
    PTSZ(X, cuGraphLaunch, launch_graph, 1, NONE) \
    PLAIN(X, cuModuleUnload, unload_kernels) \
    PLAIN(X, cuLibraryUnload, unload_kernels) \
    \
    PTDS(X, cuMemcpyDtoD_v2, enqueue_command, 2) \
    PTDS(X, cuMemcpyPeer, enqueue_command, 4) \
    PTDS(X, cuMemsetD8_v2, enqueue_command, 2) \
    PTDS(X, cuMemsetD16_v2, enqueue_command, 2) \
    PTDS(X, cuMemsetD32_v2, enqueue_command, 2) \
    PTSZ(X, cuMemcpyDtoDAsync_v2, enqueue_command, 3, 2) \
    PTSZ(X, cuMemcpyPeerAsync, enqueue_command, 5, 4) \
    PTSZ(X, cuMemsetD8Async, enqueue_command, 3, 2) \
    PTSZ(X, cuMemsetD16Async, enqueue_command, 3, 2) \
    PTSZ(X, cuMemsetD32Async, enqueue_command, 3, 2) \
    PTSZ(X, cuLaunchHostFunc, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamAddCallback, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamWaitEvent, enqueue_command, 0, NONE) \
    PTSZ(X, cuStreamWaitValue32, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamWaitValue64, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamWaitValue32_v2, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamWaitValue64_v2, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuStreamBatchMemOp_v2, enqueue_host_wait, 0, NONE) \
    PTSZ(X, cuWaitExternalSemaphoresAsync, enqueue_host_wait, 3, NONE) \
    \
    PLAIN(X, cuEventCreate, create_event) \
    PLAIN(X, cuEventDestroy_v2, destroy_event) \
    PTSZ(X, cuEventRecord, record_event, 1, NONE) \
    PTSZ(X, cuEventRecordWithFlags, record_event, 1, NONE) \
    \
    PTSZ(X, cuStreamBeginCapture, begin_capture, 0, NONE) \
    PTSZ(X, cuStreamBeginCapture_v2, begin_capture, 0, NONE) \
    PTSZ(X, cuStreamBeginCaptureToGraph, begin_capture, 0, NONE) \
    PTSZ(X, cuStreamEndCapture, end_capture, 0, NONE) \
    X(cuStreamDestroy_v2, destroy_stream, 0, NONE, false) \
    PLAIN(X, cuCtxDestroy_v2, destroy_context) \
    PLAIN(X, cuGreenCtxDestroy, destroy_green_context) \
    PLAIN(X, cuDevicePrimaryCtxRelease, release_primary_context) \
    PLAIN(X, cuDevicePrimaryCtxRelease_v2, release_primary_context) \
    PLAIN(X, cuDevicePrimaryCtxReset, reset_primary_context) \
    PLAIN(X, cuDevicePrimaryCtxReset_v2, reset_primary_context)
/* clang-format on */

#endif
