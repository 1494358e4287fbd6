/* The simulated clock and host. */
#include "tests/support/check.h"

#include <criterion/redirect.h>
#include <signal.h>

static struct rig rig;
static const struct hywait__simulated_clock *clock_in_use;

static void open_rig(void)
{
    rig = rig_open("");
    clock_in_use = rig_simulate(&rig, 1);
}

static void close_rig(void)
{
    rig_close(&rig);
}

TestSuite(simulated_time, .init = open_rig, .fini = close_rig, .timeout = 120);

static int64_t overshoot_of(int64_t sleep_ns, int64_t slack_ns)
{
    int64_t until_ns = rig_now() + sleep_ns;
    clock_in_use->sleep(NULL, 0, until_ns, slack_ns);
    return rig_now() - until_ns;
}

Test(simulated_time, sleeps_follow_the_curves)
{
    rig.sim->host->noise = 0;
    CHECK_BETWEEN(overshoot_of(100 * US, 0), 5 * US, 5 * US + 100);
    CHECK_BETWEEN(overshoot_of(100 * US, 50 * US), 55 * US, 57 * US);
    CHECK_BETWEEN(overshoot_of(6 * MS, 0), 57 * US, 58 * US);
    int64_t before_ns = rig_cpu_ns();
    CHECK_BETWEEN(overshoot_of(SECOND, 0), 90 * US, 91 * US);
    CHECK_BETWEEN(rig_cpu_ns() - before_ns, 45 * US, 46 * US);
    CHECK_EQUAL(rig.sim->counters().wakeups, 4);
}

static int64_t overshoots_with_seed(uint64_t seed)
{
    rig_simulate(&rig, seed);
    return overshoot_of(MS, 0) * SECOND + overshoot_of(5 * MS, 0);
}

Test(simulated_time, the_seed_decides_the_noise)
{
    CHECK_EQUAL(overshoots_with_seed(7), overshoots_with_seed(7));
    cr_assert_neq(overshoots_with_seed(7), overshoots_with_seed(8));
}

static int64_t round_trip_after(int sleeps, int64_t each_ns)
{
    for (int i = 0; i < sleeps; i++)
        rig_sleep(each_ns);
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", US);
    int64_t start_ns = rig_now();
    clEnqueueTask(rig.queue, kernel, 0, NULL, NULL);
    clFinish(rig.queue);
    int64_t taken_ns = rig_now() - start_ns;
    clReleaseKernel(kernel);
    return taken_ns;
}

Test(simulated_time, deep_sleep_slows_the_next_enqueue)
{
    rig.sim->host->noise = 0;
    CHECK_BETWEEN(round_trip_after(0, 0), 10 * US, 11 * US);
    CHECK_BETWEEN(round_trip_after(1, 6 * MS), 53 * US, 54 * US);
    CHECK_BETWEEN(round_trip_after(35, 170 * US), 10 * US, 11 * US);
}

Test(simulated_time, a_marker_takes_most_of_the_cold_away)
{
    rig.sim->host->noise = 0;
    rig_sleep(6 * MS);
    int64_t start_ns = rig_now();
    clEnqueueMarkerWithWaitList(rig.queue, 0, NULL, NULL);
    CHECK_BETWEEN(rig_now() - start_ns, 14 * US, 15 * US);
    CHECK_BETWEEN(round_trip_after(0, 0), 22 * US, 23 * US);
}

static void set_word(void *word)
{
    atomic_store((_Atomic uint32_t *)word, 1);
}

Test(simulated_time, an_action_ends_a_sleep_by_changing_its_word)
{
    _Atomic uint32_t word = 0;
    int64_t start_ns = rig_now();
    rig.sim->at(start_ns + 2 * MS, set_word, (void *)&word);
    clock_in_use->sleep(&word, 0, INT64_MAX, 0);
    CHECK_BETWEEN(rig_now() - start_ns, 2 * MS, 2 * MS + 50 * US);
}

Test(simulated_time, a_long_spin_is_cheap_and_still_prompt)
{
    cl_event event = rig_run(&rig, rig.queue, SECOND);
    while (rig_status(event) != CL_COMPLETE)
        continue;
    CHECK_BETWEEN(rig_now() - rig.sim->end_ns(event), 0, 500);
    CHECK_BETWEEN(rig.sim->counters().queries, 1000, 250000);
    CHECK_BETWEEN(rig_cpu_ns(), SECOND, SECOND + MS);
    clReleaseEvent(event);
}

Test(simulated_time, host_work_overlaps_the_device)
{
    cl_event event = rig_run(&rig, rig.queue, MS);
    CHECK_EQUAL(rig.sim->end_ns(event), -1);
    rig.sim->work(2 * MS);
    CHECK_BETWEEN(rig_now() - rig.sim->end_ns(event), MS - 10 * US, MS);
    CHECK_BETWEEN(rig_cpu_ns(), 2 * MS, 2 * MS + 10 * US);
    clReleaseEvent(event);
}

static int64_t ms_for_100_ms_of_work(uint64_t seed)
{
    rig_simulate(&rig, seed);
    int64_t start_ns = rig_now(), before_ns = rig_cpu_ns();
    rig.sim->work(100 * MS);
    CHECK_BETWEEN(rig_cpu_ns() - before_ns, 100 * MS, 100 * MS + 10 * US);
    return (rig_now() - start_ns) / MS;
}

Test(simulated_time, seeded_pauses_take_time_but_no_cpu)
{
    rig.sim->host->pause_chance = 0.2;
    rig.sim->host->pause_ns = 3 * MS;
    int64_t taken_ms = ms_for_100_ms_of_work(1);
    CHECK_BETWEEN(rig.sim->counters().pauses, 10, 30);
    CHECK_EQUAL(taken_ms, 100 + 3 * rig.sim->counters().pauses);
    CHECK_EQUAL(ms_for_100_ms_of_work(1), taken_ms);
    cr_assert_neq(ms_for_100_ms_of_work(2), taken_ms);
}

Test(simulated_time, pauses_strike_spins_and_wake_ups)
{
    rig.sim->host->pause_chance = 1;
    rig.sim->host->pause_ns = 7 * MS;
    int64_t start_ns = rig_now();
    clReleaseEvent(rig_run(&rig, rig.queue, 10 * MS));
    clFinish(rig.queue);
    CHECK_EQUAL((rig_now() - start_ns + MS / 2) / MS, 16);
    CHECK_BETWEEN(rig_cpu_ns(), 2 * MS, 2 * MS + 10 * US);
    CHECK_BETWEEN(overshoot_of(MS, 0), 7 * MS, 7 * MS + 50 * US);
}

Test(simulated_time, a_wait_that_cannot_end_aborts, .signal = SIGABRT)
{
    cr_redirect_stderr();
    cl_event gate = rig_user_event(&rig);
    clWaitForEvents(1, &gate);
}

Test(simulated_time, a_hundred_thousand_pending_commands_leave_nothing_behind)
{
    cl_command_queue loose = rig_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    uint64_t objects = rig.sim->counters().live_objects;
    for (int i = 0; i < 50000; i++) {
        clReleaseEvent(rig_run(&rig, loose, SECOND));
        clEnqueueMarkerWithWaitList(loose, 0, NULL, NULL);
    }
    CHECK_EQUAL(rig.sim->counters().live_objects, objects + 100000);
    clFinish(loose);
    CHECK_EQUAL(rig.sim->counters().live_objects, objects);
    clReleaseCommandQueue(loose);
}
