/* The score as tables. */
#include <math.h>

#include "tools/bench/report.h"
#include "tools/bench/runner.h"
#include "tools/bench/score.h"
#include "tools/common/table.h"

/* The driver's second run should differ from its first by less than one of these. */
#define QUIET_NS 10e3
#define QUIET_SHARE 0.02

static void add_columns(struct table *table, const char *const *headings)
{
    for (; *headings; headings++)
        table_column(table, *headings, table->columns ? TABLE_RIGHT : TABLE_LEFT);
}

static void print_methods(const json_t *methods)
{
    struct table table = {0};
    add_columns(&table, (const char *const[]){"method", "CPU", "late", "cost", "/ balanced",
                                              "/ best peer", "at worst", "/ library", NULL});
    size_t i;
    json_t *method;
    json_array_foreach(methods, i, method)
    {
        double times_library = field_number(method, "times_library");
        table_text(&table, field_text(method, "method"));
        table_text(&table, format_percent(field_number(method, "cpu_share")).text);
        table_text(&table, format_duration(field_number(method, "late_ns")).text);
        table_text(&table, format_duration(field_number(method, "cost_ns")).text);
        table_text(&table, format_ratio(field_number(method, "times_balanced")).text);
        table_text(&table, format_ratio(field_number(method, "times_best_peer")).text);
        table_text(&table, format_ratio(field_number(method, "worst_times_best_peer")).text);
        table_text(&table, isnan(times_library) ? "" : format_ratio(times_library).text);
    }
    puts("\nGeometric means over the workloads, with lateness under 1 us taken as 1 us:\n");
    table_print(&table, stdout);
}

static void add_workload(struct table *table, const json_t *report, const json_t *scored)
{
    const char *workload = field_text(scored, "workload");
    const json_t *ours = bench_row(report, workload, SCORE_HEADLINE);
    const json_t *driver = bench_row(report, workload, SCORE_DRIVER);
    const json_t *better = json_array_get(json_object_get(scored, "peers_better_on_both"), 0);
    double cost_ns = field_number(scored, "cost_ns");
    table_text(table, workload);
    table_text(table, format_percent(bench_median(driver, "cpu_share")).text);
    table_text(table, format_percent(bench_median(ours, "cpu_share")).text);
    table_text(table, format_duration(bench_median(ours, "late_ns")).text);
    table_text(table, format_duration(cost_ns).text);
    table_text(table, format_duration(field_number(scored, "lower_bound_ns")).text);
    table_text(table, field_text(scored, "best_peer"));
    table_text(table, format_ratio(field_number(scored, "best_peer_cost_ns") / cost_ns).text);
    table_text(table, better ? json_string_value(better) : "");
}

static void print_workloads(const json_t *report, const json_t *workloads)
{
    struct table table = {0};
    add_columns(&table, (const char *const[]){"workload", "driver CPU", "CPU", "late", "cost",
                                              "bound", "best peer", "its cost", "beaten by", NULL});
    size_t i;
    json_t *scored;
    json_array_foreach(workloads, i, scored)
    {
        add_workload(&table, report, scored);
    }
    puts("\nThe default policy, " SCORE_HEADLINE ", on each workload.\n"
         "A peer beats it by having both less CPU and less lateness, again from 1 us up.\n");
    table_print(&table, stdout);
}

static void warn_of_noise(const struct bench_plan *plan, const json_t *report)
{
    for (size_t i = 0; i < plan->workload_count; i++) {
        const json_t *row = bench_row(report, plan->workloads[i].name, SCORE_NOISE);
        double late_ns = fabs(bench_median(row, "late_ns"));
        if (late_ns > QUIET_NS && fabs(bench_median(row, "slowdown_share")) > QUIET_SHARE &&
            !plan->workloads[i].busy_host) {
            printf("\nThe host was noisy: on %s the driver differed from itself by %s.\n"
                   "Stop other work, or raise --rounds, before trusting lateness and cost.\n",
                   plan->workloads[i].name, format_duration(late_ns).text);
            return;
        }
    }
}

void score_conclude(const struct bench_plan *plan, json_t *report)
{
    json_t *score = score_report(report);
    json_object_set_new(report, "score", score);
    bench_print_rows(plan->suite, report, score_counts_row);
    printf(
        "\nCPU is the whole process's, as a share of one core. Late is the round trip less the "
        "driver's.\n"
        "Cost is CPU time + %g x lateness, for one wait. +/- is half the range over the rounds.\n"
        "Peers are re-implementations, each shown at its better timer slack: the default, or "
        "+1ns.\n",
        RUNNER_PRICE);
    print_methods(json_object_get(score, "methods"));
    if (bench_row(report, plan->workloads[0].name, SCORE_HEADLINE))
        print_workloads(report, json_object_get(score, "workloads"));
    warn_of_noise(plan, report);
}
