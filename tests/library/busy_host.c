/* Waiting on a host that is busy, and after it has been. In simulated time. */
#include "engine/core/queue.h"
#include "engine/opencl/cl.h"
#include "engine/os/pressure.h"
#include "tests/library/fixture.h"

SUITE(busy_host);

static const int64_t kernels_ns[] = {300 * US, 2 * MS, 20 * MS};

static struct score play_for(int64_t kernel_ns, int64_t length_ns)
{
    return play(steady, kernel_ns, (int)(length_ns / kernel_ns));
}

static void scale(struct simgpu_curve *curve, int64_t factor)
{
    for (size_t i = 0; i < curve->count; i++)
        curve->points[i].value_ns *= factor;
}

#define SPELLS 5

static void begin_spell(struct simgpu_host *host, size_t spell)
{
    static const double pause_chances[SPELLS] = {0.1, 0.4, 0.9};
    host->pause_chance = pause_chances[spell];
    host->pause_ns = 3 * MS;
    scale(&host->overshoot, spell == 3 ? 30 : 1);
    scale(&host->cpu, spell == 4 ? 30 : 1);
}

static double cost_ns(struct score score)
{
    return score.cpu_share * score.round_ns + 10 * score.late_ns;
}

TEST_EACH(busy_host, waits_are_as_cheap_again_after_a_bad_spell, COUNT_OF(kernels_ns) * SPELLS)
{
    int64_t kernel_ns = kernels_ns[*each / SPELLS];
    attach_simulated("", NULL);
    const struct simgpu_host quiet = *rig.sim->host;
    play_for(kernel_ns, SECOND);
    double before_ns = cost_ns(play_for(kernel_ns, 2 * SECOND));
    begin_spell(rig.sim->host, *each % SPELLS);
    play_for(kernel_ns, SECOND);
    *rig.sim->host = quiet;
    play_for(kernel_ns, 5 * SECOND);
    double after_ns = cost_ns(play_for(kernel_ns, 2 * SECOND));
    cr_assert_lt(after_ns, 1.4 * before_ns, "case %zu: %.0f ns a wait, and %.0f before", *each,
                 after_ns, before_ns);
    detach_and_close();
}

TEST_EACH(busy_host, a_program_that_starts_in_a_bad_spell_comes_to_sleep, SPELLS)
{
    attach_simulated("", NULL);
    const struct simgpu_host quiet = *rig.sim->host;
    begin_spell(rig.sim->host, *each);
    play_for(MS, SECOND);
    *rig.sim->host = quiet;
    play_for(MS, 5 * SECOND);
    CHECK_BETWEEN(play_for(MS, SECOND).cpu_share, 0, 0.1);
    detach_and_close();
}

Test(busy_host, trying_slow_timers_again_costs_little)
{
    attach_simulated("coarse-timers", NULL);
    play_for(300 * US, SECOND);
    CHECK_BETWEEN(play_for(300 * US, 3 * SECOND).late_ns, -US, 300 * US / 50);
    detach_and_close();
}

Test(busy_host, a_policy_that_only_sleeps_does_not_take_sleeps_too_short_to_save)
{
    attach_simulated("", "futex");
    const struct simgpu_host quiet = *rig.sim->host;
    begin_spell(rig.sim->host, 2);
    play_for(20 * MS, SECOND);
    *rig.sim->host = quiet;
    CHECK_BETWEEN(play_for(20 * MS, 200 * MS).cpu_share, 0, 0.25);
    detach_and_close();
}

/* Each sleep is a chance to lose the core, so a flurry of short ones is the worst answer. */
TEST_EACH(busy_host, late_wake_ups_do_not_pass_for_wrong_forecasts, 2)
{
    int64_t kernel_ns = *each ? MS : 250 * US;
    attach_simulated("", NULL);
    double quiet_wakeups = play_for(kernel_ns, SECOND).wakeups;
    rig.sim->host->pause_chance = 0.02;
    rig.sim->host->pause_ns = 3 * MS;
    play_for(kernel_ns, SECOND);
    CHECK_BETWEEN(play_for(kernel_ns, 2 * SECOND).wakeups, 1, 1.5 * quiet_wakeups);
    detach_and_close();
}

static cl_int preempt_some_last_queries(cl_event event, cl_event_info name, size_t room,
                                        void *value, size_t *size)
{
    static unsigned ends;
    cl_int result = clGetEventInfo(event, name, room, value, size);
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value == CL_COMPLETE &&
        ends++ % 10 >= 7)
        rig_sleep(MS);
    return result;
}

TEST_EACH(busy_host, preempted_queries_do_not_pass_for_a_driver_that_blocks, 2)
{
    int64_t kernel_ns = *each ? 5 * MS : 500 * US;
    attach_simulated("", NULL);
    play(steady, kernel_ns, 20);
    hywait__cl.clGetEventInfo = preempt_some_last_queries;
    for (int i = 0; i < 200; i++) {
        /* A marker is never seen running, which would clear the driver. */
        clReleaseEvent(launch(kernel_ns));
        REQUIRE_OK(hywait_finish(queue, HYWAIT_FOREVER, NULL));
        cr_assert(hywait__driver_is_pollable(queue->driver), "after %d waits", i);
    }
    detach_and_close();
}

/* One of the driver's waits, which spins for the first time and is off its core for the second. */
static void block(struct hywait__driver *driver, int64_t spin_ns, int64_t idle_ns)
{
    struct hywait__block measured = {0};
    hywait__driver_begin_block(driver, &measured);
    rig.sim->work(spin_ns);
    rig_sleep(idle_ns);
    hywait__driver_end_block(driver, &measured, true);
}

Test(busy_host, a_spin_that_shares_its_core_with_many_is_still_a_spin)
{
    attach_simulated("", NULL);
    struct hywait__driver *driver = queue->driver;
    for (int i = 0; i < 3; i++)
        block(driver, 2 * MS, 28 * MS);
    CHECK_EQUAL(driver->wait, HYWAIT_DRIVER_SPINS);
    for (int i = 0; i < 10; i++) {
        block(driver, i % 3 ? 10 * US : MS, 3 * MS);
        CHECK_EQUAL(driver->wait, HYWAIT_DRIVER_SPINS);
    }
    for (int i = 0; i < 4; i++)
        block(driver, 10 * US, 3 * MS);
    CHECK_EQUAL(driver->wait, HYWAIT_DRIVER_SLEEPS);
    detach_and_close();
}

static void lose_core(void *unused)
{
    (void)unused;
    rig_sleep(3 * MS);
}

Test(busy_host, a_rival_is_noticed_though_the_work_always_ends_in_its_turn)
{
    attach_simulated("", "latency,driver-wait=spins,polling=works");
    for (int i = 0; i < 20 && !hywait__core_is_contended(rig_now()); i++) {
        cl_event event = launch(MS);
        rig.sim->at(rig_now() + MS / 2, lose_core, NULL);
        REQUIRE_OK(hywait_wait(event, hywait_after(SECOND), NULL, NULL));
        clReleaseEvent(event);
    }
    cr_assert(hywait__core_is_contended(rig_now()));
    detach_and_close();
}
