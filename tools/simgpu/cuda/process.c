/* Initialisation, devices, and the controls that tests hold. */
#include "tools/simgpu/cuda/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define EVENT_RECORD_NS 300 /* As measured on an H200. */

static struct simgpu_control control;
static bool misconfigured;
static bool initialised;
static bool forked_after_init;

uint64_t cuda_new_id(void)
{
    static uint64_t last_id;
    return ++last_id;
}

struct cuda_thread *cuda_thread(void)
{
    static _Thread_local struct cuda_thread thread;
    if (!thread.id)
        thread.id = cuda_new_id();
    return &thread;
}

/* The other quirks describe OpenCL drivers, which the same process may be simulating. */
static const char *configure(const char *quirks)
{
    SIM_CALL;
    const char *fault = sim_set_quirks(quirks);
    const struct sim_quirks all = sim.quirks;
    sim.quirks =
        (struct sim_quirks){.prompt_callbacks = true,
                            .sleep_wait = all.sleep_wait,
                            .shared_device = all.shared_device,
                            .coarse_timers = all.coarse_timers,
                            .fail_every = all.fail_every,
                            .devices = all.devices,
                            .queue_depth = all.queue_depth ? all.queue_depth : SIMCUDA_QUEUE_DEPTH};
    return fault;
}

static int64_t true_end_ns(cl_event handle)
{
    return simgpu_control()->end_ns(handle ? ((CUevent)handle)->recorded : NULL);
}

static void note_fork(void)
{
    forked_after_init = initialised;
}

static void start_driver(void)
{
    control = *simgpu_control();
    control.configure = configure;
    control.end_ns = true_end_ns;
    sim.costs.marker_ns = EVENT_RECORD_NS;
    misconfigured = configure(getenv(SIMGPU_VARIABLE)) != NULL;
    pthread_atfork(NULL, NULL, note_fork);
}

const struct simgpu_control *simcuda_control(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_driver);
    return &control;
}

CUresult cuda_check_caller(void)
{
    if (!initialised || forked_after_init)
        return CUDA_ERROR_NOT_INITIALIZED;
    return cuda_thread()->in_host_function ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    CHECK_VALUE(flags == 0);
    simcuda_control();
    SIM_CALL;
    if (misconfigured)
        return CUDA_ERROR_NO_DEVICE;
    initialised = true;
    return cuda_check_caller();
}

CUresult cuDriverGetVersion(int *version)
{
    CHECK_VALUE(version);
    *version = SIMCUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuda_check_device(CUdevice device)
{
    return (unsigned)device < sim.quirks.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    CUDA_CALL;
    CHECK_VALUE(count);
    *count = (int)sim.quirks.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CUDA_CALL;
    CHECK_VALUE(device);
    TRY(cuda_check_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    CUDA_CALL;
    CHECK_VALUE(name && size > 0);
    TRY(cuda_check_device(device));
    snprintf(name, (size_t)size, "Simulated GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    /* Those that are left out, such as CU_DEVICE_ATTRIBUTE_INTEGRATED, are 0. */
    static const int values[] = {[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = SIM_MAX_GROUP,
                                 [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
                                 [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 8,
                                 [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
                                 [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
                                 [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
                                 [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9};
    CUDA_CALL;
    CHECK_VALUE(value && attribute > 0);
    TRY(cuda_check_device(device));
    *value = attribute < SIM_COUNT(values) ? values[attribute] : 0;
    return CUDA_SUCCESS;
}
