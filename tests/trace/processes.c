/* Tracing whole programs, in real time. */
#include "tests/trace/fixture.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TRACE_SUITE(processes);

/* trace_program makes one more wait as it closes. */
static size_t turns_in(const char *path)
{
    return count_events(load(path), "wait") - 1;
}

static size_t waits_in(const char *path)
{
    return count_events(load(path), "wait");
}

Test(processes, the_launcher_traces_a_program_that_moves_elsewhere)
{
    CHECK_EQUAL(shell("$0 run --trace " TRACE " -- env -C / $1 40 && $0 tune " TRACE), 0);
    CHECK_SAID("Use: --policy ");
    CHECK_EQUAL(turns_in(TRACE), 40);
}

Test(processes, the_variable_does_the_same_and_replaces_an_older_trace)
{
    CHECK_EQUAL(shell("export HYWAIT_TRACE=' " TRACE "\r'; $0 run -- $1 9 && $0 run -- $1 5"), 0);
    CHECK_EQUAL(turns_in(TRACE), 5);
}

Test(processes, a_bad_file_stops_the_launcher_but_a_bad_variable_only_warns)
{
    CHECK_EQUAL(shell("$0 run --trace no/such -- touch ran"), 2);
    CHECK_SAID("no/such");
    cr_assert_neq(access("ran", F_OK), 0);
    CHECK_EQUAL(shell("HYWAIT_TRACE=no/such $0 run -- $1 1"), 0);
    CHECK_SAID("no/such");
}

Test(processes, a_program_that_is_mistaken_for_the_trace_is_left_whole)
{
    CHECK_EQUAL(shell("cp $1 program && $0 run --trace ./program 5"), 2);
    CHECK_SAID("is a program");
    CHECK_EQUAL(shell("cmp $1 program"), 0);
}

Test(processes, a_child_writes_beside_its_parent)
{
    CHECK_EQUAL(shell("$0 run --trace " TRACE " -- $1 7 \"$1 3\" && mv " TRACE ".* child"), 0);
    CHECK_EQUAL(turns_in(TRACE), 7);
    CHECK_EQUAL(turns_in("child"), 3);
}

Test(processes, a_later_process_of_one_run_does_not_replace_the_first)
{
    CHECK_EQUAL(shell("$0 run --trace " TRACE " -- sh -c \"$1 7; $1 3\" && mv " TRACE ".* later"),
                0);
    CHECK_EQUAL(turns_in(TRACE), 7);
    CHECK_EQUAL(turns_in("later"), 3);
}

Test(processes, a_killed_program_leaves_a_usable_file)
{
    CHECK_EQUAL(shell("$0 run --trace " TRACE " -- $1 30 'until [ $(grep -c completion " TRACE
                      ") = 30 ]; do sleep 0.05; done; sleep 0.1; kill -KILL $PPID'"),
                128 + SIGKILL);
    CHECK_EQUAL(shell("$0 tune " TRACE), 0);
    CHECK_SAID("killed");
    CHECK_SAID("Use: --policy ");
    CHECK_EQUAL(waits_in(TRACE), 30);
}

Test(processes, a_forked_child_leaves_the_file_alone)
{
    struct rig rig = rig_open_simulated("", 1);
    struct lane lane = open_lane(&rig, 0, "balanced");
    REQUIRE_OK(hywait_trace_start(TRACE));
    await(launch(&rig, &lane, "parent", 1 * MS));
    pid_t child = fork();
    if (child == 0) {
        bool refused = hywait_trace_stop(NULL) == -ENOENT && hywait_trace_start(TRACE) == -EBUSY;
        _exit(refused && hywait_trace_start("child") == 0 && hywait_trace_stop(NULL) == 0 ? 0 : 1);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
    await(launch(&rig, &lane, "parent", 1 * MS));
    REQUIRE_OK(hywait_trace_stop(NULL));
    CHECK_EQUAL(waits_in(TRACE), 2);
    CHECK_EQUAL(waits_in("child"), 0);
    close_lane(&lane);
    rig_close(&rig);
}
