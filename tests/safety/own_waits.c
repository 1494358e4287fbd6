/* A program's own polling loops and sleeps, in simulated time. */
#include "tests/safety/simulation.h"
#include "tests/support/check.h"
#include "tests/support/each.h"
#include "tools/dropin/report_buffer.h"

#include <stdlib.h>

#define ROUNDS 100
#define KERNEL_NS (5 * MS)

TestSuite(own_waits, .timeout = 120);

static int64_t start_ns, start_cpu_ns, longest_query_ns;
static const struct report_own_waits *reported;

static void start(const char *poll_wait)
{
    setenv("HYWAIT_REPORT", "/dev/null", 1);
    setenv("HYWAIT_POLL_WAIT", poll_wait, 1);
    simulation_open("spin-wait", "balanced,driver-wait=spins,polling=works", DROP_IN_EVENT, 1);
    struct report_buffer *buffer = report_join();
    REQUIRE(buffer);
    reported = &buffer->queues[0].own_waits;
    start_ns = rig_now();
    start_cpu_ns = rig_cpu_ns();
}

static cl_event launch(int64_t duration_ns)
{
    cl_event event = simulation_launch((struct launch){.duration_ns = duration_ns});
    REQUIRE_OK(cl.clFlush(queue));
    return event;
}

static bool has_ended(cl_event event)
{
    cl_int status;
    int64_t asked_ns = rig_now();
    REQUIRE_OK(
        cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    longest_query_ns = hywait__max(longest_query_ns, rig_now() - asked_ns);
    return status == CL_COMPLETE;
}

static void poll_each(int rounds, int64_t duration_ns, int64_t work_ns)
{
    for (int i = 0; i < rounds; i++)
        for (cl_event event = launch(duration_ns); !has_ended(event);)
            rig.sim->work(work_ns);
}

static const char *const off[] = {"", "0", " Off "};

TEST_EACH(own_waits, a_loop_is_reported_and_does_not_block, COUNT_OF(off))
{
    start(off[*each]);
    poll_each(ROUNDS, KERNEL_NS, 2 * US);
    CHECK_BETWEEN(longest_query_ns, 0, 20 * US);
    CHECK_BETWEEN(reported->loop_ns, ROUNDS * KERNEL_NS * 98 / 100, rig_cpu_ns() - start_cpu_ns);
    CHECK_EQUAL(reported->sleeps, 0);
}

Test(own_waits, a_loop_becomes_a_wait_on_request)
{
    start("on");
    poll_each(ROUNDS, KERNEL_NS, 0);
    CHECK_BETWEEN(rig_cpu_ns() - start_cpu_ns, 0, ROUNDS * KERNEL_NS / 10);
    CHECK_BETWEEN(rig_now() - start_ns, 0, ROUNDS * KERNEL_NS * 102 / 100);
    CHECK_BETWEEN(reported->loop_ns, 0, 20 * US * ROUNDS);
}

Test(own_waits, such_a_wait_is_bounded)
{
    start("2 MS");
    poll_each(2, SECOND, 0);
    CHECK_BETWEEN(longest_query_ns, 2 * MS, 2300 * US);
    CHECK_BETWEEN(rig_cpu_ns() - start_cpu_ns, 0, SECOND / 10);
}

Test(own_waits, no_query_waits_beside_the_library_of_the_first_release)
{
    start("on");
    REQUIRE(cl.clGetExtensionFunctionAddressForPlatform(NULL, "clGetDispatchBeneathLayerHYWAIT"));
    poll_each(10, KERNEL_NS, 0);
    CHECK_BETWEEN(longest_query_ns, 0, 20 * US);
}

Test(own_waits, a_loop_over_two_events_is_reported_but_never_waits)
{
    start("on");
    cl_event first = launch(20 * MS);
    REQUIRE_OK(cl.clRetainEvent(first));
    cl_event second = launch(20 * MS);
    while (!has_ended(first) && !has_ended(second))
        rig.sim->work(US);
    CHECK_BETWEEN(longest_query_ns, 0, 20 * US);
    CHECK_BETWEEN(reported->loop_ns, 19 * MS, 21 * MS);
}

Test(own_waits, queries_between_work_or_launches_are_no_loop)
{
    start("on");
    poll_each(10, KERNEL_NS, 50 * US);
    cl_event slow = launch(100 * MS);
    REQUIRE_OK(cl.clRetainEvent(slow));
    for (int i = 0; i < 500 && !has_ended(slow); i++)
        launch(US);
    CHECK_BETWEEN(longest_query_ns, 0, 20 * US);
    CHECK_EQUAL(reported->loop_ns, 0);
}

Test(own_waits, a_sleep_past_the_end_is_reported)
{
    start("");
    for (int i = 0; i < ROUNDS; i++) {
        launch(KERNEL_NS);
        rig_sleep(6 * MS);
        simulation_wait();
    }
    CHECK_EQUAL(reported->sleeps, ROUNDS);
    CHECK_BETWEEN(reported->sleep_ns, 5900 * US * ROUNDS, 6300 * US * ROUNDS);
}

Test(own_waits, so_is_the_last_sleep_between_polls)
{
    start("on");
    for (int i = 0; i < ROUNDS; i++)
        for (cl_event event = launch(KERNEL_NS); !has_ended(event);)
            rig_sleep(2 * MS);
    CHECK_EQUAL(reported->sleeps, ROUNDS);
    CHECK_BETWEEN(reported->sleep_ns, 1900 * US * ROUNDS, 2300 * US * ROUNDS);
    CHECK_EQUAL(reported->loop_ns, 0);
}

Test(own_waits, other_uses_of_the_time_are_not)
{
    start("");
    for (int i = 0; i < ROUNDS; i++) {
        launch(KERNEL_NS);
        rig_sleep(4 * MS); /* It ends in time. */
        simulation_wait();

        launch(KERNEL_NS);
        rig.sim->work(6 * MS);
        simulation_wait();

        rig_sleep(6 * MS); /* With nothing launched. */
        launch(10 * US);
        simulation_wait();

        cl_event first = launch(MS); /* With more work behind it. */
        REQUIRE_OK(cl.clRetainEvent(first));
        launch(KERNEL_NS);
        while (!has_ended(first))
            rig_sleep(2 * MS);
        REQUIRE_OK(cl.clReleaseEvent(first));
        simulation_wait();
    }
    CHECK_EQUAL(reported->sleeps, 0);
}
