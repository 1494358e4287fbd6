/* Ordinary programs that mislead the estimator, under the drop-in. */
#include "tests/safety/bound.h"
#include "tests/support/check.h"
#include "tests/support/each.h"

TestSuite(forecasts, .timeout = 120);

static uint64_t random_state = 1;

static void check_on_time(struct wait wait)
{
    CHECK_BETWEEN(wait.late_ns, 0, allowed_ns((struct bound)BALANCED_BOUND, wait));
}

static struct launch solve(int64_t iteration_ns)
{
    int64_t iterations = rig_random_between(&random_state, 100, 500);
    return (struct launch){iterations * iteration_ns, (cl_int)iterations, 1};
}

TEST_EACH(forecasts, an_argument_that_means_no_limit_is_not_slept_on, DROP_IN_WAYS)
{
    simulation_open("", "balanced", (enum way) * each, 1);
    for (int i = 0; i < 60; i++)
        simulation_round(solve(10 * US));
    simulation_launch((struct launch){23 * MS, -1, 1});
    REQUIRE_OK(cl.clFlush(queue));
    rig.sim->work(20 * MS);
    check_on_time(simulation_wait());
}

TEST_EACH(forecasts, a_huge_argument_that_recurs_costs_little, DROP_IN_WAYS)
{
    simulation_open("", "balanced", (enum way) * each, 1);
    int64_t needed_ns = 0, late_ns = 0;
    for (int i = 1; i <= 600; i++) {
        struct launch launch = solve(2 * US);
        if (i % 100 == 0)
            launch.limit = CL_INT_MAX;
        struct wait wait = simulation_round(launch);
        check_on_time(wait);
        needed_ns += wait.needed_ns;
        late_ns += wait.late_ns;
    }
    CHECK_BETWEEN(late_ns, 0, needed_ns / 20 + 10 * MS);
}

static cl_event launch_busy(cl_command_queue on, cl_uint ticks, bool with_event)
{
    static cl_kernel kernel;
    cl_event event = NULL;
    if (!kernel)
        kernel = cl.clCreateKernel(rig.program, "busy", NULL);
    REQUIRE_OK(cl.clSetKernelArg(kernel, 0, sizeof rig.out, &rig.out));
    REQUIRE_OK(cl.clSetKernelArg(kernel, 1, sizeof ticks, &ticks));
    REQUIRE_OK(cl.clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL,
                                         with_event ? &event : NULL));
    return event;
}

static struct wait run_batch(int64_t kernels)
{
    for (; kernels > 0; kernels--)
        launch_busy(queue, MS, false);
    return simulation_wait();
}

static void poll_status(cl_event event)
{
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE; rig.sim->work(50 * US))
        REQUIRE_OK(cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                     &status, NULL));
}

/* The program learns of each end by polling, or through a read on another queue. */
TEST_EACH(forecasts, work_that_ended_unseen_is_not_waited_for_again, 2)
{
    simulation_open("", "balanced", DROP_IN_FINISH, 1);
    cl_command_queue copies = cl.clCreateCommandQueue(rig.context, rig.device, 0, NULL);
    for (int i = 0; i < 50; i++)
        run_batch(rig_random_between(&random_state, 10, 50));
    for (int i = 0; i < 2000; i++) {
        cl_event event = launch_busy(queue, MS, true);
        REQUIRE_OK(cl.clFlush(queue));
        if (*each)
            REQUIRE_OK(cl.clEnqueueReadBuffer(copies, rig.out, CL_TRUE, 0, sizeof(cl_uint),
                                              &(cl_uint){0}, 1, &event, NULL));
        else
            poll_status(event);
        REQUIRE_OK(cl.clReleaseEvent(event));
    }
    check_on_time(run_batch(4));
}

Test(forecasts, power_oversleeps_short_kernels_after_long_ones_only_twice)
{
    simulation_open("", "power", DROP_IN_FINISH, 1);
    for (int i = 0; i < 15; i++)
        simulation_round((struct launch){.duration_ns = 200 * MS});
    int64_t start_ns = rig_now();
    for (int i = 0; i < 20; i++)
        simulation_round((struct launch){.duration_ns = MS});
    CHECK_BETWEEN(rig_now() - start_ns, 20 * MS, 2 * (25 * MS + OVERSHOOT_NS) + 18 * (2 * MS));
}

static void wait_and_release(cl_uint count, const cl_event *events)
{
    REQUIRE_OK(cl.clWaitForEvents(count, events));
    for (cl_uint i = 0; i < count; i++)
        REQUIRE_OK(cl.clReleaseEvent(events[i]));
}

/* With the long event first in the list, and last. */
TEST_EACH(forecasts, a_short_event_beside_a_long_one_neither_spins_nor_learns_its_time, 2)
{
    simulation_open("", "balanced", DROP_IN_FINISH, 1);
    cl_command_queue other = cl.clCreateCommandQueue(rig.context, rig.device, 0, NULL);
    for (int i = 0; i < 20; i++) {
        launch_busy(queue, 5 * MS, false);
        simulation_wait();
    }
    for (int i = 0; i < 500; i++)
        wait_and_release(1, (cl_event[]){launch_busy(other, 10 * US, true)});

    cl_event both[2];
    int64_t cpu_before_ns = rig_cpu_ns();
    both[*each] = launch_busy(queue, 300 * MS, true);
    both[1 - *each] = launch_busy(other, 10 * US, true);
    wait_and_release(2, both);
    CHECK_BETWEEN(rig_cpu_ns() - cpu_before_ns, 0, 30 * MS);

    int64_t start_ns = rig_now();
    for (int i = 0; i < 20; i++)
        wait_and_release(1, (cl_event[]){launch_busy(other, 10 * US, true)});
    CHECK_BETWEEN(rig_now() - start_ns, 0, MS);
}

/* A marker on an idle queue takes a while, which must not pass for work that needs one. */
Test(forecasts, work_that_has_always_ended_comes_to_need_no_marker)
{
    simulation_open("", "balanced", LIBRARY_FINISH, 1);
    simulation_round((struct launch){.duration_ns = 2 * MS});
    uint64_t markers = rig.sim->counters().markers;
    for (int i = 0; i < 1000; i++) {
        simulation_launch(
            (struct launch){3 * US, 4, (size_t)rig_random_between(&random_state, 1, 100000)});
        rig.sim->work(29 * US);
        simulation_wait();
    }
    CHECK_BETWEEN(rig.sim->counters().markers - markers, 0, 100);
}

Test(forecasts, rare_long_work_does_not_make_every_idle_queue_pay_for_a_marker)
{
    simulation_open("", "balanced", DROP_IN_FINISH, 1);
    int64_t start_ns = rig_now(), late_ns = 0;
    for (int i = 0; i < 20000; i++) {
        simulation_launch((struct launch){.duration_ns = i % 50 ? 3 * US : 2 * MS});
        rig.sim->work(29 * US);
        late_ns += simulation_wait().late_ns;
    }
    CHECK_BETWEEN(late_ns, 0, (rig_now() - start_ns) / 20);
}

/* Otherwise the next wait is checked just as its work ends, which looks like a stalled status. */
TEST_EACH(forecasts, coming_late_to_the_first_wait_does_not_stop_the_polling, 8)
{
    simulation_open("", "balanced", DROP_IN_FINISH, 1);
    simulation_launch((struct launch){.duration_ns = 20 * MS});
    REQUIRE_OK(cl.clFlush(queue));
    rig.sim->work(3900 * US + (int64_t)*each * 50 * US);
    simulation_wait();
    uint64_t queries = 0;
    for (int i = 0; i < 10; i++) {
        queries = rig.sim->counters().queries;
        simulation_round((struct launch){.duration_ns = 20 * MS});
    }
    CHECK_BETWEEN(rig.sim->counters().queries - queries, 4, INT64_MAX);
}
