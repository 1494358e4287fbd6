/* However wrong the forecast or the policy, every way to wait keeps the bound on lateness. */
#include "tests/safety/bound.h"
#include "tests/support/check.h"
#include "tests/support/each.h"

#include <hywait/policy.h>
#include <math.h>
#include <stdio.h>

#define TRICKS 24

TestSuite(bounds, .timeout = 120);

static const struct policy {
    const char *name;
    struct bound bound;
} policies[] = {{"latency", LATENCY_BOUND}, {"balanced", BALANCED_BOUND},
                {"futex", BALANCED_BOUND},  {"uring", BALANCED_BOUND},
                {"power", POWER_BOUND},     {"oversleep", POWER_BOUND}};
#define POLICIES COUNT_OF(policies)
#define BUILT_IN (POLICIES - 1)

static uint64_t random_state;
static char title[128];

static struct bound open_case(size_t index, const char *settings)
{
    const struct policy *policy = &policies[index / WAYS];
    char spec[96];
    snprintf(spec, sizeof spec, "%s%s", policy->name, settings);
    snprintf(title, sizeof title, "%s, %s", way_names[index % WAYS], spec);
    random_state = index;
    REQUIRE_OK(hywait_register_policy(&hywait_plugin));
    simulation_open("", spec, (enum way)(index % WAYS), index);
    return policy->bound;
}

static int64_t between(int64_t least, int64_t most)
{
    return rig_random_between(&random_state, least, most);
}

/* Each order of magnitude is as likely as the next. */
static int64_t any_scale(int64_t least, int64_t most)
{
    return (int64_t)((double)least *
                     pow((double)most / (double)least, (double)between(0, 1000) / 1000));
}

static void check_round(struct launch launch, int64_t host_ns, struct bound bound)
{
    simulation_launch(launch);
    rig.sim->work(host_ns);
    struct wait wait = simulation_wait();
    cr_assert_leq(wait.late_ns, allowed_ns(bound, wait), "%s: a wait of %.3f ms was %.3f ms late",
                  title, (double)wait.needed_ns / MS, (double)wait.late_ns / MS);
}

/* Durations that are steady, or that follow the argument or the size, and then any at all. */
static void mislead(struct bound bound, int tricks)
{
    for (int trick = 0; trick < tricks; trick++) {
        int64_t unit_ns = any_scale(100, 2 * MS), clue = between(0, 2);
        for (int64_t left = between(3, 25); left > 0; left--) {
            int64_t units = clue ? between(100, 500) : 300;
            check_round((struct launch){units * unit_ns, clue == 1 ? (cl_int)units : trick,
                                        clue == 2 ? (size_t)units : 1},
                        0, bound);
        }
        for (int64_t left = between(1, 3); left > 0; left--) {
            struct launch launch = {any_scale(US, 2 * SECOND), trick, 1};
            if (clue == 1)
                launch.limit = between(0, 3) ? (cl_int)any_scale(1, CL_INT_MAX) : -1;
            if (clue == 2)
                launch.items = (size_t)any_scale(1, CL_INT_MAX);
            check_round(launch, between(0, 1) ? any_scale(US, 30 * MS) : 0, bound);
        }
    }
    cr_assert_gt(rig.sim->counters().wakeups, (uint64_t)tricks, "%s: it hardly slept", title);
}

TEST_EACH(bounds, hold_under_wrong_forecasts, POLICIES *WAYS)
{
    mislead(open_case(*each, ""), TRICKS);
}

TEST_EACH(bounds, a_short_max_sleep_replaces_them, POLICIES *WAYS)
{
    open_case(*each, ",max-sleep=400us");
    mislead((struct bound){.floor_ns = 400 * US}, TRICKS / 3);
}

TEST_EACH(bounds, a_long_max_sleep_replaces_them, POLICIES *WAYS)
{
    open_case(*each, ",max-sleep=40ms");
    mislead((struct bound){.floor_ns = 40 * MS}, TRICKS / 3);
}

TEST_EACH(bounds, max_sleep_can_lift_them, WAYS)
{
    open_case(BUILT_IN * WAYS + *each, ",length=hour,max-sleep=80ms,driver-wait=spins");
    for (int i = 0; i < 10; i++)
        simulation_round((struct launch){.duration_ns = 200 * MS});
    int64_t longest_ns = rig.sim->counters().longest_sleep_ns;
    cr_assert(longest_ns > 70 * MS && longest_ns < 80 * MS + OVERSHOOT_NS,
              "%s: the longest sleep was %.3f ms", title, (double)longest_ns / MS);
}

/* The short kernels would be late by four fifths of the floor if they were overslept. */
TEST_EACH(bounds, two_waits_mend_an_oversleep, BUILT_IN *WAYS)
{
    struct bound bound = open_case(*each, "");
    for (int trick = 0; trick < TRICKS / 3; trick++) {
        int64_t long_ns = any_scale(4 * bound.floor_ns, 400 * MS);
        int64_t short_ns = between(bound.floor_ns / 20, bound.floor_ns / 5);
        for (int64_t left = between(3, 40); left > 0; left--)
            simulation_round((struct launch){.duration_ns = long_ns});
        REQUIRE_OK(cl.clFinish(queue)); /* Feeding leaves a long kernel in flight. */
        for (int i = 1; i <= 20; i++) {
            int64_t late_ns = simulation_round((struct launch){.duration_ns = short_ns}).late_ns;
            cr_assert(i <= 2 || late_ns < bound.floor_ns / 4,
                      "%s: after kernels of %.3f ms, wait %d for %.3f ms was %.3f ms late", title,
                      (double)long_ns / MS, i, (double)short_ns / MS, (double)late_ns / MS);
        }
    }
}

TEST_EACH(bounds, hold_for_a_port_entry_that_is_added_behind_later_work, BUILT_IN)
{
    struct bound bound = open_case(*each * WAYS + LIBRARY_WAIT, "");
    hywait_port *port;
    REQUIRE_OK(hywait_port_create_threadless(&port));
    for (int trick = 0; trick < TRICKS; trick++) {
        cl_event events[] = {rig_run(&rig, queue, any_scale(100 * US, SECOND)),
                             rig_run(&rig, queue, 2 * SECOND)};
        int64_t began_ns = rig_now();
        REQUIRE_OK(hywait_port_add(port, events[1], 1, NULL));
        REQUIRE_OK(hywait_port_add(port, events[0], 0, NULL));
        for (size_t i = 0; i < COUNT_OF(events); i++) {
            struct hywait_completion completion;
            while (hywait_port_drain(port, &completion, 1) == 0)
                rig_sleep(hywait__max(hywait_port_next_look(port) - rig_now(), 1));
            CHECK_EQUAL(completion.user_data, i);
            int64_t end_ns = rig.sim->end_ns(events[i]);
            struct wait wait = {end_ns - began_ns, rig_now() - end_ns};
            cr_assert_leq(wait.late_ns, allowed_ns(bound, wait), "%s: entry %zu was %.3f ms late",
                          title, i, (double)wait.late_ns / MS);
            REQUIRE_OK(clReleaseEvent(events[i]));
        }
    }
    hywait_port_destroy(port);
}

/* Work this short is slept through without a poll, and the transfer's own time must not pass for
 * it. */
TEST_EACH(bounds, a_transfer_does_not_hide_an_oversleep, 2)
{
    open_case(WAYS + (*each ? DROP_IN_MAP : DROP_IN_READ), "");
    for (int trick = 0; trick < TRICKS; trick++) {
        for (int64_t left = between(10, 60); left > 0; left--)
            simulation_round((struct launch){120 * US, (cl_int)between(1, 100000), CL_INT_MAX});
        int64_t late_ns = 0;
        for (int i = 0; i < 80; i++)
            late_ns +=
                simulation_round((struct launch){5 * US, CL_INT_MAX, (size_t)between(1, 100000)})
                    .late_ns;
        cr_assert_lt(late_ns, 80 * (40 * US), "%s: %.3f ms were lost", title, (double)late_ns / MS);
    }
}
