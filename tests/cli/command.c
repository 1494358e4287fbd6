/* The command itself, in simulated time, where its figures do not depend on the host. */
#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/cli/run.h"
#include "tools/bench/report.h"
#include "tools/common/child.h"

TestSuite(command, .timeout = 120); /* As the others: Criterion 2.4.1 leaks if timeouts differ. */

/* The descriptor of the file that holds the report. */
static int run_to_json(const char *arguments)
{
    char line[256];
    int file = memfd_create("report", 0);
    snprintf(line, sizeof line, "bench --device sim-time --rounds 1 --json /dev/fd/%d %s", file,
             arguments);
    cr_assert_eq(hywait(line), 0, "%s", output);
    return file;
}

static json_t *report_of(const char *arguments)
{
    json_t *report = json_loadfd(run_to_json(arguments), 0, NULL);
    cr_assert_not_null(report);
    return report;
}

static double on_steady(const json_t *report, const char *method, const char *metric)
{
    return bench_median(bench_row(report, "steady-1ms", method), metric);
}

Test(command, each_peer_shows_its_character)
{
    json_t *report = report_of("--workloads steady-1ms --methods peers,lower-bound");
    cr_assert(strstr(output, "simulated GPU, simulated time"));
    cr_assert(on_steady(report, "driver", "cpu_share") > 0.99);
    cr_assert(on_steady(report, "callback", "late_ns") > 10e6);
    cr_assert(on_steady(report, "poll-50us+1ns", "wakeups") >
              1.5 * on_steady(report, "poll-50us", "wakeups"));
    cr_assert_float_eq(on_steady(report, "half-mean+1ns", "cpu_share"), 0.5, 0.05);
    cr_assert(on_steady(report, "silentarmy+1ns", "cpu_share") < 0.15);
    cr_assert(on_steady(report, "pas+1ns", "cpu_share") < 0.2);
    const json_t *scored =
        json_array_get(json_object_get(json_object_get(report, "score"), "workloads"), 0);
    cr_assert(field_number(scored, "lower_bound_ns") < field_number(scored, "best_peer_cost_ns"));
    json_decref(report);
}

/* In real time, as the simulated driver's host functions need a thread. CPU time holds under load.
 */
Test(command, cudas_own_ways_of_sleeping_sleep)
{
    json_t *report = report_of("--api CUDA --device sim --workloads steady-6ms --cell-ms 1 "
                               "--methods blocking-sync,blocking-event,callback,driver/read");
    static const char *const sleepers[] = {"blocking-sync", "blocking-event", "callback"};
    double spinning_ns = bench_median(bench_row(report, "steady-6ms", "driver"), "cpu_ns");
    for (size_t i = 0; i < BENCH_COUNT(sleepers); i++)
        cr_assert_lt(bench_median(bench_row(report, "steady-6ms", sleepers[i]), "cpu_ns"),
                     spinning_ns / 2, "%s", output);
    json_decref(report);
}

Test(command, the_peers_keep_their_character_through_cuda)
{
    json_t *report = report_of("--api cuda --workloads steady-1ms,drift "
                               "--methods half-mean,hashcat-1,cudaminer,yield,least");
    cr_assert(on_steady(report, "driver", "cpu_share") > 0.99);
    cr_assert_float_eq(on_steady(report, "half-mean+1ns", "cpu_share"), 0.5, 0.05);
    cr_assert_float_eq(on_steady(report, "hashcat-1+1ns", "wakeups"), 1, 0.01);
    cr_assert_float_eq(on_steady(report, "cudaminer+1ns", "cpu_share"), 0.05, 0.03);
    cr_assert(on_steady(report, "least", "cpu_share") < 0.1);
    cr_assert_float_eq(bench_median(bench_row(report, "drift", "driver"), "round_trip_ns"), 800e3,
                       350e3);
    json_decref(report);
}

Test(command, the_default_policy_lies_between_the_bound_and_the_driver)
{
    json_t *report = report_of("--workloads steady-1ms --methods balanced,lower-bound");
    double cost_ns = on_steady(report, "balanced", "cost_ns");
    cr_assert(cost_ns > on_steady(report, "lower-bound", "cost_ns"));
    cr_assert(cost_ns < on_steady(report, "driver", "cost_ns") / 2);
    json_decref(report);
}

Test(command, every_method_runs_the_same_job_in_every_shape)
{
    json_t *report = report_of("--suite shapes --cell-ms 10 --methods driver/again,half-mean");
    size_t i;
    json_t *workload;
    cr_assert_eq(json_array_size(json_object_get(report, "workloads")), 7);
    json_array_foreach(json_object_get(report, "workloads"), i, workload)
    {
        const json_t *row = bench_row(report, json_string_value(workload), "driver/again");
        cr_assert(fabs(bench_median(row, "late_ns")) < 1e3);
    }
    cr_assert(bench_median(bench_row(report, "host-work", "driver"), "cpu_share") < 0.9);
    json_decref(report);
}

Test(command, a_method_that_fails_is_marked_and_the_rest_are_saved)
{
    char line[256];
    int file = memfd_create("report", 0);
    snprintf(line, sizeof line,
             "bench --device sim-time --workloads steady-1ms --methods driver,balanced/event "
             "--json /dev/fd/%d",
             file);
    setenv("HYWAIT_SIMGPU", "fail-every=7", 1);
    cr_assert_eq(hywait(line), -EPIPE);
    json_t *report = json_loadfd(file, 0, NULL);
    cr_assert(
        strstr(field_text(bench_row(report, "steady-1ms", "balanced/event"), "error"), "failed"));
    cr_assert(on_steady(report, "driver", "cost_ns") > 0);
    json_decref(report);
}

/* In real time, so only the outcome is judged. A method that is not under the drop-in fails. */
Test(command, the_drop_in_runs_the_scenarios)
{
    cr_assert_eq(hywait("bench --suite scenarios --device sim --scale 0.01 --rounds 1 --cell-ms 1"),
                 0, "%s", output);
    cr_assert(strstr(output, "drop-in/rule") && !strstr(output, "skipped"), "%s", output);
}

/* Sleeps of 5 ms through 65% of the kernel, and then of 170 us: 3 and at most 42. */
Test(command, least_ends_a_long_wait_with_short_sleeps)
{
    json_t *report = report_of("--workloads steady-20ms --methods least");
    const json_t *row = bench_row(report, "steady-20ms", "least");
    cr_assert_eq(bench_median(row, "waits"), 30);
    cr_assert_float_eq(bench_median(row, "wakeups"), 41, 4);
    cr_assert_lt(bench_median(row, "late_ns"), 170e3);
    json_decref(report);
}

Test(command, a_quick_run_answers_briefly_unless_asked_for_all)
{
    cr_assert_eq(hywait("bench --quick --device sim-time"), 0, "%s", output);
    cr_assert(lines_of_output() < 25 && strstr(output, "lower than the best peer's"), "%s", output);
    cr_assert_eq(hywait("bench --quick --full --device sim-time --rounds 1"), 0, "%s", output);
    cr_assert(strstr(output, "agrona") && strstr(output, "best published"), "%s", output);
}

Test(command, a_plug_in_runs_beside_the_other_methods)
{
    json_t *report = report_of("--workloads steady-1ms --methods power --plugin " PLUGIN);
    cr_assert(on_steady(report, "most", "wakeups") > 0 &&
              on_steady(report, "power", "cost_ns") > 0);
    json_decref(report);
    cr_assert_eq(hywait("bench --quick --device sim-time --plugin " PLUGIN), 0, "%s", output);
    cr_assert(lines_of_output() < 25 && strstr(output, "plug-in (most)"), "%s", output);
}

Test(command, a_quick_run_ends_with_its_latest_workload)
{
    json_t *report = report_of("--quick --workloads steady-1ms,two-humps,steady-60us "
                               "--plugin " PLUGIN);
    double late_ns = bench_median(bench_row(report, "two-humps", "most"), "late_ns");
    cr_assert_gt(late_ns, 10 * on_steady(report, "most", "late_ns"));
    char worst[64];
    snprintf(worst, sizeof worst, "on two-humps, it is %s late", format_duration(late_ns).text);
    cr_assert(strstr(output, worst), "%s", output);
    json_decref(report);
}

/* The stand-in for another installation runs its program with no drop-in, and must be caught. */
Test(command, another_installation_runs_under_its_own_launcher)
{
    const char *run = "bench --device sim --workloads steady-60us --methods drop-in/finish "
                      "--rounds 1 --cell-ms 1 --compare-with";
    char line[512];
    snprintf(line, sizeof line, "%s \"$0\"", run);
    cr_assert_eq(hywait(line), 0, "%s", output);
    cr_assert(strstr(output, "other/finish") && strstr(output, "/ other"), "%s", output);

    int script = memfd_create("launcher", 0);
    dprintf(script, "#!/bin/sh\nshift 4\nexec \"$@\"\n");
    snprintf(line, sizeof line, "%s /dev/fd/%d", run, script);
    cr_assert_eq(hywait(line), -EPIPE, "%s", output);
    cr_assert(strstr(output, "other/finish: the drop-in is not in the path"), "%s", output);
}

Test(command, the_launcher_needs_no_opencl)
{
    setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
    const char *const argv[] = {HYWAIT_COMMAND, NULL};
    cr_assert_eq(child_capture(argv, NULL, output, sizeof output, CHILD_NO_TIMEOUT), 0);
    cr_assert(strstr(output, "libc.so") && !strstr(output, "libOpenCL"), "%s", output);
}

Test(command, a_saved_report_can_be_plotted)
{
    char line[128];
    snprintf(line, sizeof line, "bench --plot /dev/stdout --from /dev/fd/%d",
             run_to_json("--workloads steady-1ms --methods agrona"));
    cr_assert_eq(hywait(line), 0, "%s", output);
    cr_assert(strstr(output, ">agrona</text>") && strstr(output, "(simulated)"));
}

Test(command, bad_input_is_named)
{
    static const char *const cases[][2] = {
        {"frobnicate", "unknown command 'frobnicate'"},
        {"bench --suite nope", "no suite is called 'nope'"},
        {"bench --plugin /dev/null", "cannot load the plug-in"},
        {"bench --compare-with /dev/null", "takes the path of a hywait command"},
        {"bench --compare-with \"$0\" --methods power", "needs a method under the drop-in"},
        {"doctor extra", "hywait doctor: Too many arguments"},
        {"bench --api metal", "--api takes opencl or cuda"},
        {"bench --api cuda --suite loop", "only through OpenCL"},
        {"bench --scale nan", "--scale takes a number"},
        {"bench --rounds 1.5", "--rounds takes a whole number"},
        {"bench --workloads nope", "no workload is called 'nope'"},
        {"bench --suite overhead --device sim-time", "cannot run in simulated time"},
        {"bench --device sim --json /dev/null/report", "cannot write /dev/null/report"},
        {"bench --from /dev/null --plot /dev/null", "cannot read /dev/null"},
    };
    for (size_t i = 0; i < BENCH_COUNT(cases); i++) {
        cr_assert_eq(hywait(cases[i][0]), -EPIPE, "%s", cases[i][0]);
        cr_assert(strstr(output, cases[i][1]), "%s", output);
    }
}
