/* What the CUDA examples share: the driver's calls, and a kernel. None of it is hywait's. */
#ifndef EXAMPLES_CUDA_BUSY_H
#define EXAMPLES_CUDA_BUSY_H

#include <err.h>
#include <stdlib.h>

/* These stand in for <cuda.h>, so that the examples need no toolkit. */
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef unsigned long long CUdeviceptr;
enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_DISABLE_TIMING = 2
};
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(CUcontext *context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(CUcontext context);
int cuModuleLoadData(CUmodule *module, const void *image);
int cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
int cuMemAlloc_v2(CUdeviceptr *address, size_t size);
int cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size);
int cuStreamCreate(CUstream *stream, unsigned flags);
int cuEventCreate(CUevent *event, unsigned flags);
int cuEventRecord(CUevent event, CUstream stream);
int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void **arguments, void **extra);

/* It takes `length` nanoseconds, and stores that. The simulated GPU knows a kernel of this name. */
static const char ptx[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
                          ".visible .entry busy(.param .u64 out, .param .u32 length) {\n"
                          "  .reg .pred early; .reg .u32 ns; .reg .u64 span, end, now, to;\n"
                          "  ld.param.u32 ns, [length]; cvt.u64.u32 span, ns;\n"
                          "  mov.u64 now, %globaltimer; add.u64 end, now, span;\n"
                          "again:\n"
                          "  mov.u64 now, %globaltimer; setp.lt.u64 early, now, end;\n"
                          "  @early bra again;\n"
                          "  ld.param.u64 to, [out]; cvta.to.global.u64 to, to;\n"
                          "  st.global.u32 [to], ns;\n"
                          "  ret;\n"
                          "}\n";

static inline void check_cuda(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "CUDA gave error %d", result);
}

/* Also makes the first device's primary context current. */
static inline CUfunction load_busy_kernel(void)
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    check_cuda(cuInit(0));
    check_cuda(cuDevicePrimaryCtxRetain(&context, 0));
    check_cuda(cuCtxSetCurrent(context));
    check_cuda(cuModuleLoadData(&module, ptx));
    check_cuda(cuModuleGetFunction(&kernel, module, "busy"));
    return kernel;
}

#endif
