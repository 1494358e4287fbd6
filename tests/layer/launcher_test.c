/* The launcher passes for the program: its streams, its status and its signals. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/layer/shell.h"

SHELL_SUITE(launcher);

/* It becomes the program, or with a report stays beside it. */
static const char *const launchers[] = {"\"$HYWAIT\" run --",
                                        "\"$HYWAIT\" run --report=report.json --"};
#define LAUNCHERS (sizeof launchers / sizeof *launchers)

/* The program prints each SIGUSR1, and ends at SIGTERM. */
#define COUNTER                                                                               \
    "sh -c 'trap \"echo got\" USR1; trap \"exit 9\" TERM; echo $$ >ready; while :; do sleep " \
    "0.01; done' "                                                                            \
    "& until test -s ready; do sleep 0.01; done; "
#define UNTIL_GOT "until test -s out; do sleep 0.01; done; sleep 0.2; "

Test(launcher, arguments_streams_and_status_pass_through)
{
    for (size_t i = 0; i < LAUNCHERS; i++) {
        const struct outcome *outcome = shell(
            "echo in | %s sh -c 'cat; echo \"$0\" \"$1\"; exit 7' --policy 'a b'", launchers[i]);
        cr_assert_str_eq(assert_exit(outcome, 7)->out, "in\n--policy a b\n");
    }
    assert_silent(shell("\"$HYWAIT\" run true"));
}

Test(launcher, a_program_that_cannot_run_gives_a_shells_status)
{
    for (size_t i = 0; i < LAUNCHERS; i++) {
        assert_contains(assert_exit(shell("%s no-such-program", launchers[i]), 127)->err,
                        "no-such-program");
        cr_assert_null(strstr(assert_exit(shell("%s /dev/null", launchers[i]), 126)->err, "layer"));
    }
}

Test(launcher, death_by_a_signal_passes_through)
{
    for (size_t i = 0; i < LAUNCHERS; i++) {
        int status = shell("exec %s sh -c 'kill -TERM $$'", launchers[i])->status;
        cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    }
}

Test(launcher, a_signal_arrives_once_whether_sent_to_the_launcher_or_its_group)
{
    for (size_t i = 0; i < LAUNCHERS; i++) {
        for (int group = 0; group < 2; group++) {
            const struct outcome *outcome = shell("rm -f ready; setsid %s " COUNTER
                                                  "kill -USR1 %s$!; " UNTIL_GOT "kill $!; wait $!",
                                                  launchers[i], group ? "-" : "");
            cr_assert_str_eq(assert_exit(outcome, 9)->out, "got\n");
        }
    }
}

Test(launcher, the_program_does_not_outlive_a_killed_launcher)
{
    assert_exit(
        shell("%s " COUNTER "kill -KILL $!; "
              "while grep -qs '^State:.[RS]' /proc/$(cat ready)/status; do sleep 0.01; done",
              launchers[1]),
        0);
}

Test(launcher, signal_dispositions_and_descriptors_are_inherited_as_they_were)
{
    for (size_t i = 0; i < LAUNCHERS; i++) {
        assert_exit(
            shell(
                "trap '' HUP; for show in 'grep ^Sig[BI] /proc/self/status' 'ls /proc/self/fd'; do "
                "$show >stock; %s $show >ours; diff stock ours || exit 1; done",
                launchers[i]),
            0);
    }
}

/* On a busy host the doctor withholds verdicts, and asks to be run again. */
static const struct outcome *doctor_saying(const char *quirks, const char *verdict)
{
    for (int tries = 0; tries < 3; tries++) {
        const struct outcome *outcome =
            assert_exit(shell("HYWAIT_SIMGPU=%s \"$HYWAIT\" doctor", quirks), 0);
        if (strstr(outcome->out, verdict) || !strstr(outcome->out, "The host was busy"))
            return outcome;
    }
    cr_skip_test("the host is too busy for the doctor to say '%s'", verdict);
    return NULL;
}

Test(launcher, the_doctor_says_what_will_be_gained)
{
    const struct outcome *outcome = doctor_saying("spin-wait", "Its wait spins");
    assert_contains(outcome->out, "The drop-in loads");
    assert_contains(outcome->out, "Its wait spins");
    assert_contains(outcome->out, "io_uring");
    outcome = doctor_saying("sleep-wait,status-in-wait", "Gain: nothing");
    assert_contains(outcome->out, "Gain: nothing");
    assert_contains(outcome->out, "polling=broken");
    assert_contains(shell("OCL_ICD_VENDORS=. \"$HYWAIT\" doctor")->out, "No OpenCL driver");
}
