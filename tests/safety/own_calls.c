/* What the drop-in adds to a program's own calls, counted in simulated time. */
#include "tests/safety/simulation.h"
#include "tests/support/check.h"
#include "tests/support/each.h"

#define BATCH 100
#define BATCHES 20

TestSuite(own_calls, .timeout = 120);

struct run {
    const char *quirks, *policy;
    enum way way;
    void (*program)(void);
};

struct cost {
    struct simgpu_counters calls;
    int64_t elapsed_ns, cpu_ns;
};

static void measure(const void *input, void *result)
{
    const struct run *run = input;
    simulation_open(run->quirks, run->policy, run->way, 1);
    int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
    run->program();
    *(struct cost *)result =
        (struct cost){rig.sim->counters(), rig_now() - start_ns, rig_cpu_ns() - start_cpu_ns};
}

static struct cost stock, ours;

static void compare(struct run run)
{
    run_apart(measure, &run, &ours, sizeof ours);
    run.policy = NULL;
    run_apart(measure, &run, &stock, sizeof stock);
}

static void CL_CALLBACK ignore(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status, (void)data;
}

static void run_varied_kernels(void)
{
    static const int64_t durations_ns[] = {10 * US, 100 * US, 2 * MS, 30 * MS, SECOND};
    for (size_t i = 0; i < 40 * COUNT_OF(durations_ns); i++) {
        cl_event event = simulation_launch((struct launch){.duration_ns = durations_ns[i / 40]});
        if (event && i % 2)
            REQUIRE_OK(cl.clSetEventCallback(event, CL_COMPLETE, ignore, NULL));
        simulation_wait();
    }
}

static const char *const harmless_drivers[] = {
    "sleep-wait,prompt-callbacks", "sleep-wait,ordered-callbacks,lazy",
    "cpu-device,spin-wait,ordered-callbacks", "cpu-device,sleep-wait,prompt-callbacks"};
static const char *const planners[] = {"latency", "balanced", "power"};

TEST_EACH(own_calls, are_all_that_a_sleeping_driver_or_a_cpu_gets,
          COUNT_OF(harmless_drivers) * COUNT_OF(planners) * DROP_IN_WAYS)
{
    size_t setting = *each / DROP_IN_WAYS;
    compare((struct run){harmless_drivers[setting / COUNT_OF(planners)],
                         planners[setting % COUNT_OF(planners)], (enum way)(*each % DROP_IN_WAYS),
                         run_varied_kernels});
    CHECK_EQUAL(ours.calls.markers, stock.calls.markers);
    CHECK_EQUAL(ours.calls.flushes, stock.calls.flushes);
    CHECK_EQUAL(ours.calls.queries, stock.calls.queries);
    CHECK_EQUAL(ours.calls.callbacks, stock.calls.callbacks);
    CHECK_EQUAL(ours.calls.commands, stock.calls.commands);
    CHECK_EQUAL(ours.calls.events, stock.calls.events);
    CHECK_EQUAL(ours.calls.waits, stock.calls.waits);
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 101 / 100);
}

static void run_short_kernels(void)
{
    for (int i = 0; i < 2000; i++)
        simulation_round((struct launch){.duration_ns = 100 * US});
}

TEST_EACH(own_calls, short_waits_on_a_sleeping_driver_cost_no_more, DROP_IN_WAYS)
{
    compare((struct run){"sleep-wait", "balanced", (enum way) * each, run_short_kernels});
    CHECK_BETWEEN(ours.cpu_ns, 0, stock.cpu_ns * 5 / 4);
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 102 / 100);
}

static void run_steady_kernels(void)
{
    for (int i = 0; i < 200; i++)
        simulation_round((struct launch){.duration_ns = 5 * MS});
}

TEST_EACH(own_calls, a_driver_that_is_seen_to_spin_is_taken_over, DROP_IN_WAYS)
{
    compare((struct run){"spin-wait", "balanced", (enum way) * each, run_steady_kernels});
    CHECK_BETWEEN(ours.cpu_ns, 0, stock.cpu_ns / 8);
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 102 / 100);
}

static void wait_for_each_of_a_batch(void)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        cl_event events[BATCH];
        for (size_t i = 0; i < BATCH; i++) {
            events[i] = simulation_launch((struct launch){.duration_ns = 300 * US});
            REQUIRE_OK(cl.clRetainEvent(events[i]));
        }
        for (size_t i = 0; i < BATCH; i++) {
            REQUIRE_OK(cl.clWaitForEvents(1, &events[i]));
            REQUIRE_OK(cl.clReleaseEvent(events[i]));
        }
    }
}

TEST_EACH(own_calls, a_batch_is_not_flushed_for_each_of_its_waits, 2)
{
    compare((struct run){*each ? "flush-drains,lazy" : "flush-drains", "balanced", DROP_IN_EVENT,
                         wait_for_each_of_a_batch});
    CHECK_BETWEEN(ours.calls.flushes, 0, 2 * BATCHES);
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 102 / 100);
}

/* Before and after hywait has seen the driver spin. */
TEST_EACH(own_calls, a_finish_after_a_failure_succeeds_as_it_would_have, 2)
{
    simulation_open("sticky-failure", "balanced", DROP_IN_FINISH, 1);
    if (*each)
        run_steady_kernels();
    cl_event gate = cl.clCreateUserEvent(rig.context, NULL), failed;
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", MS);
    REQUIRE_OK(
        cl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, &failed));
    REQUIRE_OK(cl.clSetUserEventStatus(gate, -1));
    CHECK_EQUAL(cl.clWaitForEvents(1, &failed), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_OK(cl.clReleaseEvent(failed) | cl.clReleaseEvent(gate) | cl.clReleaseKernel(kernel));
    rig_sleep(20 * MS);
    CHECK_EQUAL(cl.clFinish(queue), CL_SUCCESS);
    for (int i = 0; i < 10; i++) {
        simulation_launch((struct launch){.duration_ns = 5 * MS});
        CHECK_EQUAL(cl.clFinish(queue), CL_SUCCESS);
    }
}
