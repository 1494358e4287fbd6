/*
 * The part of CUDA's driver API that hywait calls and simulates, so that it builds without the
 * toolkit. Every call has its exported name. The facts are kept in lists, so that the driver, its
 * users and the check against the toolkit's headers all read the same ones.
 */
#ifndef HYWAIT_ENGINE_CUDA_CUDA_API_H
#define HYWAIT_ENGINE_CUDA_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define CUDA_RESULTS(X) \
    X(CUDA_SUCCESS, 0) \
    X(CUDA_ERROR_INVALID_VALUE, 1) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_INVALID_DEVICE, 101) \
    X(CUDA_ERROR_INVALID_CONTEXT, 201) \
    X(CUDA_ERROR_INVALID_HANDLE, 400) \
    X(CUDA_ERROR_ILLEGAL_STATE, 401) \
    X(CUDA_ERROR_NOT_FOUND, 500) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712) \
    X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713) \
    X(CUDA_ERROR_LAUNCH_FAILED, 719) \
    X(CUDA_ERROR_NOT_PERMITTED, 800) \
    X(CUDA_ERROR_NOT_SUPPORTED, 801) \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900) \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901) \
    X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902) \
    X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903) \
    X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904) \
    X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905) \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906) \
    X(CUDA_ERROR_CAPTURED_EVENT, 907) \
    X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)

#define CUDA_CONSTANTS(X) \
    X(CU_CTX_SCHED_AUTO, 0) \
    X(CU_CTX_SCHED_SPIN, 1) \
    X(CU_CTX_SCHED_YIELD, 2) \
    X(CU_CTX_SCHED_BLOCKING_SYNC, 4) \
    X(CU_CTX_SCHED_MASK, 7) \
    X(CU_CTX_FLAGS_MASK, 0xff) \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
    X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) \
    X(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 19) \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 31) \
    X(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_STREAM_DEFAULT, 0) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_STREAM_WAIT_VALUE_GEQ, 0) \
    X(CU_STREAM_WAIT_VALUE_EQ, 1) \
    X(CU_STREAM_WAIT_VALUE_AND, 2) \
    X(CU_STREAM_WAIT_VALUE_NOR, 3) \
    X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0) \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
    X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2) \
    X(CU_EVENT_DEFAULT, 0) \
    X(CU_EVENT_BLOCKING_SYNC, 1) \
    X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_EVENT_INTERPROCESS, 4) \
    X(CU_EVENT_RECORD_EXTERNAL, 1) \
    X(CU_EVENT_WAIT_EXTERNAL, 1) \
    X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1) \
    X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2) \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_ARRAY, 3) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
    X(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17) \
    X(CU_GET_PROC_ADDRESS_DEFAULT, 0) \
    X(CU_GET_PROC_ADDRESS_LEGACY_STREAM, 1) \
    X(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, 2) \
    X(CU_GET_PROC_ADDRESS_SUCCESS, 0) \
    X(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, 1) \
    X(CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, 2)

/* X(name, what it is or, for an enumeration, is passed as) */
#define CUDA_TYPES(X) \
    X(CUdevice, int) \
    X(CUdeviceptr, unsigned long long) \
    X(CUcontext, struct CUctx_st *) \
    X(CUgreenCtx, struct CUgreenCtx_st *) \
    X(CUstream, struct CUstream_st *) \
    X(CUevent, struct CUevent_st *) \
    X(CUmodule, struct CUmod_st *) \
    X(CUfunction, struct CUfunc_st *) \
    X(CUgraph, struct CUgraph_st *) \
    X(CUgraphExec, struct CUgraphExec_st *) \
    X(CUhostFn, __typeof__(void (*)(void *))) \
    X(CUexecAffinityParam, struct CUexecAffinityParam_st) \
    X(CUctxCreateParams, struct CUctxCreateParams_st) \
    X(CUlaunchAttribute, struct CUlaunchAttribute_st) \
    X(CUDA_MEMCPY2D, struct CUDA_MEMCPY2D_st) \
    X(CUDA_MEMCPY3D, struct CUDA_MEMCPY3D_st) \
    X(CUdevice_attribute, unsigned) \
    X(CUpointer_attribute, unsigned) \
    X(CUstreamCaptureMode, unsigned) \
    X(CUstreamCaptureStatus, unsigned) \
    X(CUdriverProcAddressQueryResult, unsigned)

#define CUDA_LAUNCH_CONFIG_MEMBERS(X) \
    X(gridDimX, unsigned) X(gridDimY, unsigned) X(gridDimZ, unsigned) \
    X(blockDimX, unsigned) X(blockDimY, unsigned) X(blockDimZ, unsigned) \
    X(sharedMemBytes, unsigned) X(hStream, CUstream) \
    X(attrs, CUlaunchAttribute *) X(numAttrs, unsigned)

/*
 * X(name, suffix, version, parameters...). The export is the name and the suffix. cuGetProcAddress
 * gives it for the name from that version of CUDA on. The versions of a name are in ascending order.
 */
#define CUDA_PLAIN_CALLS(X) \
    X(cuInit, , 2000, unsigned flags) \
    X(cuDriverGetVersion, , 2020, int *version) \
    X(cuGetErrorName, , 6000, CUresult error, const char **name) \
    X(cuGetErrorString, , 6000, CUresult error, const char **text) \
    X(cuGetProcAddress, , 11030, const char *name, void **address, int version, uint64_t flags) \
    X(cuGetProcAddress, _v2, 12000, const char *name, void **address, int version, \
      uint64_t flags, CUdriverProcAddressQueryResult *status) \
    X(cuDeviceGetCount, , 2000, int *count) \
    X(cuDeviceGet, , 2000, CUdevice *device, int ordinal) \
    X(cuDeviceGetName, , 2000, char *name, int size, CUdevice device) \
    X(cuDeviceGetAttribute, , 2000, int *value, CUdevice_attribute attribute, CUdevice device) \
    X(cuDevicePrimaryCtxRetain, , 7000, CUcontext *context, CUdevice device) \
    X(cuDevicePrimaryCtxRelease, , 7000, CUdevice device) \
    X(cuDevicePrimaryCtxRelease, _v2, 11000, CUdevice device) \
    X(cuDevicePrimaryCtxReset, , 7000, CUdevice device) \
    X(cuDevicePrimaryCtxReset, _v2, 11000, CUdevice device) \
    X(cuDevicePrimaryCtxSetFlags, , 7000, CUdevice device, unsigned flags) \
    X(cuDevicePrimaryCtxSetFlags, _v2, 11000, CUdevice device, unsigned flags) \
    X(cuDevicePrimaryCtxGetState, , 7000, CUdevice device, unsigned *flags, int *active) \
    X(cuCtxCreate, _v2, 3020, CUcontext *context, unsigned flags, CUdevice device) \
    X(cuCtxCreate, _v3, 11040, CUcontext *context, CUexecAffinityParam *affinities, int count, \
      unsigned flags, CUdevice device) \
    X(cuCtxCreate, _v4, 12050, CUcontext *context, CUctxCreateParams *parameters, unsigned flags, \
      CUdevice device) \
    X(cuCtxDestroy, _v2, 4000, CUcontext context) \
    X(cuCtxFromGreenCtx, , 12040, CUcontext *context, CUgreenCtx green) \
    X(cuCtxGetCurrent, , 4000, CUcontext *context) \
    X(cuCtxSetCurrent, , 4000, CUcontext context) \
    X(cuCtxPushCurrent, _v2, 4000, CUcontext context) \
    X(cuCtxPopCurrent, _v2, 4000, CUcontext *context) \
    X(cuCtxGetFlags, , 7000, unsigned *flags) \
    X(cuCtxGetDevice, , 2000, CUdevice *device) \
    X(cuCtxGetDevice, _v2, 13000, CUdevice *device, CUcontext context) \
    X(cuCtxGetId, , 12000, CUcontext context, unsigned long long *id) \
    X(cuCtxSynchronize, , 2000, void) \
    X(cuCtxSynchronize, _v2, 13000, CUcontext context) \
    X(cuStreamCreate, , 2000, CUstream *stream, unsigned flags) \
    X(cuStreamCreateWithPriority, , 5050, CUstream *stream, unsigned flags, int priority) \
    X(cuStreamDestroy, _v2, 4000, CUstream stream) \
    X(cuEventCreate, , 2000, CUevent *event, unsigned flags) \
    X(cuEventDestroy, _v2, 4000, CUevent event) \
    X(cuEventQuery, , 2000, CUevent event) \
    X(cuEventSynchronize, , 2000, CUevent event) \
    X(cuEventElapsedTime, , 2000, float *milliseconds, CUevent start, CUevent end) \
    X(cuEventElapsedTime, _v2, 12080, float *milliseconds, CUevent start, CUevent end) \
    X(cuModuleLoadData, , 2000, CUmodule *module, const void *image) \
    X(cuModuleUnload, , 2000, CUmodule module) \
    X(cuModuleGetFunction, , 2000, CUfunction *function, CUmodule module, const char *name) \
    X(cuFuncGetName, , 12030, const char **name, CUfunction function) \
    X(cuFuncGetParamInfo, , 12040, CUfunction function, size_t index, size_t *offset, size_t *size) \
    X(cuMemAlloc, _v2, 3020, CUdeviceptr *address, size_t size) \
    X(cuMemFree, _v2, 3020, CUdeviceptr address) \
    X(cuMemAllocHost, _v2, 3020, void **pointer, size_t size) \
    X(cuMemHostAlloc, , 2020, void **pointer, size_t size, unsigned flags) \
    X(cuMemFreeHost, , 2000, void *pointer) \
    X(cuMemHostRegister, _v2, 6050, void *pointer, size_t size, unsigned flags) \
    X(cuMemHostUnregister, , 4000, void *pointer) \
    X(cuMemHostGetDevicePointer, _v2, 3020, CUdeviceptr *address, void *pointer, unsigned flags) \
    X(cuPointerGetAttribute, , 4000, void *value, CUpointer_attribute attribute, \
      CUdeviceptr address) \
    X(cuPointerGetAttributes, , 7000, unsigned count, CUpointer_attribute *attributes, \
      void **values, CUdeviceptr address) \
    X(cuThreadExchangeStreamCaptureMode, , 10010, CUstreamCaptureMode *mode) \
    X(cuGraphInstantiateWithFlags, , 11040, CUgraphExec *exec, CUgraph graph, \
      unsigned long long flags) \
    X(cuGraphDestroy, , 10000, CUgraph graph) \
    X(cuGraphExecDestroy, , 10000, CUgraphExec exec)

/* Each has a twin, with _ptsz appended, for which the null stream is the thread's own. */
#define CUDA_PTSZ_CALLS(X) \
    X(cuStreamQuery, , 2000, CUstream stream) \
    X(cuStreamSynchronize, , 2000, CUstream stream) \
    X(cuStreamWaitEvent, , 3020, CUstream stream, CUevent event, unsigned flags) \
    X(cuStreamWaitValue32, _v2, 11070, CUstream stream, CUdeviceptr address, uint32_t value, \
      unsigned flags) \
    X(cuStreamGetCtx, , 9020, CUstream stream, CUcontext *context) \
    X(cuStreamGetCtx, _v2, 12050, CUstream stream, CUcontext *context, CUgreenCtx *green) \
    X(cuStreamGetFlags, , 5050, CUstream stream, unsigned *flags) \
    X(cuStreamGetPriority, , 5050, CUstream stream, int *priority) \
    X(cuStreamGetId, , 12000, CUstream stream, unsigned long long *id) \
    X(cuStreamBeginCapture, _v2, 10010, CUstream stream, CUstreamCaptureMode mode) \
    X(cuStreamEndCapture, , 10000, CUstream stream, CUgraph *graph) \
    X(cuStreamIsCapturing, , 10000, CUstream stream, CUstreamCaptureStatus *status) \
    X(cuEventRecord, , 2000, CUevent event, CUstream stream) \
    X(cuEventRecordWithFlags, , 11010, CUevent event, CUstream stream, unsigned flags) \
    X(cuLaunchKernel, , 4000, CUfunction function, unsigned grid_x, unsigned grid_y, \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, \
      unsigned shared_bytes, CUstream stream, void **arguments, void **extra) \
    X(cuLaunchKernelEx, , 11060, const CUlaunchConfig *config, CUfunction function, \
      void **arguments, void **extra) \
    X(cuLaunchHostFunc, , 10000, CUstream stream, CUhostFn function, void *data) \
    X(cuGraphLaunch, , 10000, CUgraphExec exec, CUstream stream) \
    X(cuMemcpyAsync, , 4000, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) \
    X(cuMemcpyDtoHAsync, _v2, 3020, void *to, CUdeviceptr from, size_t size, CUstream stream) \
    X(cuMemcpyHtoDAsync, _v2, 3020, CUdeviceptr to, const void *from, size_t size, CUstream stream) \
    X(cuMemcpyDtoDAsync, _v2, 3020, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) \
    X(cuMemcpy2DAsync, _v2, 3020, const CUDA_MEMCPY2D *shape, CUstream stream) \
    X(cuMemcpy3DAsync, _v2, 3020, const CUDA_MEMCPY3D *shape, CUstream stream) \
    X(cuMemsetD8Async, , 3020, CUdeviceptr to, unsigned char value, size_t count, CUstream stream) \
    X(cuMemsetD32Async, , 3020, CUdeviceptr to, unsigned value, size_t count, CUstream stream)

/* These use the legacy stream. Each has a twin, with _ptds appended, that uses the thread's own. */
#define CUDA_PTDS_CALLS(X) \
    X(cuMemcpy, , 4000, CUdeviceptr to, CUdeviceptr from, size_t size) \
    X(cuMemcpyDtoH, _v2, 3020, void *to, CUdeviceptr from, size_t size) \
    X(cuMemcpyHtoD, _v2, 3020, CUdeviceptr to, const void *from, size_t size) \
    X(cuMemcpyDtoD, _v2, 3020, CUdeviceptr to, CUdeviceptr from, size_t size) \
    X(cuMemcpy2D, _v2, 3020, const CUDA_MEMCPY2D *shape) \
    X(cuMemcpy3D, _v2, 3020, const CUDA_MEMCPY3D *shape) \
    X(cuMemsetD8, _v2, 3020, CUdeviceptr to, unsigned char value, size_t count) \
    X(cuMemsetD32, _v2, 3020, CUdeviceptr to, unsigned value, size_t count)
/* clang-format on */

#define CUDA_CALLS(X) CUDA_PLAIN_CALLS(X) CUDA_PTSZ_CALLS(X) CUDA_PTDS_CALLS(X)

/* After the toolkit's cuda.h, this header gives only the lists. */
#ifndef CUDA_VERSION

#define CUDA_ENUMERATOR(name, value) name = (value),
#define CUDA_TYPEDEF(name, type) typedef type name;
#define CUDA_MEMBER(name, type) type name;
#define CUDA_EXPORT __attribute__((visibility("default"))) CUresult
#define CUDA_PROTOTYPE(name, suffix, version, ...) CUDA_EXPORT name##suffix(__VA_ARGS__);
#define CUDA_PTSZ_PROTOTYPE(name, suffix, version, ...) \
    CUDA_EXPORT name##suffix##_ptsz(__VA_ARGS__);
#define CUDA_PTDS_PROTOTYPE(name, suffix, version, ...) \
    CUDA_EXPORT name##suffix##_ptds(__VA_ARGS__);

typedef enum {
    CUDA_RESULTS(CUDA_ENUMERATOR)
} CUresult;

enum {
    CUDA_CONSTANTS(CUDA_ENUMERATOR)
};

CUDA_TYPES(CUDA_TYPEDEF)

typedef struct CUlaunchConfig_st {
    CUDA_LAUNCH_CONFIG_MEMBERS(CUDA_MEMBER)
} CUlaunchConfig;

#define CU_STREAM_LEGACY ((CUstream)0x1)
#define CU_STREAM_PER_THREAD ((CUstream)0x2)

CUDA_CALLS(CUDA_PROTOTYPE)
CUDA_PTSZ_CALLS(CUDA_PTSZ_PROTOTYPE)
CUDA_PTDS_CALLS(CUDA_PTDS_PROTOTYPE)

#endif
#endif
