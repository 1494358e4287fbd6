/* Programs that launch without waiting, on a driver whose queue fills, in simulated time. */
#include "engine/status/page.h"
#include "tests/safety/simulation.h"
#include "tests/support/check.h"
#include "tests/support/each.h"
#include "tools/dropin/report_buffer.h"

#include <stdlib.h>

#define FILLS "spin-wait,queue-depth=1020"
#define POLLED ",polling=works" /* The warm-up may make too few polls to show that. */
#define KERNEL_NS (60 * US)

TestSuite(flood, .timeout = 120);

struct run {
    const char *quirks, *policy;
    void (*warm_up)(void); /* Not measured; may be NULL. */
    void (*program)(void);
};

static struct cost {
    uint64_t markers, queries;
    int64_t elapsed_ns, cpu_ns;
    int64_t device_ns; /* Until the last command ended. */
} stock, ours;

static void measure(const void *input, void *result)
{
    const struct run *run = input;
    simulation_open(run->quirks, run->policy, DROP_IN_READ, 1);
    /* These show whether the driver spins. */
    for (int i = 0; i < 20; i++)
        simulation_round((struct launch){.duration_ns = 5 * MS});
    if (run->warm_up)
        run->warm_up();
    struct simgpu_counters before = rig.sim->counters();
    int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
    run->program();
    struct simgpu_counters after = rig.sim->counters();
    *(struct cost *)result = (struct cost){
        after.markers - before.markers, after.queries - before.queries, rig_now() - start_ns,
        rig_cpu_ns() - start_cpu_ns, after.last_end_ns - start_ns};
}

static void compare(struct run run)
{
    run_apart(measure, &run, &ours, sizeof ours);
    run.policy = NULL;
    run_apart(measure, &run, &stock, sizeof stock);
}

static void launch_many(int count, int64_t duration_ns)
{
    for (int i = 0; i < count; i++)
        simulation_launch((struct launch){.duration_ns = duration_ns});
}

static void flood_once(void)
{
    launch_many(5000, KERNEL_NS);
    simulation_wait();
}

static void flood_in_bursts(void)
{
    for (int i = 0; i < 5; i++)
        flood_once();
}

/* As a network's layers do: most kernels are tiny, and a few take all the time. */
static void flood_unevenly(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < 40000; i++)
        launch_many(1, i % 1000 < 300 ? 4 * US : rig_random_between(&seed, 2 * US, 200 * US));
    REQUIRE_OK(cl.clFinish(queue));
}

/* What the launches themselves cost: the CPU time on a queue with room for them all. */
static int64_t own_cpu_ns(struct run run)
{
    struct cost roomy;
    run.quirks = "spin-wait";
    run_apart(measure, &run, &roomy, sizeof roomy);
    return roomy.cpu_ns;
}

static const char *const depths[] = {FILLS, "spin-wait,queue-depth=400",
                                     "spin-wait,queue-depth=3000", FILLS ",lazy"};

TEST_EACH(flood, is_held_asleep_at_full_speed, COUNT_OF(depths))
{
    struct run run = {depths[*each], "balanced", flood_in_bursts, flood_in_bursts};
    compare(run);
    CHECK_BETWEEN(stock.cpu_ns, stock.elapsed_ns * 9 / 10, INT64_MAX);
    CHECK_BETWEEN(ours.cpu_ns, 0, own_cpu_ns(run) + ours.elapsed_ns * 3 / 100);
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 1003 / 1000);
}

static const char *const sleeping_policies[] = {"balanced" POLLED, "power" POLLED, "futex" POLLED,
                                                "balanced,max-late=20us" POLLED};

TEST_EACH(flood, of_uneven_kernels_never_lets_the_device_idle, COUNT_OF(sleeping_policies))
{
    compare((struct run){FILLS, sleeping_policies[*each], .program = flood_unevenly});
    CHECK_BETWEEN(ours.cpu_ns, 0, stock.cpu_ns / 5);
    CHECK_BETWEEN(ours.device_ns, 0, stock.device_ns * 1003 / 1000);
}

/* Gives the holds' figures. The host loses the core for so long at one wake-up in twenty. */
static const _Atomic int64_t *report_flood(int64_t pause_ns)
{
    setenv("HYWAIT_REPORT", "/dev/null", 1);
    simulation_open(FILLS, "balanced,driver-wait=spins" POLLED, DROP_IN_READ, 1);
    launch_many(5000, KERNEL_NS);
    rig.sim->host->pause_chance = 0.05;
    rig.sim->host->pause_ns = pause_ns;
    launch_many(10000, KERNEL_NS);
    const struct report_buffer *buffer = report_join();
    REQUIRE(buffer);
    for (uint32_t i = 0; i < buffer->kernel_count; i++)
        if (strcmp(buffer->kernels[i].row.name, "(full queue)") == 0)
            return buffer->kernels[i].row.figures;
    rig_abort(__FILE__, __LINE__, "finding the holds", -1);
}

/* The device has about 50 ms of work behind each hold. */
Test(flood, is_not_shown_as_late_while_the_device_has_work)
{
    const _Atomic int64_t *figures = report_flood(10 * MS);
    CHECK_BETWEEN(figures[FIGURE_WAITS], 100, INT64_MAX);
    CHECK_BETWEEN(figures[FIGURE_WORST_BOUND_NS], 10 * MS, INT64_MAX);
    CHECK_EQUAL(figures[FIGURE_LATE_NS], 0);
    CHECK_EQUAL(figures[FIGURE_WORST_LATE_NS], 0);
    const struct hywait__row *status = &hywait__page->rows[HYWAIT__SHARED_ROW + 1];
    CHECK_EQUAL(status->totals.of[HYWAIT__WAITS], figures[FIGURE_WAITS]);
    CHECK_EQUAL(status->totals.of[HYWAIT__LATE_NS], 0);
    CHECK_EQUAL(status->worst_late_ns, 0);
}

Test(flood, is_shown_as_late_for_the_time_that_the_device_had_none)
{
    CHECK_BETWEEN(report_flood(200 * MS)[FIGURE_WORST_LATE_NS], 100 * MS, INT64_MAX);
}

static void only_launch(void)
{
    launch_many(6000, KERNEL_NS);
}

static void launch_slower_than_the_device(void)
{
    for (int i = 0; i < 6000; i++) {
        launch_many(1, KERNEL_NS);
        rig.sim->work(2 * KERNEL_NS);
    }
}

static void launch_behind_a_user_event(void)
{
    REQUIRE(cl.clCreateUserEvent(rig.context, NULL));
    only_launch();
}

static const struct run not_held[] = {
    {"spin-wait", "balanced" POLLED, .program = only_launch},
    {FILLS, "balanced" POLLED, .program = launch_slower_than_the_device},
    {FILLS, "balanced" POLLED, .program = launch_behind_a_user_event},
    {"sleep-wait,queue-depth=1020", "balanced" POLLED, .program = only_launch},
    {FILLS ",cpu-device", "balanced" POLLED, .program = only_launch},
    {FILLS, "native" POLLED, .program = only_launch},
    {FILLS, "spin" POLLED, .program = only_launch},
};

TEST_EACH(flood, gets_no_extra_call_unless_it_can_be_held, COUNT_OF(not_held))
{
    compare(not_held[*each]);
    CHECK_EQUAL(ours.markers, 0);
    CHECK_EQUAL(ours.queries, 0);
}

static void stay_below_the_limit(void)
{
    for (int burst = 0; burst < 20; burst++) {
        launch_many(500, KERNEL_NS);
        simulation_wait();
    }
}

static void flood_and_then_stop(void)
{
    flood_in_bursts();
    stay_below_the_limit();
}

Test(flood, gets_no_more_markers_once_it_is_over)
{
    struct cost never_flooded;
    struct run run = {FILLS, "balanced" POLLED, stay_below_the_limit, stay_below_the_limit};
    run_apart(measure, &run, &never_flooded, sizeof never_flooded);
    run.warm_up = flood_and_then_stop;
    run_apart(measure, &run, &ours, sizeof ours);
    /* A lap's markers would be 156. The waits' own vary with what they have learned. */
    CHECK_BETWEEN(ours.markers, 0, never_flooded.markers + 20);
}

/* Each burst has a few slow launches, far down a queue that never fills. */
static void launch_slowly_at_one_place(void)
{
    int64_t usual_ns = rig.sim->costs->enqueue_ns;
    for (int burst = 0; burst < 30; burst++) {
        for (int i = 0; i < 896; i++) {
            rig.sim->costs->enqueue_ns = i >= 750 && i < 810 ? 30 * US : usual_ns;
            launch_many(1, KERNEL_NS);
        }
        int64_t launched_ns = rig_now();
        simulation_wait();
        REQUIRE(rig_now() - launched_ns > 700 * KERNEL_NS);
    }
}

Test(flood, is_not_suspected_for_slow_launches_alone)
{
    compare((struct run){FILLS, "balanced" POLLED, .program = launch_slowly_at_one_place});
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 101 / 100);
}

/* The host is the slower for a while after each flood, so it needs all of its lead. */
static void flood_and_then_compute(void)
{
    for (int burst = 0; burst < 40; burst++) {
        launch_many(4000, KERNEL_NS);
        rig.sim->work(80 * MS);
        simulation_wait();
    }
}

Test(flood, is_left_alone_if_the_program_needs_its_lead)
{
    compare((struct run){FILLS, "balanced" POLLED, .program = flood_and_then_compute});
    CHECK_BETWEEN(ours.elapsed_ns, 0, stock.elapsed_ns * 1006 / 1000);
}

/* The long kernel stands for one that runs until the program, further on, sets a flag. */
static void stop_short_of_a_full_queue_behind_a_long_kernel(void)
{
    launch_many(1, 4 * SECOND);
    launch_many(980, KERNEL_NS);
}

Test(flood, is_held_for_only_a_few_laps_if_the_device_stands_still)
{
    compare((struct run){FILLS, "balanced" POLLED, flood_in_bursts,
                         stop_short_of_a_full_queue_behind_a_long_kernel});
    CHECK_BETWEEN(ours.elapsed_ns - stock.elapsed_ns, 2 * MS, 40 * MS);
}
