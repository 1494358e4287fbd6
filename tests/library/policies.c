/* What sets the policies apart, choosing among them, and writing one. */
#include "tests/library/fixture.h"
#include "tools/common/random.h"

#include <hywait/policy.h>
#include <stdio.h>
#include <string.h>

SUITE(policies);

static struct score settled_on(workload_fn workload, const char *policy, int64_t duration_ns)
{
    REQUIRE_OK(hywait_set_policy(queue, policy));
    play(workload, duration_ns, 200);
    return play(workload, duration_ns, 200);
}

static struct score settled(const char *policy, int64_t duration_ns)
{
    return settled_on(steady, policy, duration_ns);
}

Test(policies, spin_never_sleeps_and_native_leaves_it_to_the_driver)
{
    attach_simulated("", NULL);
    struct score spin = settled("spin", 2 * MS);
    CHECK_BETWEEN(spin.late_ns, -US, 2 * US);
    CHECK_EQUAL(rig.sim->counters().wakeups, 0);
    uint64_t blocked = rig.sim->counters().blocked;
    settled("native", 2 * MS);
    CHECK_EQUAL(rig.sim->counters().blocked - blocked, 400);
    CHECK_EQUAL(rig.sim->counters().wakeups, 0);
    detach_and_close();
}

Test(policies, the_sleeping_ones_free_the_core)
{
    const char *const sleepers[] = {"backoff", "futex", "uring", "balanced", "power"};
    attach_simulated("", NULL);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) {
        struct score score = settled(sleepers[i], 5 * MS);
        cr_assert(score.cpu_share < 0.1, "%s takes %g of a core", sleepers[i], score.cpu_share);
    }
    detach_and_close();
}

Test(policies, the_hybrids_trade_cpu_for_lateness_in_order)
{
    attach_simulated("", NULL);
    /* On steady work, balanced is no later than the driver, and has nothing to trade. */
    struct score latency = settled_on(jittery, "latency", MS);
    struct score balanced = settled_on(jittery, "balanced", MS);
    struct score power = settled_on(jittery, "power", MS);
    CHECK_BETWEEN(balanced.late_ns, latency.late_ns, power.late_ns);
    CHECK_BETWEEN(balanced.cpu_share, power.cpu_share, latency.cpu_share);
    detach_and_close();
}

TEST_EACH(policies, balanced_learns_to_use_a_driver_only_if_its_wait_sleeps, 4)
{
    bool sleeps = *each % 2;
    workload_fn workload = *each / 2 ? jittery : steady;
    attach_simulated(sleeps ? "sleep-wait" : "spin-wait", NULL);
    play(workload, 5 * MS, 100);
    uint64_t before = stats_of(queue).chosen[HYWAIT_NATIVE];
    play(workload, 5 * MS, 50);
    CHECK_EQUAL(stats_of(queue).chosen[HYWAIT_NATIVE] - before, sleeps ? 50 : 0);
    CHECK_EQUAL(stats_of(queue).driver_wait_spins, !sleeps);
    detach_and_close();
}

Test(policies, on_pocl_the_default_is_the_drivers_own_wait)
{
    attach_to(rig_open_pocl(), NULL);
    for (int i = 0; i < 10; i++) {
        cl_event event = launch(2 * MS);
        CHECK_EQUAL(hywait_wait(event, HYWAIT_FOREVER, NULL, NULL), 0);
        clReleaseEvent(event);
    }
    CHECK_EQUAL(stats_of(queue).waits, 10);
    CHECK_EQUAL(stats_of(queue).wakeups, 0);
    CHECK_BETWEEN(stats_of(queue).chosen[HYWAIT_NATIVE], 1, 10);
    detach_and_close();
}

TEST_EACH(policies, prompt_callbacks_wake_a_sleeper, 2)
{
    attach_simulated("prompt-callbacks",
                     *each ? "futex,callbacks=prompt" : "uring,callbacks=prompt");
    struct score score = play(two_modes, 5 * MS, 100);
    CHECK_EQUAL(rig.sim->counters().callbacks, 100);
    CHECK_BETWEEN(score.wakeups, 1, 2);
    CHECK_BETWEEN(score.late_ns, 0, 150 * US);
    detach_and_close();
}

static void switch_to_spin(void *unused)
{
    (void)unused;
    REQUIRE_OK(hywait_set_policy(queue, "spin"));
}

Test(policies, a_change_reaches_a_wait_in_progress)
{
    attach_simulated("", "power");
    rig.sim->host->cold.count = 0;
    play(steady, 100 * MS, 10);
    int64_t cpu_before_ns = rig_cpu_ns();
    rig.sim->at(rig_now() + 40 * MS, switch_to_spin, NULL);
    CHECK_BETWEEN(late_for(launch(100 * MS)), 0, 2 * US);
    CHECK_BETWEEN(rig_cpu_ns() - cpu_before_ns, 59 * MS, 61 * MS);
    cr_assert_str_eq(stats_of(queue).policy, "spin");
    detach_and_close();
}

Test(policies, a_refused_change_keeps_the_old_one)
{
    attach_simulated("", "spin");
    CHECK_EQUAL(hywait_set_policy(queue, "power,max-late=soon"), -EINVAL);
    CHECK_EQUAL(play(steady, MS, 5).wakeups, 0);
    cr_assert_str_eq(stats_of(queue).policy, "spin");
    detach_and_close();
}

static int64_t cpu_of_wait(const struct hywait_options *options, bool whole_queue)
{
    int64_t before_ns = rig_cpu_ns();
    cl_event event = launch(10 * MS);
    REQUIRE_OK(whole_queue ? hywait_finish(queue, HYWAIT_FOREVER, options)
                           : hywait_wait(event, HYWAIT_FOREVER, options, NULL));
    clReleaseEvent(event);
    return rig_cpu_ns() - before_ns;
}

TEST_EACH(policies, an_override_lasts_one_wait, 2)
{
    attach_simulated("", "power");
    play(steady, 10 * MS, 10);
    CHECK_BETWEEN(cpu_of_wait(OPTIONS(.policy = "spin"), *each), 10 * MS, 11 * MS);
    CHECK_BETWEEN(cpu_of_wait(NULL, *each), 0, MS);
    REQUIRE_OK(hywait_set_policy(queue, "spin"));
    CHECK_BETWEEN(cpu_of_wait(OPTIONS(.policy = "power"), *each), 0, MS);
    CHECK_BETWEEN(cpu_of_wait(NULL, *each), 10 * MS, 11 * MS);
    detach_and_close();
}

Test(policies, each_queue_has_its_own)
{
    attach_simulated("", "spin");
    struct lane thrifty = open_lane("power", 0);
    for (int i = 0; i < 10; i++) {
        late_for(launch(2 * MS));
        late_for(launch_named(thrifty.queue, "busy", 2 * MS, 1, NULL));
    }
    CHECK_EQUAL(stats_of(queue).wakeups, 0);
    CHECK_BETWEEN(stats_of(thrifty.queue).slept_ns, 15 * MS, 25 * MS);
    close_lane(thrifty);
    detach_and_close();
}

Test(policies, the_environment_names_the_default)
{
    setenv("HYWAIT_POLICY", " Power\n", 1);
    attach_simulated("", NULL);
    cr_assert_str_eq(stats_of(queue).policy, "power");
    detach_and_close();
}

static void count_notice(const char *message, void *count)
{
    *(int *)count += strstr(message, "powr") != NULL;
}

Test(policies, a_wrong_environment_gives_one_notice_and_the_default)
{
    int notices = 0;
    hywait_set_notice_handler(count_notice, &notices);
    setenv("HYWAIT_POLICY", "powr", 1);
    attach_simulated("", NULL);
    close_lane(open_lane(NULL, 0));
    cr_assert_str_eq(stats_of(queue).policy, "balanced");
    CHECK_EQUAL(notices, 1);
    detach_and_close();
}

/* A user's own policy: poll every so many microseconds. */

struct metronome {
    long beat_us;
    int waits;
};
static struct hywait_outcome last_outcome;
static int waits_learned;

static bool set_beat(void *state, const char *key, const char *value)
{
    struct metronome *metronome = state;
    metronome->beat_us = strtol(value, NULL, 10);
    return strcmp(key, "beat") == 0 && metronome->beat_us > 0;
}

static struct hywait_step sleep_a_beat(void *state, const struct hywait_situation *situation)
{
    const struct metronome *metronome = state;
    return (struct hywait_step){.mechanism = HYWAIT_FUTEX,
                                .until_ns = situation->now_ns + metronome->beat_us * US};
}

static void remember(void *state, const struct hywait_outcome *outcome)
{
    struct metronome *metronome = state;
    waits_learned = ++metronome->waits;
    last_outcome = *outcome;
}

static const struct hywait_policy metronome = {.size = sizeof metronome,
                                               .name = "metronome",
                                               .decide = sleep_a_beat,
                                               .configure = set_beat,
                                               .learn = remember};

Test(policies, a_users_own_is_the_equal_of_the_rest)
{
    CHECK_EQUAL(hywait_check_policy("metronome"), -EINVAL);
    CHECK_EQUAL(hywait_register_policy(&metronome), 0);
    CHECK_EQUAL(hywait_check_policy("metronome,beat=0"), -EINVAL);
    cr_assert(strstr(hywait_last_error(), "does not take beat=0"), "%s", hywait_last_error());
    attach_simulated("", "Metronome, beat=1000");
    CHECK_EQUAL(play(steady, 4500 * US, 3).wakeups, 5);
    CHECK_EQUAL(waits_learned, 3);
    CHECK_EQUAL(last_outcome.wakeups, 5);
    CHECK_EQUAL(last_outcome.status, CL_COMPLETE);
    CHECK_BETWEEN(last_outcome.waited_ns, 5 * MS, 5200 * US);
    REQUIRE_OK(hywait_set_policy(queue, "metronome,beat=1000000,max-sleep=1ms"));
    CHECK_BETWEEN(play(steady, 4500 * US, 3).longest_sleep_ns, MS / 2, MS);
    detach_and_close();
}

static struct hywait_step decide_wildly(void *state, const struct hywait_situation *situation)
{
    const int64_t times_ns[] = {INT64_MIN, -1, 0, situation->now_ns, INT64_MAX};
    uint64_t draw = random_next(state);
    return (struct hywait_step){.mechanism = (enum hywait_mechanism)(draw % 7),
                                .until_ns = times_ns[draw / 7 % COUNT_OF(times_ns)],
                                .without_marker = (draw >> 62 & 1) != 0,
                                .warm_up = draw >> 63 != 0};
}

Test(policies, a_wild_one_cannot_break_a_deadline_or_lose_an_event)
{
    static const struct hywait_policy wild = {
        .size = sizeof wild, .name = "wild", .decide = decide_wildly};
    REQUIRE_OK(hywait_register_policy(&wild));
    attach_simulated("", "wild");
    for (int i = 0; i < 100; i++) {
        cl_event event = launch(2 * MS);
        int64_t deadline_ns = hywait_after(MS);
        CHECK_EQUAL(hywait_wait(event, deadline_ns, NULL, NULL), -ETIMEDOUT);
        CHECK_BETWEEN(rig_now() - deadline_ns, 0, 100 * US);
        late_for(event);
    }
    detach_and_close();
}

Test(policies, registration_is_checked_and_limited)
{
    static struct hywait_policy many[HYWAIT_MAX_POLICIES + 1];
    static char names[COUNT_OF(many)][16];
    struct hywait_policy faulty = {.size = sizeof faulty, .name = "spin", .decide = sleep_a_beat};
    CHECK_EQUAL(hywait_register_policy(NULL), -EINVAL);
    CHECK_EQUAL(hywait_register_policy(&faulty), -EEXIST);
    faulty.name = "a,b";
    CHECK_EQUAL(hywait_register_policy(&faulty), -EINVAL);
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        snprintf(names[i], sizeof names[i], "own-%zu", i);
        many[i] = metronome;
        many[i].name = names[i];
        CHECK_EQUAL(hywait_register_policy(&many[i]), i < HYWAIT_MAX_POLICIES ? 0 : -ENOSPC);
    }
}
