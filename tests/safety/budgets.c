/* A budget for one wait or one kernel is honoured. */
#include "tests/safety/bound.h"
#include "tests/support/check.h"
#include "tests/support/each.h"

#include <stdlib.h>

TestSuite(budgets, .timeout = 120);

static int wait_under(const char *policy)
{
    struct hywait_options options = {.size = sizeof options, .policy = policy};
    return hywait_wait(simulation_launch((struct launch){.duration_ns = 50 * MS}), HYWAIT_FOREVER,
                       &options, NULL);
}

/* Mean lateness, once the budget has had time to settle. */
static int64_t mean_lateness_ns(const char *policy)
{
    const struct hywait_options options = {.size = sizeof options, .policy = policy};
    uint64_t seed = 1;
    int64_t late_ns = 0;
    for (int i = -200; i < 200; i++) {
        int64_t duration_ns = rig_random_between(&seed, 4 * MS, 6 * MS);
        cl_event event = simulation_launch((struct launch){.duration_ns = duration_ns});
        REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, &options, NULL));
        late_ns += i < 0 ? 0 : rig_now() - rig.sim->end_ns(event);
    }
    return late_ns / 200;
}

Test(budgets, one_wait_honours_a_lateness_budget)
{
    simulation_open("", "balanced", LIBRARY_WAIT, 1);
    CHECK_BETWEEN(mean_lateness_ns("power"), 100 * US, INT64_MAX);
    CHECK_BETWEEN(mean_lateness_ns("power,max-late=50us"), 0, 60 * US);
    CHECK_BETWEEN(mean_lateness_ns("power,max-slowdown=1%"), 0, 60 * US);
}

Test(budgets, a_kernel_rule_honours_a_lateness_budget)
{
    setenv("HYWAIT_QUEUE", "kernel:*solver=power,max-late=50us", 1);
    simulation_open("", "power", DROP_IN_FINISH, 1);
    uint64_t seed = 1;
    int64_t late_ns = 0;
    for (int i = -200; i < 200; i++) {
        struct launch launch = {.duration_ns = rig_random_between(&seed, 4 * MS, 6 * MS)};
        int64_t each_ns = simulation_round(launch).late_ns;
        late_ns += i < 0 ? 0 : each_ns;
    }
    CHECK_BETWEEN(late_ns / 200, 0, 60 * US);
}

Test(budgets, one_wait_honours_max_sleep)
{
    simulation_open("", "power,driver-wait=spins", LIBRARY_WAIT, 1);
    for (int i = 0; i < 20; i++)
        REQUIRE_OK(wait_under("power,max-sleep=1ms"));
    CHECK_BETWEEN(rig.sim->counters().longest_sleep_ns, MS / 2, MS + OVERSHOOT_NS);
    REQUIRE_OK(wait_under(NULL));
    CHECK_BETWEEN(rig.sim->counters().longest_sleep_ns, 2 * MS, INT64_MAX);
}

TEST_EACH(budgets, a_kernel_rule_honours_max_sleep, DROP_IN_WAYS)
{
    setenv("HYWAIT_QUEUE", "kernel:*solver=power,max-sleep=1ms", 1);
    simulation_open("", "power,driver-wait=spins", (enum way) * each, 1);
    for (int i = 0; i < 20; i++)
        simulation_round((struct launch){.duration_ns = 50 * MS});
    CHECK_BETWEEN(rig.sim->counters().longest_sleep_ns, MS / 2, MS + OVERSHOOT_NS);
}
