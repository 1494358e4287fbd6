/* What the default policy learns, in simulated time on a host like the H100's. */
#include "engine/core/wait.h"

#include "tests/library/fixture.h"

#include <math.h>

SUITE(learning);

#define SETTLE 200

static const int64_t scales_ns[] = {MS, 5 * MS, 20 * MS};

Test(learning, a_steady_millisecond_is_cheap_and_prompt)
{
    attach_simulated("", NULL);
    play(steady, MS, SETTLE);
    struct score score = play(steady, MS, 500);
    CHECK_BETWEEN(score.cpu_share, 0, 0.06);
    CHECK_BETWEEN(score.late_ns, -US, 10 * US);
    detach_and_close();
}

Test(learning, a_lazy_driver_does_not_inflate_the_estimate)
{
    attach_simulated("lazy", NULL);
    for (int i = 0; i < 900; i++)
        late_for(rig_run(&rig, rig.queue, 20 * MS));
    int64_t start_ns = rig_now();
    for (int i = 0; i < 100; i++)
        late_for(rig_run(&rig, rig.queue, 20 * MS));
    CHECK_BETWEEN(rig_now() - start_ns, 2 * SECOND, 2.01 * SECOND);
    CHECK_BETWEEN(stats_of(queue).estimate_ns, 19 * MS, 21 * MS);
    detach_and_close();
}

/* Settled again: about as prompt and as cheap as before the change. */
TEST_EACH(learning, it_recovers_within_three_waits_of_a_lasting_change, 8 * COUNT_OF(scales_ns))
{
    const double factors[] = {0.25, 0.7, 1.5, 4};
    int64_t before_ns = scales_ns[*each / 8];
    int64_t after_ns = (int64_t)((double)before_ns * factors[*each % 4]);
    attach_simulated("", NULL);
    if (*each & 4)
        rig.sim->host->cold.count = 0;                      /* A host whose cores do not go cold. */
    play(steady, before_ns, (int)(4 * SECOND / before_ns)); /* It has learned the host too. */
    play(steady, after_ns, 3);
    struct score soon = play(steady, after_ns, 5);
    CHECK_BETWEEN(stats_of(queue).estimate_ns, after_ns - after_ns / 50,
                  after_ns + after_ns / 50 + 10 * US);
    play(steady, after_ns, SETTLE);
    struct score settled = play(steady, after_ns, 50);
    double soon_cost = soon.cpu_share * soon.round_ns + 10 * soon.late_ns;
    double settled_cost = settled.cpu_share * settled.round_ns + 10 * settled.late_ns;
    cr_assert(soon_cost < 2 * settled_cost, "from %lld to %lld ns: cost %.0f, later %.0f",
              (long long)before_ns, (long long)after_ns, soon_cost, settled_cost);
    detach_and_close();
}

/* Nothing tells these launches apart, and the estimator forgets the long one between times. */
static int64_t run_hidden(int64_t duration_ns, int rounds)
{
    int64_t before_ns = rig_cpu_ns();
    for (int i = 0; i < rounds; i++)
        late_for(rig_run(&rig, rig.queue, duration_ns));
    return rig_cpu_ns() - before_ns;
}

Test(learning, the_drivers_wait_finds_a_steady_end_until_that_has_cost_more_than_it_saves)
{
    attach_simulated("", "balanced,driver-wait=spins");
    run_hidden(MS, SETTLE);
    uint64_t blocked = rig.sim->counters().blocked;
    run_hidden(MS, 100);
    CHECK_BETWEEN(rig.sim->counters().blocked - blocked, 70, 100);
    run_hidden(200 * MS, 1);
    for (int i = 0; i < 10; i++) {
        run_hidden(MS, 500);
        CHECK_BETWEEN(run_hidden(200 * MS, 1), 0, 10 * MS);
    }
    detach_and_close();
}

TEST_EACH(learning, a_smaller_launch_is_not_slept_through, COUNT_OF(scales_ns))
{
    int64_t ticks = scales_ns[*each] / 1000;
    attach_simulated("", NULL);
    for (int i = 0; i < SETTLE; i++)
        late_for(launch_named(queue, "busy_sized", ticks, 1000, NULL));
    CHECK_BETWEEN(late_for(launch_named(queue, "busy_sized", ticks, 100, NULL)), 0,
                  50 * US + scales_ns[*each] / 100);
    detach_and_close();
}

TEST_EACH(learning, an_early_end_is_late_by_a_third_at_most, COUNT_OF(scales_ns))
{
    int64_t expected_ns = scales_ns[*each];
    attach_simulated("", NULL);
    for (int64_t percent = 2; percent < 100; percent += 6) {
        play(steady, expected_ns, SETTLE);
        CHECK_BETWEEN(late_for(launch(expected_ns * percent / 100)), 0, expected_ns / 3);
    }
    detach_and_close();
}

TEST_EACH(learning, long_steady_kernels_wake_little_more_than_the_bound_needs, 4)
{
    const int64_t durations_ns[] = {20 * MS, 35 * MS, 100 * MS, SECOND};
    attach_simulated("", NULL);
    rig.sim->host->cold.count = 0; /* So that it learns to take no tail. */
    play(steady, durations_ns[*each], 5 * SETTLE);
    struct score score = play(steady, durations_ns[*each], SETTLE);
    /* One poll in 5 ms, and from 250 ms on one in 2% of the time so far. */
    double duration_ms = (double)durations_ns[*each] / MS;
    double needed = fmin(duration_ms, 250) / 5 + 50 * log(fmax(duration_ms / 250, 1));
    CHECK_BETWEEN(score.wakeups, needed, 1.15 * needed + 5);
    CHECK_BETWEEN(score.cpu_share, 0, 0.03);
    CHECK_BETWEEN(score.late_ns, -US, durations_ns[*each] / 200);
    detach_and_close();
}

Test(learning, work_queued_ahead_is_counted)
{
    uint64_t seed = 1;
    attach_simulated("", NULL);
    play(steady, 2 * MS, 50);
    int64_t late_ns = 0, start_ns = rig_now(), cpu_before_ns = rig_cpu_ns();
    for (int round = 0; round < 100; round++) {
        for (int64_t ahead = rig_random_between(&seed, 0, 9); ahead > 0; ahead--)
            clReleaseEvent(launch(2 * MS));
        late_ns += late_for(launch(2 * MS));
    }
    CHECK_BETWEEN(late_ns / 100, 0, 50 * US);
    CHECK_BETWEEN(rig_cpu_ns() - cpu_before_ns, 0, (rig_now() - start_ns) / 20);
    detach_and_close();
}

Test(learning, host_work_before_the_wait_is_counted)
{
    uint64_t seed = 1;
    int64_t late_ns = 0;
    attach_simulated("", NULL);
    for (int round = -50; round < 100; round++) {
        cl_event event = launch(5 * MS);
        rig.sim->work(rig_random_between(&seed, 0, 4 * MS));
        int64_t each_ns = late_for(event);
        late_ns += round < 0 ? 0 : each_ns;
    }
    CHECK_BETWEEN(late_ns / 100, 0, 20 * US);
    CHECK_BETWEEN(stats_of(queue).estimate_ns, 4.75 * MS, 5.25 * MS);
    detach_and_close();
}

Test(learning, coarse_timers_do_not_lock_in_an_oversleep)
{
    attach_simulated("coarse-timers", NULL);
    play(steady, 4300 * US, SETTLE);
    struct score score = play(steady, 4300 * US, SETTLE);
    CHECK_BETWEEN(stats_of(queue).estimate_ns, 4085 * US, 4515 * US);
    CHECK_BETWEEN(score.late_ns, -US, 100 * US);
    CHECK_BETWEEN(score.cpu_share, 0, 1.6 / 4.3); /* It spins through a tick or two. */
    detach_and_close();
}

static cl_int return_at_once(void *did_not_wait)
{
    *(bool *)did_not_wait = true;
    return CL_SUCCESS;
}

Test(learning, a_drivers_call_that_does_not_wait_is_not_taken_for_the_end)
{
    bool did_not_wait = false;
    attach_simulated("", "native");
    cl_event event = launch(5 * MS);
    struct hywait__request request;
    hywait__read_options(&request, HYWAIT_FOREVER, NULL, NULL);
    const struct hywait__call call = {return_at_once, &did_not_wait, .did_not_wait = &did_not_wait};
    CHECK_EQUAL(hywait__drain(queue, &request, &call), CL_SUCCESS);
    cr_assert(did_not_wait && !hywait__queue_is_idle(queue));
    late_for(event);
    cr_assert(hywait__queue_is_idle(queue));
    detach_and_close();
}

Test(learning, a_spin_that_loses_half_its_time_is_not_taken_for_a_sleep)
{
    attach_simulated("", NULL);
    rig.sim->host->pause_chance = 0.5;
    rig.sim->host->pause_ns = 2 * MS;
    play(steady, 20 * MS, 3);
    CHECK_EQUAL(stats_of(queue).driver_wait_spins, 1);
    detach_and_close();
}
