/* Stories about the process around the waits: signals, fork, exit, memory. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/layer/subject.h"
#include "tools/common/random.h"

#define KERNEL_NS (20 * MS)
#define SLACK_NS 123456
#define FLAT_BYTES (256 << 10)

static void round_trips(const struct rig *rig, long count)
{
    while (count--) {
        launch(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clFinish(rig->queue));
    }
}

static cl_uint references(cl_command_queue queue, cl_event event)
{
    cl_uint count = 0;
    REQUIRE_OK(
        event ? clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL)
              : clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void leaves_no_trace(const struct rig *rig, long count)
{
    uint64_t objects = rig->sim->counters().live_objects;
    cl_command_queue queue = rig_queue(rig, 0);
    cl_command_queue_properties properties = 1;
    REQUIRE_OK(prctl(PR_SET_TIMERSLACK, SLACK_NS));
    REQUIRE_OK(clRetainCommandQueue(queue) | clReleaseCommandQueue(queue));
    while (count--) {
        cl_event event = rig_run(rig, queue, KERNEL_NS);
        errno = EDOM;
        REQUIRE_OK(clWaitForEvents(1, &event));
        REQUIRE(errno == EDOM && references(queue, event) == 1);
        REQUIRE(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                                        &(cl_ulong){0}, NULL) == CL_PROFILING_INFO_NOT_AVAILABLE);
        REQUIRE_OK(clReleaseEvent(event));
        launch(rig, queue, KERNEL_NS);
        read_word(queue, rig->out);
    }
    REQUIRE(prctl(PR_GET_TIMERSLACK) == SLACK_NS && references(queue, NULL) == 1);
    REQUIRE_OK(
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    REQUIRE_OK(clReleaseCommandQueue(queue));
    REQUIRE(properties == 0 && rig->sim->counters().live_objects == objects);
    REQUIRE(rig->sim->counters().callbacks == 0);
}

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    ticks = number;
}

static void under_a_timer(const struct rig *rig, long count)
{
    REQUIRE_OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL));
    REQUIRE_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
    while (count--) {
        cl_event event = rig_run(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clFinish(rig->queue));
        REQUIRE(rig->sim->end_ns(event) >= 0);
        REQUIRE_OK(clReleaseEvent(event));
    }
    REQUIRE(ticks);
}

static void forks(const struct rig *rig, long count)
{
    int status;
    round_trips(rig, count);
    pid_t child = fork();
    if (child == 0)
        exit(EXIT_SUCCESS); /* Through the exit handlers, the layer's among them. */
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    round_trips(rig, count);
}

static const struct rig *rig_at_exit;

static void wait_at_exit(void)
{
    round_trips(rig_at_exit, 1);
}

static void uses_an_exit_handler(const struct rig *rig, long count)
{
    rig_at_exit = rig;
    REQUIRE_OK(atexit(wait_at_exit));
    round_trips(rig, count - 1);
}

static void is_killed(const struct rig *rig, long count)
{
    round_trips(rig, count);
    raise(SIGKILL);
}

static void execs(const struct rig *rig, long count)
{
    round_trips(rig, count);
    execl("/proc/self/exe", "layer_subject", "finish", "", "2", NULL);
    abort();
}

static void *burn(void *unused)
{
    for (;;)
        hywait__relax();
    return unused;
}

static void beside_a_burner(const struct rig *rig, long count)
{
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, burn, NULL));
    round_trips(rig, count);
    _exit(EXIT_SUCCESS);
}

/* The vendor's own pointer, as an extension's would be. */
static void bypasses(const struct rig *rig, long count)
{
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch **)rig->queue;
    while (count--) {
        cl_event event;
        cl_kernel kernel = rig_busy_kernel(rig, "busy", KERNEL_NS + count);
        launch(rig, rig->queue, MS);
        REQUIRE_OK(driver->clEnqueueTask(rig->queue, kernel, 0, NULL, &event));
        REQUIRE_OK(count % 2 ? clFinish(rig->queue) : clWaitForEvents(1, &event));
        REQUIRE(rig->sim->end_ns(event) >= 0);
        REQUIRE(read_word(rig->queue, rig->out) == KERNEL_NS + count);
        REQUIRE_OK(clReleaseEvent(event) | clReleaseKernel(kernel));
    }
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void never_repeats(const struct rig *rig, long count)
{
    cl_kernel kernel = rig_kernel(rig, "empty");
    uint64_t random = 1;
    size_t warm_bytes = 0;
    rig->sim->costs->command_ns = rig->sim->costs->launch_ns = 0;
    for (long i = 1; i <= count; i++) {
        /* A counter, a seed, and two that hold still for long enough to enter the key. */
        const cl_uint values[] = {(cl_uint)i, (cl_uint)random_next(&random), (cl_uint)i / 3,
                                  (cl_uint)i / 50};
        for (cl_uint index = 0; index < COUNT_OF(values); index++)
            REQUIRE_OK(clSetKernelArg(kernel, index, sizeof *values, &values[index]));
        REQUIRE_OK(
            clEnqueueNDRangeKernel(rig->queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        if (i % 100 == 0)
            REQUIRE_OK(clFinish(rig->queue));
        if (i == count / 10)
            warm_bytes = heap_bytes();
    }
    REQUIRE(heap_bytes() <= warm_bytes + FLAT_BYTES);
    REQUIRE_OK(clReleaseKernel(kernel));
}

const struct story life_stories[] = {
    {"no-trace", leaves_no_trace},
    {"timer", under_a_timer},
    {"fork", forks},
    {"exit-handler", uses_an_exit_handler},
    {"killed", is_killed},
    {"exec", execs},
    {"burner", beside_a_burner},
    {"bypass", bypasses},
    {"never-repeats", never_repeats},
    {0},
};
