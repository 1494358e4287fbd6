/* Programs that know nothing of the drop-in, and open the driver by name. Usage: subject SCENE */
#include "tests/cuda/routes.h"
#include "tests/support/rig.h"
#include "tools/simgpu/cuda/kernels_ptx.h"

#include <hywait/cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAITS 4
#define WORK_NS (5 * MS)
#define OK(call) REQUIRE_OK((int)cu.call)

static struct cuda_calls cu;
static CUmodule module;
static CUdeviceptr data;

static CUstream open_stream(void)
{
    CUcontext context;
    CUstream stream;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoadData(&module, SIMCUDA_KERNEL_PTX));
    OK(cuMemAlloc_v2(&data, sizeof(unsigned)));
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void launch(CUstream stream, const char *name)
{
    CUfunction kernel;
    OK(cuModuleGetFunction(&kernel, module, name));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&data, &(unsigned){WORK_NS}},
                      NULL));
}

static void run_and_wait(CUstream stream, const char *name)
{
    for (int i = 0; i < WAITS; i++) {
        launch(stream, name);
        OK(cuStreamSynchronize(stream));
    }
}

static void use_one_stream(void)
{
    run_and_wait(open_stream(), "busy");
}

static void use_two_streams(void)
{
    CUstream first = open_stream();
    run_and_wait(first, "busy");
    run_and_wait(first, "busy_b");
    run_and_wait(open_stream(), "busy");
}

static void use_both_apis(void)
{
    struct rig rig = rig_open("");
    use_one_stream();
    REQUIRE_OK(clReleaseEvent(rig_run(&rig, rig.queue, WORK_NS)));
    rig_close(&rig);
}

/* One wait is the drop-in's, and the others are the library's. */
static void use_library(void)
{
    CUstream stream = open_stream();
    hywait_queue *queue;
    struct hywait_stats stats = {.size = sizeof stats};
    REQUIRE_OK(hywait_cuda_attach(stream, "power", &queue));
    for (int i = 0; i <= WAITS; i++) {
        launch(stream, "busy");
        REQUIRE_OK(i < WAITS ? hywait_finish(queue, HYWAIT_FOREVER, NULL)
                             : (int)cu.cuStreamSynchronize(stream));
        OK(cuStreamQuery(stream));
    }
    REQUIRE_OK(hywait_queue_stats(queue, &stats));
    REQUIRE(stats.waits == WAITS);
    hywait_detach(queue);
}

/* The library spins on an event of the program's, which makes no query of its own. */
static void poll_through_library(void)
{
    CUstream stream = open_stream();
    CUevent event;
    OK(cuEventCreate(&event, 0));
    for (int i = 0; i < WAITS; i++) {
        launch(stream, "busy");
        OK(cuEventRecord(event, stream));
        const struct hywait_options spin = {.size = sizeof spin, .policy = "spin"};
        REQUIRE_OK(hywait_cuda_wait(event, hywait_after(60 * SECOND), &spin, NULL));
    }
}

static void run_in_child(void (*run)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(EXIT_SUCCESS);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void find_no_driver(void)
{
    unsigned word;
    const CUresult results[] = {cu.cuStreamSynchronize(NULL),
                                cu.cuCtxSynchronize(),
                                cu.cuMemcpyDtoH_v2(&word, data, sizeof word),
                                cu.cuMemFree_v2(data),
                                cu.cuMemsetD32_v2(data, 0, 1),
                                cu.cuEventCreate(&(CUevent){NULL}, 0),
                                cu.cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, 0),
                                cu.cuDevicePrimaryCtxRelease_v2(0),
                                cu.cuDeviceGetCount(&(int){0})};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        REQUIRE(results[i] == CUDA_ERROR_NOT_INITIALIZED);
}

/* Only a child that was forked before CUDA was initialised can use it. */
static void use_forks(void)
{
    find_no_driver();
    run_in_child(use_one_stream);
    CUstream stream = open_stream();
    launch(stream, "busy");
    run_in_child(find_no_driver);
    OK(cuStreamSynchronize(stream));
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"one", use_one_stream},
                  {"two", use_two_streams},
                  {"both", use_both_apis},
                  {"library", use_library},
                  {"library-polls", poll_through_library},
                  {"forks", use_forks}};
    cu = reach_cuda("proc-address", false);
    for (size_t i = 0; count == 2 && i < COUNT_OF(scenes); i++) {
        if (strcmp(words[1], scenes[i].name) == 0) {
            scenes[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("no such scene\n", stderr);
    return EXIT_FAILURE;
}
