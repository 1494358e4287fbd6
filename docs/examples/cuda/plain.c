/*
 * A CUDA program that knows nothing of hywait. It launches a kernel and copies its result back,
 * 200 times over, and prints how much of a core that took.
 *
 *     cc plain.c -o cuda-plain -l:libcuda.so.1 && hywait run --report -- ./cuda-plain
 */
#include "busy.h"

#include <stdio.h>
#include <time.h>

#define LAUNCHES 200
#define LENGTH_NS 2000000

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    CUfunction kernel = load_busy_kernel();
    CUdeviceptr out;
    unsigned length_ns = LENGTH_NS;
    void *arguments[] = {&out, &length_ns};
    check_cuda(cuMemAlloc_v2(&out, sizeof length_ns));

    double started = seconds(CLOCK_MONOTONIC);
    double cpu_before = seconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < LAUNCHES; i++) {
        unsigned result = 0;
        check_cuda(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
        check_cuda(cuMemcpyDtoH_v2(&result, out, sizeof result));
        if (result != length_ns)
            errx(EXIT_FAILURE, "launch %d gave %u", i, result);
    }
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    double elapsed = seconds(CLOCK_MONOTONIC) - started;
    printf("%d launches in %.0f ms, with %.0f%% of a core\n", LAUNCHES, 1e3 * elapsed,
           100 * cpu / elapsed);

    check_cuda(cuDevicePrimaryCtxRelease_v2(0));
    return EXIT_SUCCESS;
}
