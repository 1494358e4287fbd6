/* The statistics agree with what the simulated GPU saw. */
#include "tests/library/fixture.h"

#include <string.h>

SUITE(stats);

TEST_EACH(stats, totals_match_the_truth, POLICIES)
{
    const int64_t rounds = 200;
    attach_simulated("", policies[*each]);
    int64_t late_ns = 0, worst_ns = 0, start_ns = rig_now(), cpu_before_ns = rig_cpu_ns();
    uint64_t seed = 1;
    for (int i = 0; i < rounds; i++) {
        int64_t each_late_ns = late_for(launch(jittery(3 * MS, &seed)));
        late_ns += each_late_ns;
        worst_ns = hywait__max(worst_ns, each_late_ns);
    }
    int64_t elapsed_ns = rig_now() - start_ns, cpu_ns = rig_cpu_ns() - cpu_before_ns;
    struct hywait_stats stats = stats_of(queue);
    const int64_t calls_ns = 2 * US, enqueue_ns = 50 * US; /* What lies outside the waits. */

    cr_assert_str_eq(stats.policy, policies[*each]);
    cr_assert_null(stats.name);
    CHECK_EQUAL(stats.waits, rounds);
    CHECK_EQUAL(stats.unfinished + stats.failures, 0);
    CHECK_EQUAL(stats.wakeups, rig.sim->counters().wakeups);
    CHECK_BETWEEN(stats.waited_ns, elapsed_ns - rounds * enqueue_ns, elapsed_ns);
    CHECK_BETWEEN(stats.spun_ns + stats.slept_ns + stats.native_ns, stats.waited_ns * 98 / 100,
                  stats.waited_ns);
    CHECK_BETWEEN(stats.cpu_ns, cpu_ns * 3 / 4 - rounds * enqueue_ns, cpu_ns * 5 / 4);
    CHECK_BETWEEN(late_ns, 0, stats.late_bound_ns + rounds * calls_ns);
    CHECK_BETWEEN(worst_ns, 0, stats.worst_bound_ns + calls_ns);
    CHECK_BETWEEN(stats.late_ns, 0, stats.late_bound_ns);
    uint64_t chosen = 0;
    for (int i = 0; i < HYWAIT_MECHANISMS; i++)
        chosen += stats.chosen[i];
    CHECK_EQUAL(chosen, rounds);
    detach_and_close();
}

TEST_EACH(stats, a_plain_policy_reports_its_own_mechanism, HYWAIT_MECHANISMS)
{
    attach_simulated("", hywait_mechanism_name((enum hywait_mechanism) * each));
    play(steady, 3 * MS, 20);
    struct hywait_stats stats = stats_of(queue);
    CHECK_EQUAL(stats.chosen[*each == HYWAIT_URING && stats.uring_error ? HYWAIT_FUTEX : *each],
                20);
    detach_and_close();
}

static struct hywait_stats stats_named(const char *name)
{
    struct hywait_stats stats = {.size = sizeof stats};
    for (size_t i = 0; hywait_kernel_stats(queue, i, &stats) == 0; i++)
        if (strcmp(stats.name, name) == 0)
            return stats;
    cr_assert_fail("no statistics for %s", name);
    return stats;
}

Test(stats, kernels_and_named_work_are_kept_apart)
{
    attach_simulated("", NULL);
    for (int i = 0; i < 20; i++) {
        late_for(launch(MS));
        late_for(launch_named(queue, "busy_b", 4 * MS, 1, NULL));
        char name[] = "own \"work\"";
        cl_event event = rig_run(&rig, rig.queue, 9 * MS);
        REQUIRE_OK(hywait_name_work(queue, event, name, 0));
        name[0] = 0;
        late_for(event);
    }
    CHECK_EQUAL(stats_of(queue).waits, 60);
    CHECK_EQUAL(stats_named("busy_b").waits, 20);
    CHECK_BETWEEN(stats_named("busy").estimate_ns, 0.95 * MS, 1.05 * MS);
    CHECK_BETWEEN(stats_named("busy_b").estimate_ns, 3.8 * MS, 4.2 * MS);
    CHECK_BETWEEN(stats_named("own \"work\"").estimate_ns, 8.55 * MS, 9.45 * MS);
    CHECK_EQUAL(
        hywait_kernel_stats(queue, 3, &(struct hywait_stats){.size = sizeof(struct hywait_stats)}),
        -ENOENT);
    detach_and_close();
}

Test(stats, waits_that_give_up_are_counted)
{
    attach_simulated("", NULL);
    cl_event event = launch(5 * MS);
    CHECK_EQUAL(hywait_wait(event, hywait_after(MS), NULL, NULL), -ETIMEDOUT);
    late_for(event);
    CHECK_EQUAL(stats_of(queue).unfinished, 1);
    CHECK_EQUAL(stats_of(queue).waits, 2);
    detach_and_close();
}

Test(stats, an_older_smaller_structure_is_not_overrun)
{
    attach_simulated("", NULL);
    late_for(launch(MS));
    struct hywait_stats stats = {.size = offsetof(struct hywait_stats, wakeups), .wakeups = 12345};
    CHECK_EQUAL(hywait_queue_stats(queue, &stats), 0);
    CHECK_EQUAL(stats.waits, 1);
    CHECK_EQUAL(stats.wakeups, 12345);
    CHECK_EQUAL(stats.size, offsetof(struct hywait_stats, wakeups));
    detach_and_close();
}
