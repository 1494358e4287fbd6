/*
 * Runs a CUDA kernel a hundred times, waiting for each through hywait, and prints what that cost.
 *
 *     cc steps.c -o steps $(pkg-config --cflags --libs hywait-cuda) -l:libcuda.so.1 && ./steps
 */
#include <hywait/cuda.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS 100
#define STEP_NS 2000000
#define TIMEOUT_NS 10000000000

/* These stand in for <cuda.h>, so that the example needs no toolkit. */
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
int cuStreamCreate(CUstream *stream, unsigned flags);
int cuEventCreate(CUevent *event, unsigned flags);
int cuEventRecord(CUevent event, CUstream stream);
int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void **arguments, void **extra);

/* It takes as many nanoseconds as it is told. The simulated GPU knows a kernel of this name. */
static const char ptx[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
                          ".visible .entry busy(.param .u64 out, .param .u32 length) {\n"
                          "  .reg .pred early; .reg .u32 ns; .reg .u64 span, end, now;\n"
                          "  ld.param.u32 ns, [length]; cvt.u64.u32 span, ns;\n"
                          "  mov.u64 now, %globaltimer; add.u64 end, now, span;\n"
                          "again:\n"
                          "  mov.u64 now, %globaltimer; setp.lt.u64 early, now, end;\n"
                          "  @early bra again;\n"
                          "  ret;\n"
                          "}\n";

static void check_cuda(int result)
{
    if (result != 0)
        errx(EXIT_FAILURE, "CUDA gave error %d", result);
}

static void check(int error)
{
    if (error != 0)
        errx(EXIT_FAILURE, "%s", hywait_last_error());
}

static void run(CUstream stream, CUevent event, CUfunction kernel, void **arguments)
{
    hywait_queue *queue;
    check(hywait_cuda_attach(stream, "balanced", &queue));

    for (int i = 0; i < STEPS; i++) {
        int32_t status;
        check_cuda(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
        check_cuda(cuEventRecord(event, stream));
        check(hywait_cuda_name_work(queue, event, "step", 0));
        check(hywait_cuda_wait(event, hywait_after(TIMEOUT_NS), NULL, &status));
        check_cuda(-status);
    }

    struct hywait_stats stats = {.size = sizeof stats};
    check(hywait_queue_stats(queue, &stats));
    printf("%" PRIu64 " waits: %.1f ms asleep, %.1f ms spinning\n", stats.waits,
           (double)stats.slept_ns / 1e6, (double)stats.spun_ns / 1e6);
    hywait_detach(queue);
}

int main(void)
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    CUevent event;
    CUdeviceptr out;
    unsigned length_ns = STEP_NS;
    check_cuda(cuInit(0));
    check_cuda(cuDevicePrimaryCtxRetain(&context, 0));
    check_cuda(cuCtxSetCurrent(context));
    check_cuda(cuModuleLoadData(&module, ptx));
    check_cuda(cuModuleGetFunction(&kernel, module, "busy"));
    check_cuda(cuMemAlloc_v2(&out, sizeof length_ns));
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check_cuda(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    run(stream, event, kernel, (void *[]){&out, &length_ns});
    check_cuda(cuDevicePrimaryCtxRelease_v2(0));
    return EXIT_SUCCESS;
}
