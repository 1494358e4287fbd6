/* The twins for which the null stream is the calling thread's own. */
#include "tools/simgpu/cuda/driver.h"

#define TWIN(name, arguments, ...)                       \
    CUresult name##_ptsz(__VA_ARGS__)                    \
    {                                                    \
        stream = stream ? stream : CU_STREAM_PER_THREAD; \
        return name arguments;                           \
    }

TWIN(cuStreamQuery, (stream), CUstream stream)
TWIN(cuStreamSynchronize, (stream), CUstream stream)
TWIN(cuStreamWaitEvent, (stream, event, flags), CUstream stream, CUevent event, unsigned flags)
TWIN(cuStreamWaitValue32_v2, (stream, address, value, flags), CUstream stream, CUdeviceptr address,
     uint32_t value, unsigned flags)
TWIN(cuStreamGetCtx, (stream, context), CUstream stream, CUcontext *context)
TWIN(cuStreamGetCtx_v2, (stream, context, green), CUstream stream, CUcontext *context,
     CUgreenCtx *green)
TWIN(cuStreamGetFlags, (stream, flags), CUstream stream, unsigned *flags)
TWIN(cuStreamGetPriority, (stream, priority), CUstream stream, int *priority)
TWIN(cuStreamGetId, (stream, id), CUstream stream, unsigned long long *id)
TWIN(cuStreamBeginCapture_v2, (stream, mode), CUstream stream, CUstreamCaptureMode mode)
TWIN(cuStreamEndCapture, (stream, graph), CUstream stream, CUgraph *graph)
TWIN(cuStreamIsCapturing, (stream, status), CUstream stream, CUstreamCaptureStatus *status)
TWIN(cuEventRecord, (event, stream), CUevent event, CUstream stream)
TWIN(cuEventRecordWithFlags, (event, stream, flags), CUevent event, CUstream stream, unsigned flags)
TWIN(cuLaunchKernel,
     (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments,
      extra),
     CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
     unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
     void **extra)
TWIN(cuLaunchHostFunc, (stream, function, data), CUstream stream, CUhostFn function, void *data)
TWIN(cuGraphLaunch, (exec, stream), CUgraphExec exec, CUstream stream)
TWIN(cuMemcpyAsync, (to, from, size, stream), CUdeviceptr to, CUdeviceptr from, size_t size,
     CUstream stream)
TWIN(cuMemcpyDtoHAsync_v2, (to, from, size, stream), void *to, CUdeviceptr from, size_t size,
     CUstream stream)
TWIN(cuMemcpyHtoDAsync_v2, (to, from, size, stream), CUdeviceptr to, const void *from, size_t size,
     CUstream stream)
TWIN(cuMemcpyDtoDAsync_v2, (to, from, size, stream), CUdeviceptr to, CUdeviceptr from, size_t size,
     CUstream stream)
TWIN(cuMemsetD8Async, (to, value, count, stream), CUdeviceptr to, unsigned char value, size_t count,
     CUstream stream)
TWIN(cuMemsetD32Async, (to, value, count, stream), CUdeviceptr to, unsigned value, size_t count,
     CUstream stream)

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function, void **arguments,
                               void **extra)
{
    CHECK_VALUE(config);
    CUlaunchConfig own = *config;
    own.hStream = own.hStream ? own.hStream : CU_STREAM_PER_THREAD;
    return cuLaunchKernelEx(&own, function, arguments, extra);
}
TWIN(cuMemcpy2DAsync_v2, (shape, stream), const CUDA_MEMCPY2D *shape, CUstream stream)
TWIN(cuMemcpy3DAsync_v2, (shape, stream), const CUDA_MEMCPY3D *shape, CUstream stream)
