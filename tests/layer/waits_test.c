/* What the layer does for a program's waits, and what it leaves alone. */
#include "tests/layer/shell.h"

SHELL_SUITE(waits);

#define SUBJECT "\"$BIN/layer_subject\""

static void assert_passes(const char *story_and_quirks)
{
    assert_silent(shell("\"$HYWAIT\" run -- " SUBJECT " %s", story_and_quirks));
}

Test(waits, every_blocking_call_sleeps_and_is_counted_once)
{
    static const char *const stories[] = {"finish", "event",       "read",     "late-read",
                                          "write",  "rect",        "map",      "image",
                                          "svm",    "other-queue", "unordered"};
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        assert_silent(
            shell("run --policy futex,driver-wait=spins " SUBJECT " %s '' 9", stories[i]));
        cr_assert_eq(reported_number("waits"), 9, "%s", stories[i]);
        cr_assert_geq(reported_number("wakeups"), 5, "%s", stories[i]);
        cr_assert_lt(reported_number("waiting_cpu_ns"), 9 * 20000000 / 4, "%s", stories[i]);
    }
}

Test(waits, the_default_saves_cpu_under_each_quirk)
{
    static const char *const quirks[] = {"spin-wait", "lazy", "batch", "publish-in-wait",
                                         "prompt-callbacks"};
    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        assert_silent(shell("run " SUBJECT " read %s 50", quirks[i]));
        cr_assert_lt(reported_number("waiting_cpu_ns"), 50 * 20000000 / 5, "%s", quirks[i]);
        cr_assert_gt(reported_number("queues.0.slept_ns"), 0, "%s", quirks[i]);
    }
}

Test(waits, an_unknown_driver_is_tried_so_that_the_saving_can_be_claimed)
{
    static const char *const policies[] = {"balanced", "futex"};
    for (size_t i = 0; i < sizeof policies / sizeof *policies; i++) {
        assert_silent(shell("run --policy %s " SUBJECT " read '' 60", policies[i]));
        cr_assert(json_is_true(reported("queues.0.driver_wait_spins")), "%s", policies[i]);
        cr_assert_gt(reported_number("queues.0.saved_ns"), 0, "%s", policies[i]);
    }
}

Test(waits, a_long_transfer_comes_to_be_slept_through)
{
    assert_silent(shell("run --policy futex " SUBJECT " long-transfer '' 6"));
    cr_assert_gt(reported_number("queues.0.slept_ns"), 0);
}

Test(waits, a_transfer_that_spins_in_its_enqueue_comes_to_be_slept_in_front_of)
{
    assert_silent(shell("run --policy futex " SUBJECT " late-read spin-enqueue 16"));
    cr_assert_gt(reported_number("queues.0.slept_ns"), 20000000);
    cr_assert_gt(reported_number("waits"), 16);
    assert_passes("never-stalls '' 40");
}

Test(waits, a_release_that_spins_comes_to_be_slept_in_front_of)
{
    assert_silent(shell("run --policy futex " SUBJECT " temporaries spin-release 20"));
    cr_assert_geq(reported_number("waits"), 10);
    cr_assert_gt(reported_number("queues.1.slept_ns"), 100000000);
}

Test(waits, releases_that_the_driver_makes_at_once_stay_so)
{
    assert_silent(shell(SUBJECT " prompt-releases spin-release"));
    assert_passes("prompt-releases spin-release");
    assert_passes("unstalled-releases '' 40");
}

Test(waits, callbacks_and_exit_handlers_may_release)
{
    assert_passes("late-releases spin-release");
    assert_passes("late-releases spin-release,prompt-callbacks");
}

Test(waits, a_batching_driver_is_flushed_after_the_event_that_is_waited_for)
{
    assert_passes("first-of-many batch 100");
}

Test(waits, a_lazy_driver_is_flushed_on_every_queue_of_a_wait)
{
    assert_passes("both-queues lazy");
}

Test(waits, transfers_on_an_idle_queue_go_straight_through)
{
    assert_passes("idle-reads '' 1000");
}

Test(waits, a_queue_that_becomes_shared_in_mid_sleep_keeps_its_order)
{
    assert_silent(shell("run --policy futex " SUBJECT " shared '' 2"));
    assert_silent(shell("run --policy uring " SUBJECT " shared lazy 2"));
}

Test(waits, a_queue_may_be_released_in_mid_sleep)
{
    assert_silent(shell("run --policy futex " SUBJECT " released '' 1"));
}

Test(waits, an_out_of_order_read_passes_a_stuck_command)
{
    assert_passes("past-stuck");
}

Test(waits, invalid_calls_fail_at_once)
{
    assert_silent(shell(SUBJECT " invalid"));
    assert_passes("invalid");
}

Test(waits, a_failed_user_event_gives_the_drivers_code)
{
    assert_silent(shell("run --policy futex " SUBJECT " failed '' 3"));
}

Test(waits, the_watchdog_names_a_stuck_kernel_and_changes_no_result)
{
    const struct outcome *outcome =
        shell("run --policy futex,watchdog=50ms " SUBJECT " failed '' 1");
    assert_contains(assert_exit(outcome, 0)->err, "busy");
}

Test(waits, references_properties_errno_and_timer_slack_are_untouched)
{
    assert_passes("no-trace '' 3");
}

Test(waits, signals_do_not_end_a_wait_early)
{
    assert_passes("timer");
}

Test(waits, commands_that_bypass_the_layer_are_still_waited_for)
{
    assert_passes("bypass");
}

Test(waits, memory_is_flat_when_arguments_never_repeat)
{
    assert_passes("never-repeats sleep-wait ${HYWAIT_TEST_LAUNCHES:-300000}");
}

Test(waits, the_librarys_waits_are_not_handled_again)
{
    assert_silent(shell("run \"$BIN/layer_with_library\""));
    cr_assert_eq(reported_number("queues.0.waits"), 2);
    cr_assert_eq(reported_number("queues.1.waits"), 3);
    cr_assert_eq(reported_number("waits"), 5);
}

/* A poll that became a wait would last for an hour. */
Test(waits, the_librarys_polls_are_not_the_programs_loop)
{
    assert_silent(shell("run --poll-wait=3600s -- \"$BIN/layer_with_library\" polls"));
    cr_assert_eq(reported_number("queues.0.waits"), 0);
    cr_assert_eq(reported_number("queues.0.poll_loop_ns"), 0);
}
