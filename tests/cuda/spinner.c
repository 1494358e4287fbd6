/* cuda_spinner STORY: programs that spin, or sleep, outside any of CUDA's waits. */
#include "tests/cuda/routes.h"
#include "tools/simgpu/cuda/kernels_ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUNDS 20
#define FLOOD_LAUNCHES 4000
#define OK(call) require(#call, cu.call)

static struct cuda_calls cu;
static CUfunction busy;
static CUdeviceptr data;
static CUstream stream;

static void require(const char *what, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s failed with %d\n", what, (int)result);
    abort();
}

static void launch(unsigned duration_ns)
{
    void *arguments[] = {&data, &duration_ns};
    OK(cuLaunchKernel(busy, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

static void flood(void)
{
    for (int i = 0; i < FLOOD_LAUNCHES; i++)
        launch(300000);
    OK(cuStreamSynchronize(stream));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void flood_after_host_function(void)
{
    OK(cuLaunchHostFunc(stream, do_nothing, NULL));
    flood();
}

static void poll_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int i = 0; i < ROUNDS; i++) {
        launch(20000000);
        OK(cuEventRecord(event, stream));
        while (cu.cuEventQuery(event) == CUDA_ERROR_NOT_READY)
            continue;
    }
}

static void poll_stream(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        launch(20000000);
        while (cu.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
            continue;
    }
}

static void oversleep(void)
{
    for (int i = 0; i < 2 * ROUNDS; i++) {
        for (int step = 0; step < 10; step++)
            launch(100000);
        usleep(10000);
        OK(cuStreamSynchronize(stream));
    }
}

static const struct story {
    const char *name;
    void (*tell)(void);
} stories[] = {{"flood", flood},           {"flood-after-host-function", flood_after_host_function},
               {"poll-event", poll_event}, {"poll-stream", poll_stream},
               {"oversleep", oversleep},   {0}};

int main(int argc, char **argv)
{
    const struct story *story = stories;
    while (story->name && (argc != 2 || strcmp(story->name, argv[1]) != 0))
        story++;
    if (!story->name) {
        fprintf(stderr, "usage: %s STORY\n", argv[0]);
        return EXIT_FAILURE;
    }
    CUcontext context;
    CUmodule module;
    cu = reach_cuda("proc-address", false);
    OK(cuInit(0));
    OK(cuCtxCreate_v2(&context, 0, 0));
    OK(cuModuleLoadData(&module, SIMCUDA_KERNEL_PTX));
    OK(cuModuleGetFunction(&busy, module, "busy"));
    OK(cuMemAlloc_v2(&data, sizeof(unsigned)));
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    story->tell();
    OK(cuCtxDestroy_v2(context));
    return EXIT_SUCCESS;
}
