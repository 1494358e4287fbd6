/* From samples to the report and the score. */
#include <criterion/criterion.h>
#include <math.h>

#include "tools/bench/report.h"
#include "tools/bench/score.h"

TestSuite(score, .timeout = 120);

static const struct bench_suite suite = {.name = "test"};
static const struct bench_plan plan = {
    .suite = &suite,
    .options = {.rounds = 3, .scale = 1},
    .method_count = 4,
    .methods = {{.name = "balanced"},
                {"a", .group = SCORE_PEERS},
                {"a+1ns", .group = SCORE_PEERS},
                {"b", .group = SCORE_PEERS}},
    .workload_count = 2,
    .workloads = {{.name = "x"}, {.name = "y"}},
    .goal_count = 2,
    .goals = {{"x", "a", "cost_ns", 30, false}, {"x", "a", "cost_ns", 30, true}},
};

static json_t *make_report(const char *error_of_b)
{
    static const double costs[][2] = {{10, 10}, {20, 900}, {70, 80}, {160, 40}};
    static const double noise[] = {5, 0.5, 1};
    struct bench_results results;
    bench_results_init(&results, &plan);
    snprintf(results.errors[3], BENCH_ERROR_SIZE, "%s", error_of_b);
    for (size_t method = 0; method < BENCH_COUNT(costs); method++)
        for (size_t workload = 0; workload < BENCH_COUNT(*costs); workload++)
            for (unsigned round = 0; round < BENCH_COUNT(noise); round++)
                bench_emit(bench_result(&results, method, workload, round), "cost_ns",
                           costs[method][workload] * noise[round]);
    json_t *report = bench_report(&results, &(struct bench_choice){.name = "GPU \xff"});
    bench_results_free(&results);
    json_object_set_new(report, "score", score_report(report));
    return report;
}

static double scored(const json_t *report, size_t method, const char *key)
{
    const json_t *methods = json_object_get(json_object_get(report, "score"), "methods");
    return field_number(json_array_get(methods, method), key);
}

Test(score, a_peer_is_scored_at_its_better_slack_on_each_workload)
{
    json_t *report = make_report("");
    cr_assert_float_eq(scored(report, 1, "times_balanced"), 4, 1e-9);
    cr_assert_float_eq(scored(report, 0, "times_best_peer"), sqrt(0.5 * 0.25), 1e-9);
    cr_assert_float_eq(scored(report, 0, "worst_times_best_peer"), 0.5, 1e-9);
    json_decref(report);
}

Test(score, a_method_that_failed_is_marked_and_not_scored)
{
    json_t *report = make_report("it broke");
    cr_assert_str_eq(field_text(bench_row(report, "y", "b"), "error"), "it broke");
    cr_assert(isnan(scored(report, 2, "cost_ns")));
    cr_assert_float_eq(scored(report, 0, "times_best_peer"), 0.25, 1e-9);
    json_decref(report);
}

static json_t *row_of(const char *method, const char *group, double cpu_ns, double late_ns)
{
    return json_pack("{ss ss ss s{s{sf} s{sf} s{sf}}}", "workload", "x", "method", method, "group",
                     group, "metrics", "cpu_ns", "median", cpu_ns, "late_ns", "median", late_ns,
                     "cost_ns", "median", cpu_ns + 10 * late_ns);
}

Test(score, least_counts_as_a_peer_but_not_as_published_and_can_win_on_cpu_alone)
{
    json_t *report = json_pack(
        "{s[s] s[ooo]}", "workloads", "x", "rows", row_of("balanced", "hywait", 39e3, 100),
        row_of("least", SCORE_PEERS, 11e3, 900), row_of("pas", SCORE_PEERS, 30e3, 9e3));
    json_t *score = score_report(report);
    const json_t *workload = json_array_get(json_object_get(score, "workloads"), 0);
    cr_assert_float_eq(field_number(workload, "gain_over_best_peer"), 0.5, 1e-9);
    cr_assert_float_eq(field_number(workload, "gain_over_published"), 3, 1e-9);
    const json_t *winners = json_object_get(workload, "peers_better_on_both");
    cr_assert_eq(json_array_size(winners), 1);
    cr_assert_str_eq(json_string_value(json_array_get(winners, 0)), "least");
    json_decref(score);
    json_decref(report);
}

Test(score, goals_are_judged_on_the_median)
{
    json_t *report = make_report("");
    const json_t *goals = json_object_get(report, "goals");
    cr_assert(json_is_true(json_object_get(json_array_get(goals, 0), "met")));
    cr_assert(json_is_false(json_object_get(json_array_get(goals, 1), "met")));
    json_decref(report);
}
