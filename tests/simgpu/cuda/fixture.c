#include "tests/simgpu/cuda/fixture.h"

#include "tools/simgpu/cuda/kernels_ptx.h"

#include <pthread.h>

#define LEAK_PATIENCE_MS 10000

struct fixture the;
static const struct hywait__simulated_clock *simulated;

void open_in_real_time(void)
{
    the.sim = simcuda_control();
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&the.context, 0));
    OK(cuCtxSetCurrent(the.context));
    OK(cuModuleLoadData(&the.module, SIMCUDA_KERNEL_PTX));
    OK(cuStreamCreate(&the.blocking, CU_STREAM_DEFAULT));
    OK(cuStreamCreate(&the.apart, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&the.event, CU_EVENT_DEFAULT));
    OK(cuMemAlloc_v2(&the.data, BYTES));
    OK(cuMemAllocHost_v2((void **)&the.pinned, BYTES));
}

void open_simulated(void)
{
    simulated = simcuda_control()->simulate(1);
    open_in_real_time();
}

void close_fixture(void)
{
    REQUIRE(cuDevicePrimaryCtxRelease_v2(0) == CUDA_SUCCESS);
    for (int i = 0; i < LEAK_PATIENCE_MS && the.sim->counters().live_objects; i++)
        sleep_for(MS);
    REQUIRE(the.sim->counters().live_objects == 0);
}

int64_t now_ns(void)
{
    return simulated ? simulated->now_ns() : rig_now();
}

int64_t cpu_ns(void)
{
    return simulated->cpu_ns();
}

void sleep_for(int64_t duration_ns)
{
    if (simulated)
        simulated->sleep(NULL, 0, now_ns() + duration_ns, 0);
    else
        rig_sleep(duration_ns);
}

CUfunction kernel(const char *name)
{
    CUfunction function = NULL;
    cuModuleGetFunction(&function, the.module, name);
    return function;
}

static CUresult launch(CUstream stream, const char *name, unsigned a, unsigned b, unsigned c)
{
    return cuLaunchKernel(kernel(name), 2, 1, 1, WORDS / 2, 1, 1, 0, stream,
                          (void *[]){&the.data, &a, &b, &c}, NULL);
}

CUresult busy(CUstream stream, int64_t duration_ns)
{
    return launch(stream, "busy", (unsigned)duration_ns, 0, 0);
}

CUresult fail_after(CUstream stream, int64_t duration_ns)
{
    return launch(stream, "failing", (unsigned)duration_ns, (unsigned)-1, 0);
}

CUresult append(CUstream stream, unsigned digit)
{
    return launch(stream, "transform", 10, digit, MS);
}

uint32_t first_word(void)
{
    uint32_t word = 0;
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH_v2(&word, the.data, sizeof word));
    return word;
}

struct work_item {
    CUresult (*call)(void);
    CUresult result;
};

static void *run_work_item(void *argument)
{
    struct work_item *item = argument;
    cuCtxSetCurrent(the.context);
    item->result = item->call();
    return NULL;
}

CUresult on_another_thread(CUresult (*call)(void))
{
    struct work_item item = {.call = call};
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, run_work_item, &item));
    REQUIRE_OK(pthread_join(thread, NULL));
    return item.result;
}
