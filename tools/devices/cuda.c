/* struct bench_api through CUDA's driver API, which is opened by name. */
#include <hywait/cuda.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/cuda/cuda_api.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/devices/device.h"
#include "tools/simgpu/cuda/kernels_ptx.h"
#include "tools/simgpu/cuda/simcuda.h"

#define DRIVER "libcuda.so.1"
#define NAMES_PER_MODULE 32
#define MOST_ARGUMENTS 4

#define MEMBER(name, suffix, ...) __typeof__(name##suffix) *name##suffix;
#define FIND(name, suffix, ...) \
    cuda.name##suffix = (__typeof__(cuda.name##suffix))dlsym(driver, #name #suffix);
#define CALL(name, ...) check(cuda.name(__VA_ARGS__), #name)

static void *driver;
static struct {
    CUDA_CALLS(MEMBER)
} cuda;

enum family {
    BUSY,
    SCHEDULED,
    FAMILIES
};

static const char *const family_names[FAMILIES] = {"busy", "busy_scheduled"};

/* Whatever learns about kernels may know them by name, so each gets a new one, from a batch. */
static struct {
    CUmodule module;
    unsigned first_name, used[FAMILIES];
    CUdeviceptr out;
} pool;

struct kernel {
    CUfunction function;
    char name[32];
    CUdeviceptr memory;
    uint32_t word;
    void *arguments[MOST_ARGUMENTS];
};

static void check(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        bench_fail("%s failed with CUDA error %d", call, (int)result);
}

static bool load(void)
{
    driver = dlopen(DRIVER, RTLD_NOW);
    if (!driver)
        return false;
    CUDA_CALLS(FIND)
    return cuda.cuInit && cuda.cuInit(0) == CUDA_SUCCESS;
}

static const struct simgpu_control *simulator(void)
{
    __typeof__(simcuda_control) *get = (__typeof__(get))dlsym(driver, SIMCUDA_GET_CONTROL);
    return get ? get() : NULL;
}

static size_t list(struct bench_choice devices[BENCH_MAX_DEVICES])
{
    int count = 0, version = 0;
    if (!load())
        return 0;
    CALL(cuDeviceGetCount, &count);
    CALL(cuDriverGetVersion, &version);
    count = count < BENCH_MAX_DEVICES ? count : BENCH_MAX_DEVICES;
    for (int i = 0; i < count; i++) {
        struct bench_choice *choice = &devices[i];
        *choice = (struct bench_choice){.api = BENCH_CUDA,
                                        .index = (size_t)i,
                                        .simulated = simulator(),
                                        .is_gpu = !simulator(),
                                        .ticks_per_ns = 1};
        CUdevice device;
        CALL(cuDeviceGet, &device, i);
        CALL(cuDeviceGetName, choice->name, sizeof choice->name - 1, device);
        text_make_printable(choice->name);
        snprintf(choice->driver, sizeof choice->driver, "version %d.%d", version / 1000,
                 version % 1000 / 10);
    }
    return (size_t)count;
}

/* The library path is read only at a program's start, so this process opens the file itself. */
static bool use_simulator(void)
{
    char path[PATH_MAX], *folders;
    const char *others = getenv("LD_LIBRARY_PATH");
    if (!find_module(MODULE_SIMCUDA, path) || !dlopen(path, RTLD_NOW))
        return false;
    *strrchr(path, '/') = '\0';
    if (asprintf(&folders, "%s%s%s", path, others && *others ? ":" : "", others ? others : "") < 0)
        return false;
    bool set = setenv("LD_LIBRARY_PATH", folders, 1) == 0;
    free(folders);
    return set;
}

static void copy_kernel(FILE *out, const char *name, unsigned number)
{
    char opening[64];
    snprintf(opening, sizeof opening, ".entry %s(", name);
    const char *rest = strchr(strstr(SIMCUDA_KERNEL_PTX, opening), '(');
    fprintf(out, ".visible .entry %s_%u%.*s}\n", name, number, (int)strcspn(rest, "}"), rest);
}

static void load_batch(void)
{
    char *ptx = NULL;
    size_t size;
    FILE *out = open_memstream(&ptx, &size);
    if (!out)
        bench_fail("no memory for the kernels' source");
    pool.first_name += pool.module ? NAMES_PER_MODULE : 0;
    memset(pool.used, 0, sizeof pool.used);
    fputs(SIMCUDA_KERNEL_PTX, out);
    for (unsigned i = 0; i < NAMES_PER_MODULE; i++)
        for (size_t family = 0; family < FAMILIES; family++)
            copy_kernel(out, family_names[family], pool.first_name + i);
    fclose(out);
    CALL(cuModuleLoadData, &pool.module, ptx);
    free(ptx);
}

static struct bench_device open_device(const struct bench_choice *choice,
                                       enum bench_scheduling scheduling)
{
    static const unsigned flags[] = {[BENCH_SCHEDULE_AUTO] = CU_CTX_SCHED_AUTO,
                                     [BENCH_SCHEDULE_YIELD] = CU_CTX_SCHED_YIELD,
                                     [BENCH_SCHEDULE_BLOCKING] = CU_CTX_SCHED_BLOCKING_SYNC};
    CUdevice device;
    CUcontext context;
    CALL(cuDeviceGet, &device, (int)choice->index);
    CALL(cuDevicePrimaryCtxSetFlags_v2, device, flags[scheduling]);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc_v2, &pool.out, sizeof(uint32_t));
    load_batch();
    return (struct bench_device){.simulator = simulator()};
}

static const char *library(void)
{
    Dl_info found;
    return dladdr((void *)cuda.cuStreamSynchronize, &found) ? found.dli_fname : "";
}

/* The drop-in is known by where it lies. */
static bool under_drop_in(void)
{
    char path[PATH_MAX];
    return realpath(library(), path) && strstr(path, "/hywait") && !strstr(path, MODULE_SIMCUDA);
}

static void *create_buffer(const struct bench_device *device, size_t size)
{
    (void)device;
    CUdeviceptr *buffer = bench_allocate(1, sizeof *buffer);
    CALL(cuMemAlloc_v2, buffer, size);
    return buffer;
}

static void release_buffer(void *buffer)
{
    cuda.cuMemFree_v2(*(CUdeviceptr *)buffer);
    free(buffer);
}

static struct kernel *create_kernel(const char *name)
{
    struct kernel *kernel = bench_allocate(1, sizeof *kernel);
    snprintf(kernel->name, sizeof kernel->name, "%s", name);
    CALL(cuModuleGetFunction, &kernel->function, pool.module, name);
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        kernel->arguments[i] = &kernel->word;
    return kernel;
}

static struct kernel *take_kernel(enum family family, CUdeviceptr memory, uint32_t ticks)
{
    if (pool.used[family] == NAMES_PER_MODULE)
        load_batch();
    char name[32];
    snprintf(name, sizeof name, "%s_%u", family_names[family],
             pool.first_name + pool.used[family]++);
    struct kernel *kernel = create_kernel(name);
    kernel->memory = memory;
    kernel->word = ticks;
    kernel->arguments[0] = &kernel->memory;
    return kernel;
}

static void *busy_kernel(const struct bench_device *device, uint32_t ticks)
{
    (void)device;
    return take_kernel(BUSY, pool.out, ticks);
}

static void *scheduled_kernel(const struct bench_device *device, void *schedule)
{
    (void)device;
    return take_kernel(SCHEDULED, *(CUdeviceptr *)schedule, 0);
}

static void *empty_kernel(const struct bench_device *device)
{
    (void)device;
    return create_kernel("empty");
}

static void set_arguments(void *kernel, uint32_t value)
{
    ((struct kernel *)kernel)->word = value;
}

static CUevent create_event(unsigned flags)
{
    CUevent event;
    CALL(cuEventCreate, &event, flags);
    return event;
}

static struct bench_stream open_stream(const struct bench_device *device, enum bench_events events,
                                       const char *policy)
{
    static const unsigned flags[] = {[BENCH_PLAIN_EVENTS] = CU_EVENT_DISABLE_TIMING,
                                     [BENCH_TIMED_EVENTS] = CU_EVENT_DEFAULT,
                                     [BENCH_BLOCKING_EVENTS] =
                                         CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC};
    CUstream handle;
    CALL(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
    struct bench_stream stream = {
        device->api, handle, create_event(flags[events]),
        .start_event = events == BENCH_TIMED_EVENTS ? create_event(flags[events]) : NULL};
    if (policy)
        bench_check(hywait_cuda_attach(handle, policy, &stream.attached), "hywait_cuda_attach");
    return stream;
}

static void close_stream(struct bench_stream *stream)
{
    hywait_detach(stream->attached);
    if (stream->start_event)
        cuda.cuEventDestroy_v2(stream->start_event);
    cuda.cuEventDestroy_v2(stream->event);
    cuda.cuStreamDestroy_v2(stream->handle);
}

static void launch(struct bench_stream *stream, void *handle, size_t items, unsigned flags)
{
    struct kernel *kernel = handle;
    stream->has_event = flags & BENCH_WITH_EVENT;
    if (stream->has_event && stream->start_event)
        CALL(cuEventRecord, stream->start_event, stream->handle);
    CALL(cuLaunchKernel, kernel->function, (unsigned)items, 1, 1, 1, 1, 1, 0, stream->handle,
         kernel->arguments, NULL);
    if (stream->has_event)
        CALL(cuEventRecord, stream->event, stream->handle);
    if (stream->attached && !(flags & BENCH_UNSEEN))
        bench_check(hywait_cuda_name_work(stream->attached,
                                          stream->has_event ? stream->event : NULL, kernel->name,
                                          items),
                    "hywait_cuda_name_work");
}

static void flush(struct bench_stream *stream)
{
    (void)stream; /* A launch is submitted at once. */
}

static void write_buffer(struct bench_stream *stream, void *buffer, const void *data, size_t size)
{
    CALL(cuMemcpyHtoDAsync_v2, *(CUdeviceptr *)buffer, data, size, stream->handle);
    CALL(cuStreamSynchronize, stream->handle);
}

/* As frameworks do it. The memory is pageable, so the waiting is done in the first call. */
static void read_buffer(struct bench_stream *stream, void *buffer, void *data, size_t size)
{
    CALL(cuMemcpyDtoHAsync_v2, data, *(CUdeviceptr *)buffer, size, stream->handle);
    CALL(cuStreamSynchronize, stream->handle);
}

static void wait_in_driver(struct bench_stream *stream)
{
    if (stream->has_event)
        CALL(cuEventSynchronize, stream->event);
    else
        CALL(cuStreamSynchronize, stream->handle);
}

static void wait_in_library(struct bench_stream *stream)
{
    int32_t status = 0;
    bench_check(stream->has_event ? hywait_cuda_wait(stream->event, HYWAIT_FOREVER, NULL, &status)
                                  : hywait_finish(stream->attached, HYWAIT_FOREVER, NULL),
                "hywait's wait");
    check((CUresult)-status, "the kernel");
}

static bool is_done(struct bench_stream *stream)
{
    CUresult result =
        stream->has_event ? cuda.cuEventQuery(stream->event) : cuda.cuStreamQuery(stream->handle);
    if (result != CUDA_ERROR_NOT_READY)
        check(result, "a query");
    return result == CUDA_SUCCESS;
}

static double device_ns(struct bench_stream *stream)
{
    float elapsed_ms = 0;
    CALL(cuEventElapsedTime, &elapsed_ms, stream->start_event, stream->event);
    return 1e6 * elapsed_ms;
}

static void announce(void *word)
{
    atomic_fetch_add((_Atomic uint32_t *)word, 1);
    hywait__futex_wake(word);
}

static void call_back(struct bench_stream *stream, _Atomic uint32_t *word)
{
    CALL(cuLaunchHostFunc, stream->handle, announce, (void *)word);
}

const struct bench_api bench_cuda = {
    .name = "CUDA",
    .list = list,
    .use_simulator = use_simulator,
    .open = open_device,
    .under_drop_in = under_drop_in,
    .library = library,
    .create_buffer = create_buffer,
    .release_buffer = release_buffer,
    .busy_kernel = busy_kernel,
    .scheduled_kernel = scheduled_kernel,
    .empty_kernel = empty_kernel,
    .set_arguments = set_arguments,
    .release_kernel = free,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .launch = launch,
    .flush = flush,
    .write = write_buffer,
    .read = read_buffer,
    .wait = wait_in_driver,
    .wait_in_library = wait_in_library,
    .is_done = is_done,
    .device_ns = device_ns,
    .call_back = call_back,
};
