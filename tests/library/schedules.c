/* The engine finds, by trial, the shape of wait that suits the host, and follows a change in it. */
#include "tests/library/fixture.h"

TestSuite(schedules, .timeout = 120);

#define KERNEL_NS (6 * MS)
#define SETTLING_WAITS 6000

static void make_host(double warming_share, int64_t cold_factor)
{
    static struct simgpu_curve usual;
    if (!usual.count)
        usual = rig.sim->host->cold;
    rig.sim->host->warming_share = warming_share;
    for (size_t i = 0; i < usual.count; i++)
        rig.sim->host->cold.points[i].value_ns = cold_factor * usual.points[i].value_ns;
}

static struct score settle_and_play(int64_t kernel_ns)
{
    play(steady, kernel_ns, SETTLING_WAITS);
    return play(steady, kernel_ns, 500);
}

Test(schedules, where_deep_sleeps_cost_nothing_there_is_no_tail)
{
    attach_simulated("", "balanced");
    make_host(0, 0);
    CHECK_BETWEEN(settle_and_play(KERNEL_NS).wakeups, 1, 6);
    CHECK_BETWEEN(settle_and_play(3 * MS).wakeups, 1, 6);
    detach_and_close();
}

Test(schedules, where_a_tail_is_enough_the_rest_is_slept_deeply)
{
    attach_simulated("", "balanced");
    make_host(0.3, 1);
    struct score score = settle_and_play(KERNEL_NS);
    CHECK_BETWEEN(score.wakeups, 8, 26);
    CHECK_BETWEEN(score.late_ns, -US, 5 * US);
    detach_and_close();
}

Test(schedules, where_any_deep_sleep_is_dear_none_is_taken)
{
    attach_simulated("", "balanced");
    make_host(5, 4);
    struct score score = settle_and_play(KERNEL_NS);
    CHECK_BETWEEN(score.wakeups, 30, 40);
    CHECK_BETWEEN(score.late_ns, -US, 5 * US);
    detach_and_close();
}

Test(schedules, a_change_in_the_host_is_noticed)
{
    attach_simulated("", "balanced");
    make_host(0, 0);
    CHECK_BETWEEN(settle_and_play(KERNEL_NS).wakeups, 1, 6);
    make_host(5, 4);
    CHECK_BETWEEN(settle_and_play(KERNEL_NS).late_ns, -US, 5 * US);
    make_host(0, 0);
    play(steady, KERNEL_NS, SETTLING_WAITS);
    CHECK_BETWEEN(settle_and_play(KERNEL_NS).wakeups, 1, 6);
    detach_and_close();
}

Test(schedules, cold_that_builds_up_after_a_trial_is_noticed)
{
    attach_simulated("", "balanced,driver-wait=spins");
    rig.sim->host->lasting_share = 0.95;
    make_host(0.3, 2);
    play(steady, KERNEL_NS, 16);
    CHECK_BETWEEN(play(steady, KERNEL_NS, 1000).late_ns, -US, 2 * US);
    detach_and_close();
}

Test(schedules, a_short_run_gains_too)
{
    attach_simulated("", "balanced,driver-wait=spins");
    make_host(0, 0);
    play(steady, 20 * MS, 50);
    CHECK_BETWEEN(play(steady, 20 * MS, 30).wakeups, 1, 12);
    detach_and_close();
}

Test(schedules, power_takes_no_tail_however_much_it_would_gain)
{
    attach_simulated("", "power");
    make_host(0.1, 4);
    CHECK_BETWEEN(settle_and_play(KERNEL_NS).wakeups, 1, 3);
    detach_and_close();
}
