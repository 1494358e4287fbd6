/* Options, variables and the report. */
#include "tests/layer/shell.h"

SHELL_SUITE(settings);

#define SUBJECT "\"$BIN/layer_subject\""

static void assert_policies(const char *options, const char *low, const char *high,
                            const char *plain)
{
    assert_silent(shell("run %s " SUBJECT " hinted '' 1", options));
    cr_assert_str_eq(reported_text("queues.1.policy"), low);
    cr_assert_str_eq(reported_text("queues.2.policy"), high);
    cr_assert_str_eq(reported_text("queues.3.policy"), plain);
}

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    while (*text)
        lines += *text++ == '\n';
    return lines;
}

Test(settings, hints_choose_a_policy_unless_the_user_does)
{
    assert_policies("", "power", "latency", "balanced");
    assert_policies("--policy futex", "futex", "futex", "futex");
}

Test(settings, rules_select_queues_and_the_last_wins)
{
    assert_policies("--queue index:3=spin --queue 1=backoff", "backoff", "latency", "spin");
    assert_policies("--queue ' Device : SIMULATED = futex ' --queue index:2=power,max-late=1ms",
                    "futex", "power,max-late=1ms", "futex");
    assert_policies("--queue device:other=spin", "power", "latency", "balanced");
}

Test(settings, a_rule_follows_a_kernel)
{
    static const char *const stories[] = {"finish", "event", "read"};
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        assert_silent(
            shell("run --policy spin --queue 'kernel:bu*=futex' " SUBJECT " %s '' 4", stories[i]));
        cr_assert_gt(reported_number("wakeups"), 0);
        assert_silent(
            shell("run --policy spin --queue kernel:other=futex " SUBJECT " %s '' 2", stories[i]));
        cr_assert_eq(reported_number("wakeups"), 0);
    }
}

Test(settings, a_plug_in_brings_its_own_policy)
{
    assert_silent(shell("cp \"$BIN/liblayer_plugin.so\" nap.so; "
                        "run --policy nap --plugin nap.so sh -c 'cd / && " SUBJECT " event'"));
    cr_assert_gt(reported_number("queues.0.chosen.backoff"), 0);
    assert_silent(
        shell("export HYWAIT_PLUGIN=nap.so; run --policy nap env -C / " SUBJECT " event"));
    cr_assert_str_eq(reported_text("queues.0.policy"), "nap");
}

Test(settings, tune_replays_a_plug_in)
{
    const struct outcome *outcome =
        shell("run --trace trace.json " SUBJECT " event && \"$HYWAIT\" tune trace.json "
              "--policy nap --plugin \"$BIN/liblayer_plugin.so\"");
    assert_contains(assert_exit(outcome, 0)->out, "Use: --policy nap");
}

Test(settings, a_wrong_option_stops_the_launcher_and_is_quoted)
{
    static const char *const cases[][2] = {
        {"--policy turbo", "turbo"},
        {"--policy balanced,max-late=soon", "soon"},
        {"--queue colour:red=spin", "kernel:NAME"},
        {"--queue index:-1=spin", "-1"},
        {"--queue spin", "SELECTOR=SPEC"},
        {"--queue 0=turbo", "turbo"},
        {"--plugin missing.so", "missing.so"},
        {"--plugin \"$BIN/liblayer_old_plugin.so\"", "built for hywait 0.1: compile it again"},
        {"--plugin \"$SIMGPU\"", "hywait_plugin"},
        {"--report=missing/file", "missing/file"},
        {"--report=", "FILE"},
        {"--report out.json", "--report=out.json"},
        {"--poll-wait 5ms", "--poll-wait=5ms"},
        {"--report=out --trace ./out", "two files"},
        {"--fast", "--fast"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct outcome *outcome = shell("\"$HYWAIT\" run %s -- echo ran", cases[i][0]);
        assert_contains(assert_exit(outcome, 2)->err, cases[i][1]);
        cr_assert_str_empty(outcome->out);
    }
}

Test(settings, a_wrong_variable_gives_one_warning_and_the_default)
{
    static const char *const variables[] = {"HYWAIT_POLICY", "HYWAIT_QUEUE", "HYWAIT_PLUGIN"};
    static const char *const starts[] = {"\"$HYWAIT\" run", "env OPENCL_LAYERS=\"$LAYER\""};
    for (size_t i = 0; i < 6; i++) {
        const struct outcome *outcome =
            shell("%s=turbo HYWAIT_REPORT=report.json %s " SUBJECT " other-queue '' 2",
                  variables[i % 3], starts[i / 3]);
        assert_contains(assert_exit(outcome, 0)->err, "turbo");
        cr_assert_eq(count_lines(outcome->err), 1, "%s", outcome->err);
        cr_assert_str_eq(reported_text("queues.0.policy"), "balanced");
    }
}

Test(settings, the_environment_alone_is_enough)
{
    assert_silent(
        shell("OPENCL_LAYERS=\"$LAYER\" HYWAIT_POLICY='power\r\n' HYWAIT_QUEUE='7=spin;' "
              "HYWAIT_REPORT=report.json " SUBJECT " exec '' 3; "
              "OPENCL_LAYERS=\"$LAYER\" HYWAIT_POLICY=power HYWAIT_REPORT=report.json " SUBJECT
              " fork '' 2"));
    cr_assert_eq(reported_number("waits"), 4);
    cr_assert_str_eq(reported_text("queues.0.policy"), "power");
    assert_silent(
        shell("OPENCL_LAYERS=\"$LAYER\" HYWAIT_REPORT=Off " SUBJECT " finish '' 1; test ! -e Off"));
}

Test(settings, the_report_names_queues_and_kernels)
{
    const struct outcome *outcome = shell("\"$HYWAIT\" run --report " SUBJECT " event '' 3");
    assert_contains(assert_exit(outcome, 0)->err, "3 waits");
    assert_contains(outcome->err, "Simulated GPU");
    assert_contains(outcome->err, "busy");
    cr_assert_str_empty(outcome->out);
}

Test(settings, the_report_adds_up_over_processes_however_they_end)
{
    assert_exit(shell("run sh -c '" SUBJECT " exec lazy 3; " SUBJECT " killed lazy 4; " SUBJECT
                      " fork lazy 1; " SUBJECT " exit-handler lazy 2'"),
                0);
    cr_assert_eq(reported_number("waits"), 3 + 2 + 4 + 2 + 2);
    cr_assert_eq(reported_number("processes"), 5);
    cr_assert_eq(reported_number("queues.2.kernels.0.waits"), 4);
}

Test(settings, the_report_claims_no_more_than_the_process_saved)
{
    assert_silent(shell("run --policy futex,driver-wait=spins " SUBJECT " finish"));
    cr_assert_gt(reported_number("saved_ns"), 0);
    assert_silent(shell("run --policy futex,driver-wait=spins " SUBJECT " burner"));
    long long unused_ns = reported_number("waited_ns") - reported_number("waiting_cpu_ns");
    cr_assert(reported_number("saved_ns") == 0 || reported_number("saved_ns") <= unused_ns);
    cr_assert_gt(reported_number("other_cpu_ns"), 0);
    assert_silent(shell("run --policy futex,driver-wait=sleeps " SUBJECT " finish sleep-wait"));
    cr_assert_eq(reported_number("saved_ns"), 0);
}

Test(settings, the_report_shows_time_inside_a_spinning_enqueue)
{
    assert_silent(shell("run " SUBJECT " late-read spin-enqueue"));
    cr_assert_gt(reported_number("queues.0.enqueue_ns"), 20000000);
}

Test(settings, the_report_names_a_programs_own_loop_and_sleep)
{
    const struct outcome *outcome = shell("\"$HYWAIT\" run --report " SUBJECT " own-loop '' 20");
    assert_contains(assert_exit(outcome, 0)->err, "--poll-wait");
    outcome = shell("\"$HYWAIT\" run --report " SUBJECT " own-sleep '' 20");
    assert_contains(assert_exit(outcome, 0)->err, "while the program slept");
}

Test(settings, a_programs_own_loop_waits_only_on_request)
{
    assert_silent(shell("run " SUBJECT " own-loop"));
    cr_assert_eq(reported_number("waits"), 0);
    cr_assert_gt(reported_number("queues.0.poll_loop_ns"), 0);
    assert_silent(shell("run --policy futex --poll-wait " SUBJECT " own-loop"));
    cr_assert_gt(reported_number("wakeups"), 0);
    assert_contains(assert_exit(shell("run --poll-wait=soon true"), 2)->err, "a time from 1us");
}
