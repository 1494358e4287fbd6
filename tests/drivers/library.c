/* The library's timed waits, ports and callbacks on the loader's first device. */
#include "tests/support/check.h"
#include "tests/support/each.h"

#include <errno.h>
#include <hywait/hywait.h>
#include <poll.h>
#include <stdlib.h>

#define PATIENCE_NS (20 * SECOND)
#define LONG_NS (2 * SECOND)
#define ROUNDS 50
#define KERNEL_NS (2 * US)

static struct rig rig;

static void open_rig(void)
{
    rig = rig_open_listed();
}

TestSuite(library, .init = open_rig, .timeout = 45);

static void expect_completion(cl_event event)
{
    cl_int status = CL_QUEUED;
    cr_assert_eq(hywait_wait(event, hywait_after(PATIENCE_NS), NULL, &status), 0, "%s",
                 hywait_last_error());
    CHECK_EQUAL(status, CL_COMPLETE);
    REQUIRE_OK(clReleaseEvent(event));
}

static void expect_timeouts(cl_event event)
{
    for (int i = 0; i < 5; i++) {
        int64_t start_ns = rig_now();
        CHECK_EQUAL(hywait_wait(event, start_ns + 5 * MS, NULL, NULL), -ETIMEDOUT);
        CHECK_BETWEEN(rig_now() - start_ns, 5 * MS, LONG_NS / 4);
    }
}

Test(library, timed_waits_leave_the_results_in_memory)
{
    hywait_queue *queue;
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    for (cl_uint i = 1; i <= ROUNDS; i++) {
        cl_uint ticks = 0;
        cl_event read;
        cl_kernel kernel = rig_busy_kernel(&rig, "busy", 0);
        REQUIRE_OK(clSetKernelArg(kernel, 1, sizeof i, &i));
        REQUIRE_OK(
            hywait_enqueue_kernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof ticks, &ticks, 0,
                                       NULL, &read));
        if (i % 2)
            REQUIRE_OK(hywait_finish(queue, hywait_after(PATIENCE_NS), NULL));
        else
            REQUIRE_OK(hywait_wait(read, hywait_after(PATIENCE_NS), NULL, NULL));
        CHECK_EQUAL(ticks, i);
        REQUIRE_OK(clReleaseEvent(read) | clReleaseKernel(kernel));
    }
    hywait_detach(queue);
}

Test(library, a_deadline_is_kept_behind_a_user_event)
{
    cl_event gate = rig_user_event(&rig), event = rig_run_after(&rig, rig.queue, KERNEL_NS, gate);
    expect_timeouts(event);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate));
    expect_completion(event);
}

/* Each work-item loops a little, as rusticl caps a kernel's loops. */
static cl_kernel build_wide_kernel(void)
{
    const char *source = "kernel void wide(global uint *out) {\n"
                         "    uint x = get_global_id(0) + 1;\n"
                         "    for (int i = 0; i < 1000; i++) x ^= x >> 7, x *= 0x9e3779b1u;\n"
                         "    if (x == 0) out[0] = 1;\n"
                         "}\n";
    cl_program program = clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    REQUIRE_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "wide", NULL);
    REQUIRE_OK(clSetKernelArg(kernel, 0, sizeof rig.out, &rig.out) | clReleaseProgram(program));
    return kernel;
}

static cl_event launch_wide(cl_kernel kernel, size_t groups)
{
    const size_t local = 8, global = groups * local;
    cl_event event;
    REQUIRE_OK(
        clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &global, &local, 0, NULL, &event));
    return event;
}

/* The device is the CPU, so its time is a floor that a busy machine cannot lower. */
static size_t groups_that_last_long(cl_kernel kernel)
{
    REQUIRE_OK(clReleaseEvent(launch_wide(kernel, 1)) | clFinish(rig.queue));
    for (size_t groups = 1;; groups *= 2) {
        int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
        REQUIRE_OK(clReleaseEvent(launch_wide(kernel, groups)) | clFinish(rig.queue));
        if (hywait__min(rig_now() - start_ns, rig_cpu_ns() - start_cpu_ns) > LONG_NS / 8)
            return 8 * groups;
    }
}

Test(library, a_deadline_is_kept_while_a_kernel_runs)
{
    cl_kernel kernel = build_wide_kernel();
    size_t groups = groups_that_last_long(kernel);
    for (int i = 0; i < 10; i++)
        expect_completion(launch_wide(kernel, 1));
    cl_event event = launch_wide(kernel, groups);
    expect_timeouts(event);
    REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, NULL, NULL));
    REQUIRE_OK(clReleaseEvent(event) | clReleaseKernel(kernel));
}

/* Every tenth kernel is behind a user event, which is set once hywait has been told of the kernel.
 */
static void announce_kernel(int round, int (*announce)(cl_event event, int round))
{
    cl_event gate = round % 10 == 9 ? rig_user_event(&rig) : NULL;
    cl_event event = rig_run_after(&rig, rig.queue, KERNEL_NS, gate);
    REQUIRE_OK(announce(event, round));
    if (gate)
        REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate));
    REQUIRE_OK(clReleaseEvent(event));
}

static hywait_port *port;

static int add_to_port(cl_event event, int round)
{
    return hywait_port_add(port, event, (uint64_t)round, NULL);
}

TEST_EACH(library, a_port_completes_each_entry, 2)
{
    REQUIRE_OK(*each ? hywait_port_create_threadless(&port) : hywait_port_create(&port));
    struct pollfd readable = {.fd = hywait_port_fd(port), .events = POLLIN};
    for (int i = 0; i < ROUNDS; i++) {
        struct hywait_completion completion;
        announce_kernel(i, add_to_port);
        while (hywait_port_drain(port, &completion, 1) != 1)
            CHECK_EQUAL(poll(&readable, 1, PATIENCE_NS / MS), 1);
        CHECK_EQUAL(completion.user_data, i);
        CHECK_EQUAL(completion.status, CL_COMPLETE);
    }
    hywait_port_destroy(port);
}

static atomic_int calls;

static void count_call(cl_event event, cl_int status, void *data)
{
    REQUIRE(event && status == CL_COMPLETE && !data);
    calls++;
}

static int ask_for_callback(cl_event event, int round)
{
    (void)round;
    return hywait_on_event(event, count_call, NULL, NULL, NULL);
}

Test(library, each_callback_runs_once)
{
    for (int i = 0; i < ROUNDS; i++) {
        announce_kernel(i, ask_for_callback);
        for (int64_t until_ns = hywait_after(PATIENCE_NS); calls == i && rig_now() < until_ns;)
            rig_sleep(100 * US);
        CHECK_EQUAL(calls, i + 1);
    }
}
