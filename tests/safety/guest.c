/* The drop-in as a guest in awkward processes. host.c has the programs. */
#include "tests/safety/real_time.h"

#include <stdio.h>
#include <stdlib.h>

/* A hang ends in SIGKILL for the whole group, as some hangs ignore anything less. */
#define LIMITED "timeout -s KILL 60 "
#define RUN LIMITED "\"$HYWAIT\" run "
#define HOST " \"$BIN/safety_host\" "
/* The launcher is left out, so the layer writes the report by itself. */
#define WITH_OWN_REPORT "OPENCL_LAYERS=\"$LAYER\" HYWAIT_REPORT=report.json " LIMITED

SHELL_SUITE(guest);

/* Those that choose for themselves come first. All take over at once, however busy the machine. */
static const char *const policies[] = {"balanced", "power", "latency", "futex", "uring"};
#define POLICIES COUNT_OF(policies)
#define WITHOUT_URING (POLICIES - 1)

static void check_scene(const char *scene, size_t policy)
{
    assert_silent(shell(RUN "--policy %s,driver-wait=spins --" HOST "%s", policies[policy], scene));
}

static void skip_if_sanitized(const char *reason)
{
    if (SANITIZED)
        cr_skip_test("a sanitizer %s", reason);
}

TEST_EACH(guest, survives_a_filter_that_kills_on_io_uring, POLICIES)
{
    check_scene("sandbox-first", *each);
}

TEST_EACH(guest, survives_that_filter_when_it_comes_after_warm_up, WITHOUT_URING)
{
    check_scene("sandbox-when-warm", *each);
}

TEST_EACH(guest, needs_only_futexes_clocks_and_memory_once_warm, WITHOUT_URING)
{
    skip_if_sanitized("makes system calls of its own");
    check_scene("allow-little", *each);
}

TEST_EACH(guest, adds_no_cancellation_point, 2)
{
    check_scene("cancel", *each ? WITHOUT_URING : 0);
}

TEST_EACH(guest, leaves_the_queue_usable_after_a_jump_out_of_a_read, 2)
{
    skip_if_sanitized("delays signals, and counts what the jump drops as a leak");
    check_scene("jump", *each ? WITHOUT_URING : 0);
}

TEST_EACH(guest, fits_the_smallest_stack, 3)
{
    static const char *const options[] = {"", "--report=report.json", "--trace trace.json"};
    skip_if_sanitized("needs more stack");
    assert_silent(shell(RUN "%s --" HOST "small-stack", options[*each]));
}

TEST_EACH(guest, leaves_the_program_its_few_descriptors, 2)
{
    check_scene("few-descriptors", *each ? WITHOUT_URING : 0);
}

TEST_EACH(guest, lets_a_callback_take_a_fault_that_the_program_handles, 2)
{
    if (*each)
        skip_if_sanitized("does not suit PoCL");
    assert_silent(shell(RUN "--policy callbacks=late --" HOST "fault%s", *each ? "-on-pocl" : ""));
}

TEST_EACH(guest, lets_a_signal_handler_exit, 4)
{
    static const char *const starts[] = {RUN "--", RUN "--report=report.json --",
                                         RUN "--trace trace.json --", WITH_OWN_REPORT};
    skip_if_sanitized("takes locks at exit");
    assert_exit(shell("HYWAIT_POLICY=driver-wait=spins %s" HOST "exit-in-handler", starts[*each]),
                0);
}

Test(guest, keeps_its_trace_off_closed_standard_streams)
{
    assert_silent(shell(RUN "--policy uring,driver-wait=spins --trace report.json --" HOST
                            "closed-streams <&- >&- 2>&-"));
    cr_assert_gt(json_array_size(reported("traceEvents")), 150);
}

TEST_EACH(guest, keeps_its_report_off_closed_standard_streams, 2)
{
    assert_silent(shell("%s" HOST "closed-streams <&- >&- 2>&-",
                        *each ? RUN "--report=report.json --" : WITH_OWN_REPORT));
    CHECK_EQUAL(reported_number("waits"), 150);
}

TEST_EACH(guest, lets_the_process_end_when_its_main_thread_exits, 3)
{
    static const char *const lines[] = {
        "--report=report.json --" HOST "main-exits", "--trace trace.json --" HOST "main-exits",
        "--policy callbacks=late --" HOST "main-exits-after-callback"};
    skip_if_sanitized("may keep a thread of its own");
    assert_silent(shell(RUN "%s", lines[*each]));
}

Test(guest, reports_under_a_limit_on_file_size)
{
    assert_exit(shell("ulimit -f 1000; " RUN "--report -- true"), 0);
    assert_silent(shell("ulimit -f 1000; " RUN "--report=report.json --" HOST "plain"));
    CHECK_EQUAL(reported_number("waits"), 20);
}

TEST_EACH(guest, is_not_killed_by_a_file_that_outgrows_the_limit, 3)
{
    static const char *const starts[] = {"ulimit -f 8; " RUN "--trace trace.json --",
                                         "ulimit -f 1; " RUN "--report=report.json --",
                                         "ulimit -f 1; " WITH_OWN_REPORT};
    assert_exit(shell("%s" HOST "many-waits", starts[*each]), 0);
}

/* The driver would have spun for 20 ms in all. */
Test(guest, the_report_shows_oversleep_and_does_not_count_it_as_a_saving)
{
    assert_silent(shell("run --plugin " OVERSLEEP_PATH " --policy "
                        "oversleep,length=hour,max-sleep=100ms,driver-wait=spins --" HOST "plain"));
    CHECK_BETWEEN(reported_number("queues.0.worst_bound_ns"), 90 * MS, INT64_MAX);
    CHECK_BETWEEN(reported_number("saved_ns"), 0, reported_number("waited_ns") / 10);
    CHECK_BETWEEN(reported_number("queues.0.saved_ns"), 0, reported_number("waited_ns") / 10);
}
