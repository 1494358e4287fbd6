#include "tests/support/rig.h"

#include "tools/common/random.h"
#include "tools/simgpu/kernels.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Late callbacks and helper threads keep objects for a while; a loaded machine, for longer. */
#define LEAK_PATIENCE_MS 10000
#define POCL_NS_PER_TICK 2

static const struct hywait__simulated_clock *simulated_clock;
static const struct simgpu_control *simulated_driver;
static atomic_int open_rigs;

/* PoCL's compiler never frees its state. Weak, so that a test may bring its own list. */
__attribute__((weak, visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\n";
}

/* glibc frees an ended thread's storage under a lock that TSan cannot see. */
__attribute__((weak, visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:_dl_deallocate_tls\n";
}

void rig_abort(const char *file, int line, const char *what, int code)
{
    fprintf(stderr, code ? "%s:%d: %s gave %d\n" : "%s:%d: %s does not hold\n", file, line, what,
            code);
    abort();
}

void rig_require_ok(const char *file, int line, const char *what, int code)
{
    if (code)
        rig_abort(file, line, what, code);
}

/* Declares a handle, from a call that takes &error. */
#define CREATE(type, name, call) \
    cl_int error = CL_SUCCESS;   \
    type name = call;            \
    rig_require_ok(__FILE__, __LINE__, #call, error)

static cl_context create_context(cl_device_id device)
{
    CREATE(cl_context, context, clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    return context;
}

static cl_program build_program(cl_context context)
{
    const char *source = SIMGPU_KERNEL_SOURCE;
    CREATE(cl_program, program, clCreateProgramWithSource(context, 1, &source, NULL, &error));
    REQUIRE_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static struct rig furnish(struct rig rig)
{
    rig.context = create_context(rig.device);
    rig.queue = rig_queue(&rig, 0);
    rig.program = build_program(rig.context);
    rig.out = rig_buffer(&rig, sizeof(cl_uint), NULL);
    open_rigs++;
    return rig;
}

static struct rig open_driver(const char *driver, const char *quirks)
{
    struct rig rig = {0};
    setenv("OCL_ICD_VENDORS", driver, 1);
    setenv("OCL_ICD_FILENAMES", driver, 1);
    REQUIRE_OK(clGetPlatformIDs(1, &rig.platform, NULL));
    rig.sim = simgpu_control_of(rig.platform);
    REQUIRE(!rig.sim == !quirks);
    const char *fault = rig.sim ? rig.sim->configure(quirks) : NULL;
    if (fault)
        rig_abort(__FILE__, __LINE__, fault, -EINVAL);
    REQUIRE_OK(clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_ALL, 1, &rig.device, NULL));
    return furnish(rig);
}

static struct rig open_first(cl_device_type type)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    REQUIRE_OK(clGetPlatformIDs(COUNT_OF(platforms), platforms, &count));
    for (size_t i = 0; i < count && i < COUNT_OF(platforms); i++) {
        struct rig rig = {.platform = platforms[i], .sim = simgpu_control_of(platforms[i])};
        if (clGetDeviceIDs(rig.platform, type, 1, &rig.device, NULL) == CL_SUCCESS)
            return furnish(rig);
    }
    rig_abort(__FILE__, __LINE__, "looking for a device", CL_DEVICE_NOT_FOUND);
}

struct rig rig_open_gpu(void)
{
    return open_first(CL_DEVICE_TYPE_GPU);
}

struct rig rig_open_listed(void)
{
    return open_first(CL_DEVICE_TYPE_ALL);
}

struct rig rig_open(const char *quirks)
{
    return open_driver(SIMGPU_PATH, quirks ? quirks : "");
}

struct rig rig_open_pocl(void)
{
    setenv("POCL_CACHE_DIR", POCL_CACHE, 1);
    return open_driver("pocl.icd", NULL);
}

const struct hywait__simulated_clock *rig_simulate(const struct rig *rig, uint64_t seed)
{
    simulated_driver = rig->sim;
    simulated_clock = rig->sim->simulate(seed);
    return simulated_clock;
}

static void check_for_leaks(const struct simgpu_control *sim)
{
    for (int i = 0; i < LEAK_PATIENCE_MS && sim->counters().live_objects; i++)
        rig_sleep(MS);
    REQUIRE_OK((int)sim->counters().live_objects);
}

void rig_close(struct rig *rig)
{
    REQUIRE_OK(clFinish(rig->queue));
    REQUIRE_OK(clReleaseMemObject(rig->out));
    REQUIRE_OK(clReleaseProgram(rig->program));
    REQUIRE_OK(clReleaseCommandQueue(rig->queue));
    REQUIRE_OK(clReleaseContext(rig->context));
    if (--open_rigs == 0 && rig->sim)
        check_for_leaks(rig->sim);
}

cl_command_queue rig_queue(const struct rig *rig, cl_command_queue_properties properties)
{
    CREATE(cl_command_queue, queue,
           clCreateCommandQueue(rig->context, rig->device, properties, &error));
    return queue;
}

cl_mem rig_buffer(const struct rig *rig, size_t size, const void *contents_or_null)
{
    cl_mem_flags flags = CL_MEM_READ_WRITE | (contents_or_null ? CL_MEM_COPY_HOST_PTR : 0);
    CREATE(cl_mem, buffer,
           clCreateBuffer(rig->context, flags, size, (void *)contents_or_null, &error));
    return buffer;
}

cl_event rig_user_event(const struct rig *rig)
{
    CREATE(cl_event, event, clCreateUserEvent(rig->context, &error));
    return event;
}

cl_kernel rig_kernel(const struct rig *rig, const char *name)
{
    CREATE(cl_kernel, kernel, clCreateKernel(rig->program, name, &error));
    return kernel;
}

cl_kernel rig_busy_kernel(const struct rig *rig, const char *name, int64_t duration_ns)
{
    REQUIRE(duration_ns >= 0 && duration_ns <= CL_UINT_MAX);
    cl_uint ticks = (cl_uint)(rig->sim ? duration_ns : duration_ns / POCL_NS_PER_TICK);
    cl_kernel kernel = rig_kernel(rig, name);
    REQUIRE_OK(clSetKernelArg(kernel, 0, sizeof rig->out, &rig->out));
    REQUIRE_OK(clSetKernelArg(kernel, 1, sizeof ticks, &ticks));
    return kernel;
}

static cl_event launch_and_release(cl_command_queue queue, cl_kernel kernel, cl_event after)
{
    cl_event event = NULL;
    REQUIRE_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, after != NULL,
                                      after ? &after : NULL, &event));
    REQUIRE_OK(clReleaseKernel(kernel));
    return event;
}

cl_event rig_run(const struct rig *rig, cl_command_queue queue, int64_t duration_ns)
{
    return rig_run_after(rig, queue, duration_ns, NULL);
}

cl_event rig_run_after(const struct rig *rig, cl_command_queue queue, int64_t duration_ns,
                       cl_event after)
{
    return launch_and_release(queue, rig_busy_kernel(rig, "busy", duration_ns), after);
}

cl_event rig_run_failing(const struct rig *rig, cl_command_queue queue, int64_t duration_ns,
                         cl_int status)
{
    cl_kernel kernel = rig_busy_kernel(rig, "failing", duration_ns);
    REQUIRE_OK(clSetKernelArg(kernel, 2, sizeof status, &status));
    return launch_and_release(queue, kernel, NULL);
}

cl_int rig_status(cl_event event)
{
    cl_int status = CL_QUEUED;
    REQUIRE_OK(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t rig_now(void)
{
    return simulated_clock ? simulated_clock->now_ns() : read_clock_ns(CLOCK_MONOTONIC);
}

int64_t rig_cpu_ns(void)
{
    if (!simulated_clock)
        return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return simulated_clock->cpu_ns() + simulated_driver->counters().driver_cpu_ns;
}

void rig_sleep(int64_t duration_ns)
{
    int64_t until_ns = rig_now() + duration_ns;
    struct timespec until = {until_ns / SECOND, until_ns % SECOND};
    if (simulated_clock)
        simulated_clock->sleep(NULL, 0, until_ns, 0);
    else
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
            continue;
}

int64_t rig_random_between(uint64_t *state, int64_t least, int64_t most)
{
    return least + (int64_t)(random_next(state) % (uint64_t)(most - least + 1));
}
