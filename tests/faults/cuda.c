/*
 * CUDA under faults. Under the drop-in, which is linked in, every call succeeds with the right
 * data. The library's calls either do so too, or fail with a message and work when they are
 * repeated.
 */
#include "engine/cuda/loader.h"
#include "tests/faults/fault.h"
#include "tools/dropin/cuda/wrapped.h"
#include "tools/simgpu/cuda/kernels_ptx.h"
#include "tools/simgpu/cuda/simcuda.h"

#include <dlfcn.h>
#include <hywait/cuda.h>
#include <liburing.h>
#include <stdlib.h>

#define JOB_NS MS
#define SHORTAGE_NS (30 * MS) /* The watcher outwaits a shortage, so that one must pass. */
#define OK(call) REQUIRE_OK((int)(call))

wrap_function hywait_cuda_wrap;

static struct hywait__cu_calls real;

/* The calls that hywait adds, and that take memory or may be refused. */
/* clang-format off */
#define ADDED_CALLS(X) \
    X(cuEventCreate, (CUevent *made, unsigned flags), (made, flags)) \
    X(cuEventRecord, (CUevent marker, CUstream on), (marker, on)) \
    X(cuCtxPushCurrent_v2, (CUcontext context), (context)) \
    X(cuCtxGetFlags, (unsigned *flags), (flags)) \
    X(cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device)) \
    X(cuStreamGetCtx, (CUstream of, CUcontext *context), (of, context)) \
    X(cuStreamGetFlags, (CUstream of, unsigned *flags), (of, flags)) \
    X(cuPointerGetAttributes, \
      (unsigned count, CUpointer_attribute *names, void **values, CUdeviceptr address), \
      (count, names, values, address))
/* clang-format on */

#define DEFINE(call, parameters, arguments)                                \
    static CUresult failing_##call parameters                              \
    {                                                                      \
        CUresult error = (CUresult)FAULT(#call, CUDA_ERROR_OUT_OF_MEMORY); \
        return error ? error : real.call arguments;                        \
    }
ADDED_CALLS(DEFINE)

static void *driver;
static struct hywait__cu_calls cu; /* The program's. */
static CUfunction kernel;
static CUdeviceptr data;
static CUstream stream;
static CUevent event;
static unsigned ticks = JOB_NS;

static void *wrapper_or(const char *name, void *call)
{
    word_function wrapper = hywait_cuda_wrap(driver, name);
    return wrapper ? (void *)wrapper : call;
}

static void begin(bool under_drop_in, unsigned stream_flags)
{
    CUcontext context;
    CUmodule module;
    driver = dlopen(SIMCUDA_PATH, RTLD_NOW);
    REQUIRE_OK(hywait__cu_load(driver));
    cu = real = hywait__cu;
#define INSTALL(call, ...) hywait__cu.call = failing_##call;
    ADDED_CALLS(INSTALL)
    fault_arm();
#define WRAP(name, suffix, ...) cu.name##suffix = wrapper_or(#name #suffix, cu.name##suffix);
    if (under_drop_in) {
        CUDA_CALLS(WRAP)
    }
    OK(cu.cuInit(0));
    OK(cu.cuDevicePrimaryCtxRetain(&context, 0));
    OK(cu.cuCtxSetCurrent(context));
    OK(cu.cuModuleLoadData(&module, SIMCUDA_KERNEL_PTX));
    OK(cu.cuModuleGetFunction(&kernel, module, "busy"));
    OK(cu.cuMemAlloc_v2(&data, sizeof ticks));
    OK(cu.cuStreamCreate(&stream, stream_flags));
    OK(cu.cuEventCreate(&event, 0));
}

static void end(void)
{
    OK(cu.cuEventDestroy_v2(event));
    OK(cu.cuStreamDestroy_v2(stream));
    OK(cu.cuDevicePrimaryCtxRelease_v2(0));
    fault_lift();
    const simgpu_get_control_fn get_control = dlsym(driver, SIMCUDA_GET_CONTROL);
    REQUIRE(get_control()->counters().live_objects == 0);
}

static void launch(void)
{
    ticks++;
    OK(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&data, &ticks}, NULL));
    OK(cu.cuEventRecord(event, stream));
}

/* The simulated device's memory is the process's own. */
static void check_job(void)
{
    REQUIRE(*(const unsigned *)(uintptr_t)data == ticks); // NOLINT(performance-no-int-to-ptr)
}

static void wait_in_each_way(void)
{
    unsigned result = 0;
    CUdeviceptr spare;
    launch();
    OK(cu.cuStreamSynchronize(stream));
    check_job();
    launch();
    OK(cu.cuEventSynchronize(event));
    check_job();
    launch();
    OK(cu.cuCtxSynchronize());
    check_job();
    launch();
    OK(cu.cuMemcpyDtoHAsync_v2(&result, data, sizeof result, stream));
    REQUIRE(result == ticks);
    OK(cu.cuMemAlloc_v2(&spare, 1));
    launch();
    OK(cu.cuMemFree_v2(spare));
    check_job();
}

static void use_drop_in(void)
{
    setenv("HYWAIT_REPORT", "/dev/null", 1);
    setenv("HYWAIT_QUEUE", "kernel:busy=power", 1);
    begin(true, CU_STREAM_NON_BLOCKING);
    wait_in_each_way();
    end();
}

static void use_default_streams(void)
{
    unsigned result = 0;
    begin(true, CU_STREAM_DEFAULT);
    launch();
    OK(cu.cuMemcpyDtoH_v2(&result, data, sizeof result));
    REQUIRE(result == ticks);
    OK(cu.cuMemsetD32Async(data, ++ticks, 1, CU_STREAM_PER_THREAD));
    OK(cu.cuStreamSynchronize(NULL));
    check_job();
    end();
}

static void use_capture(void)
{
    CUgraph graph;
    CUgraphExec exec;
    begin(true, CU_STREAM_NON_BLOCKING);
    OK(cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch();
    OK(cu.cuStreamEndCapture(stream, &graph));
    OK(cu.cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cu.cuGraphLaunch(exec, stream));
    OK(cu.cuStreamSynchronize(stream));
    check_job();
    OK(cu.cuGraphExecDestroy(exec));
    OK(cu.cuGraphDestroy(graph));
    end();
}

static hywait_queue *attach(void)
{
    hywait_queue *queue;
    begin(false, CU_STREAM_NON_BLOCKING);
    PERSIST(hywait_cuda_attach(stream, NULL, &queue));
    return queue;
}

static void use_waits(void)
{
    hywait_queue *queue = attach();
    launch();
    PERSIST(hywait_cuda_wait_any(1, &event, HYWAIT_FOREVER, NULL, &(size_t){0}, NULL));
    check_job();
    launch();
    PERSIST(hywait_cuda_name_work(queue, event, "job", 0));
    PERSIST(hywait_cuda_wait_all(1, &event, HYWAIT_FOREVER, NULL, NULL));
    check_job();
    for (int i = 0; i < 2; i++) {
        launch();
        PERSIST(hywait_feed(queue, HYWAIT_FOREVER, NULL));
        PERSIST(hywait_finish(queue, i ? HYWAIT_FOREVER : hywait_after(3600 * SECOND), NULL));
        check_job();
    }
    hywait_detach(queue);
    end();
}

static void count_call(CUevent ended, int32_t status, void *calls)
{
    REQUIRE(ended == event && status == 0);
    ++*(atomic_int *)calls;
}

static void use_notices(void)
{
    static atomic_int calls;
    hywait_queue *queue = attach();
    hywait_port *port;
    struct hywait_completion completion;
    PERSIST(hywait_port_create(&port));
    launch();
    PERSIST(hywait_cuda_port_add(port, event, 1, NULL));
    PERSIST(hywait_cuda_port_add_stream(port, queue, 2, NULL));
    PERSIST(hywait_cuda_on_event(event, count_call, &calls, NULL, NULL));
    uint64_t sum = 0;
    for (int64_t until_ns = rig_now() + SHORTAGE_NS; sum < 3 || !calls; rig_sleep(JOB_NS / 4)) {
        if (hywait_port_drain(port, &completion, 1) == 1) {
            REQUIRE(completion.status == 0);
            sum += completion.user_data;
        }
        if (rig_now() > until_ns)
            fault_lift();
    }
    check_job();
    hywait_port_destroy(port);
    hywait_detach(queue);
    end();
    REQUIRE(sum == 3 && calls == 1);
}

/* A post that the ring refuses is made again, when the entry has let go of its event. */
static void use_ring(void)
{
    struct io_uring ring;
    hywait_port *port;
    struct io_uring_cqe *posted;
    struct hywait_completion completion;
    if (io_uring_queue_init(4, &ring, 0) != 0)
        return;
    if (hywait_port_create_uring(ring.ring_fd, &port) == 0) {
        hywait_queue *queue = attach();
        launch();
        PERSIST(hywait_cuda_port_add(port, event, 1, NULL));
        for (int64_t until_ns = rig_now() + SHORTAGE_NS;
             io_uring_peek_cqe(&ring, &posted) != 0 && hywait_port_drain(port, &completion, 1) != 1;
             rig_sleep(JOB_NS / 4))
            if (rig_now() > until_ns)
                fault_lift();
        check_job();
        hywait_port_destroy(port);
        hywait_detach(queue);
        end();
    }
    io_uring_queue_exit(&ring);
}

int main(void)
{
    static const struct script scripts[] = {
        {"drop-in", use_drop_in}, {"default streams", use_default_streams},
        {"capture", use_capture}, {"waits", use_waits},
        {"notices", use_notices}, {"ring", use_ring}};
    return fault_explore(scripts, COUNT_OF(scripts)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
