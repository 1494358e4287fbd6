/*
 * Runs a CUDA kernel a hundred times, waiting for each through hywait, and prints what that cost.
 *
 *     cc steps.c -o steps $(pkg-config --cflags --libs hywait-cuda) -l:libcuda.so.1 && ./steps
 */
#include "busy.h"

#include <hywait/cuda.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS 100
#define STEP_NS 2000000
#define TIMEOUT_NS 10000000000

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
    CUfunction kernel = load_busy_kernel();
    CUstream stream;
    CUevent event;
    CUdeviceptr out;
    unsigned length_ns = STEP_NS;
    check_cuda(cuMemAlloc_v2(&out, sizeof length_ns));
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check_cuda(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    run(stream, event, kernel, (void *[]){&out, &length_ns});
    check_cuda(cuDevicePrimaryCtxRelease_v2(0));
    return EXIT_SUCCESS;
}
