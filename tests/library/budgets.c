/* Budgets and the power policy, in simulated time on a host like the H100's. */
#include "tests/library/fixture.h"

SUITE(budgets);

#define SHAPES 3
#define SLACK 1.2

static struct score under_budget(const char *policy, size_t shape)
{
    static const workload_fn shapes[SHAPES] = {steady, jittery, two_modes};
    attach_simulated("", policy);
    play(shapes[shape], 5 * MS, 300);
    struct score score = play(shapes[shape], 5 * MS, 1000);
    CHECK_EQUAL(stats_of(queue).unmet_budgets, 0);
    detach_and_close();
    return score;
}

/* Each budget is tried under both policies: it is slack under one, and has to steer the other. */
#define UNDER(settings) \
    under_budget(*each < SHAPES ? "balanced," settings : "power," settings, *each % SHAPES)

TEST_EACH(budgets, max_late_holds, 2 * (size_t)SHAPES)
{
    struct score score = UNDER("max-late=50us");
    CHECK_BETWEEN(score.late_ns, 0, SLACK * 50 * US);
    CHECK_BETWEEN(score.cpu_share, 0, 0.25);
}

TEST_EACH(budgets, max_slowdown_holds, 2 * (size_t)SHAPES)
{
    struct score score = UNDER("max-slowdown=1%");
    CHECK_BETWEEN(score.late_ns / score.round_ns, 0, SLACK * 0.01);
    CHECK_BETWEEN(score.cpu_share, 0, 0.25);
}

TEST_EACH(budgets, max_cpu_holds, 2 * (size_t)SHAPES)
{
    CHECK_BETWEEN(UNDER("max-cpu=3%").cpu_share, 0, SLACK * 0.03);
}

TEST_EACH(budgets, max_sleep_holds, 2 * (size_t)SHAPES)
{
    CHECK_BETWEEN(UNDER("max-sleep=1ms").longest_sleep_ns, 1, MS);
}

TEST_EACH(budgets, an_impossible_pair_is_reported, 2)
{
    attach_simulated("", *each ? "max-late=2us,max-cpu=1%" : "max-sleep=50us,max-cpu=1%");
    play(jittery, 5 * MS, 500);
    uint32_t unmet = stats_of(queue).unmet_budgets;
    cr_assert(unmet & (HYWAIT_MAX_LATE | HYWAIT_MAX_CPU));
    CHECK_EQUAL(unmet & HYWAIT_MAX_SLOWDOWN, 0);
    REQUIRE_OK(hywait_set_policy(queue, "max-cpu=50%"));
    play(jittery, 5 * MS, 500);
    CHECK_EQUAL(stats_of(queue).unmet_budgets, 0);
    detach_and_close();
}

TEST_EACH(budgets, power_beats_an_interrupt_driven_wait, 3)
{
    static const struct {
        int64_t duration_ns;
        double cpu_share;
        int64_t late_ns;
    } marks[] = {{MS, 0.05, 160 * US}, {5 * MS, 0.024, 330 * US}, {20 * MS, 0.005, 260 * US}};
    attach_simulated("", "power");
    play(steady, marks[*each].duration_ns, 50);
    struct score score = play(steady, marks[*each].duration_ns, 500);
    CHECK_BETWEEN(score.cpu_share, 0, marks[*each].cpu_share);
    CHECK_BETWEEN(score.late_ns, 0, marks[*each].late_ns);
    CHECK_BETWEEN(score.wakeups, 1, 3);
    detach_and_close();
}

Test(budgets, power_wakes_a_few_times_a_second_on_a_long_kernel)
{
    attach_simulated("", "power");
    play(steady, 5 * MS, 2); /* The first waits show that the driver spins. */
    for (int round = 0; round < 4; round++) {
        uint64_t before = rig.sim->counters().wakeups;
        late_for(launch_named(queue, "busy_sized", SECOND, 5, NULL));
        /* The bound on lateness needs 42. The first has no forecast, and starts with short sleeps.
         */
        CHECK_BETWEEN(rig.sim->counters().wakeups - before, 42, round ? 55 : 75);
    }
    detach_and_close();
}

Test(budgets, power_sees_both_modes)
{
    attach_simulated("", "power");
    play(two_modes, 5 * MS, 300);
    CHECK_BETWEEN(play(two_modes, 5 * MS, 1000).late_ns, 0, MS / 2);
    detach_and_close();
}
