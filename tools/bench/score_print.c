/* The score as tables. */
#include <math.h>
#include <string.h>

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

static bool any_has(const json_t *methods, const char *key)
{
    for (size_t i = 0; i < json_array_size(methods); i++)
        if (!isnan(field_number(json_array_get(methods, i), key)))
            return true;
    return false;
}

static void print_methods(const json_t *methods)
{
    static const struct bench_column all[] = {
        {"cpu_share", "CPU", format_percent, false},
        {"late_ns", "late", format_duration, false},
        {"cost_ns", "cost", format_duration, false},
        {"times_balanced", "/ balanced", format_ratio, false},
        {"times_best_peer", "/ best peer", format_ratio, false},
        {"worst_times_best_peer", "at worst", format_ratio, false},
        {"times_published", "/ published", format_ratio, false},
        {"times_least", "/ least", format_ratio, false},
        {"times_library", "/ library", format_ratio, false},
        {"times_other", "/ other", format_ratio, false},
    };
    struct bench_column columns[BENCH_COUNT(all)];
    size_t count = 0;
    struct table table = {0};
    table_column(&table, "method", TABLE_LEFT);
    for (size_t i = 0; i < BENCH_COUNT(all); i++) {
        if (any_has(methods, all[i].metric)) {
            columns[count++] = all[i];
            table_column(&table, all[i].heading, TABLE_RIGHT);
        }
    }
    for (size_t row = 0; row < json_array_size(methods); row++) {
        const json_t *method = json_array_get(methods, row);
        table_text(&table, field_text(method, "method"));
        for (size_t i = 0; i < count; i++)
            table_text(&table, columns[i].format(field_number(method, columns[i].metric)).text);
    }
    puts("\nGeometric means over the workloads, with lateness under 1 us taken as 1 us.\n"
         "The best peer, and the best published one, are chosen afresh for each workload.\n");
    table_print(&table, stdout);
}

static void add_workload(struct table *table, const json_t *ours, const json_t *scored)
{
    const json_t *better = json_array_get(json_object_get(scored, "peers_better_on_both"), 0);
    table_text(table, field_text(scored, "workload"));
    table_text(table, format_percent(bench_median(ours, "cpu_share")).text);
    table_text(table, format_duration(bench_median(ours, "late_ns")).text);
    table_text(table, format_duration(field_number(scored, "cost_ns")).text);
    table_text(table, format_duration(field_number(scored, "lower_bound_ns")).text);
    table_text(table, field_text(scored, "best_peer"));
    table_text(table, format_ratio(field_number(scored, "gain_over_best_peer")).text);
    table_text(table, field_text(scored, "best_published"));
    table_text(table, format_ratio(field_number(scored, "gain_over_published")).text);
    table_text(table, better ? json_string_value(better) : "");
}

static void print_workloads(const json_t *report, const char *method, const json_t *workloads)
{
    if (!bench_row(report, field_text(json_array_get(workloads, 0), "workload"), method))
        return;
    struct table table = {0};
    add_columns(&table,
                (const char *const[]){"workload", "CPU", "late", "cost", "bound", "best peer",
                                      "gain", "best published", "gain", "beaten by", NULL});
    for (size_t i = 0; i < json_array_size(workloads); i++) {
        const json_t *scored = json_array_get(workloads, i);
        add_workload(&table, bench_row(report, field_text(scored, "workload"), method), scored);
    }
    printf(
        "\n%s on each workload. A gain is that peer's cost divided by hywait's.\n"
        "A peer beats it by using less CPU while no later, or while both are under 1 us late.\n\n",
        method);
    table_print(&table, stdout);
}

static const json_t *score_of(const json_t *score, const char *method)
{
    const json_t *methods = json_object_get(score, "methods");
    for (size_t i = 0; method && i < json_array_size(methods); i++)
        if (strcmp(field_text(json_array_get(methods, i), "method"), method) == 0)
            return json_array_get(methods, i);
    return NULL;
}

static void add_brief_row(struct table *table, const char *workload, const char *role,
                          const json_t *row)
{
    table_text(table, workload);
    if (role)
        table_cell(table, "%s (%s)", role, field_text(row, "method"));
    else
        table_text(table, field_text(row, "method"));
    table_text(table, format_percent(bench_median(row, "cpu_share")).text);
    table_text(table, format_duration(bench_median(row, "late_ns")).text);
    table_text(table, format_duration(bench_median(row, "cost_ns")).text);
}

static const json_t *latest_row(const json_t *report, const json_t *workloads, const char *method)
{
    const json_t *latest = NULL;
    for (size_t i = 0; i < json_array_size(workloads); i++) {
        const char *workload = field_text(json_array_get(workloads, i), "workload");
        const json_t *row = bench_row(report, workload, method);
        if (!latest || bench_median(row, "late_ns") > bench_median(latest, "late_ns"))
            latest = row;
    }
    return latest;
}

/* Lateness is given at its worst, as a geometric mean would hide one bad workload. */
static void print_gain(const json_t *report, const json_t *score, const char *subject,
                       const char *method)
{
    const json_t *ours = score_of(score, method);
    double times_best = field_number(ours, "times_best_peer");
    if (isnan(times_best)) {
        printf("%s could not be measured.\n", subject);
        return;
    }
    const json_t *latest = latest_row(report, json_object_get(score, "workloads"), method);
    printf("%s uses %s of a core where the driver uses %s, at a cost %s %s than the best peer's.\n"
           "Those are geometric means. At its worst, on %s, it is %s late.\n",
           subject, format_percent(field_number(ours, "cpu_share")).text,
           format_percent(field_number(score_of(score, SCORE_DRIVER), "cpu_share")).text,
           format_ratio(fmax(times_best, 1 / times_best)).text, times_best < 1 ? "lower" : "higher",
           field_text(latest, "workload"),
           format_duration(fmax(bench_median(latest, "late_ns"), 0)).text);
}

static void print_briefly(const struct bench_plan *plan, const json_t *report, const json_t *score)
{
    /* A plug-in runs through the library, so it is shown beside the library. */
    const char *plugin = plan->options.plugin_policy;
    bool drop_in = !plugin && !isnan(field_number(score_of(score, SCORE_DROP_IN), "cost_ns"));
    const char *ours = drop_in ? SCORE_DROP_IN : SCORE_HEADLINE;
    const json_t *workloads = json_object_get(score, "workloads");
    struct table table = {0};
    table_column(&table, "workload", TABLE_LEFT);
    table_column(&table, "who waits", TABLE_LEFT);
    add_columns(&table, (const char *const[]){"CPU", "late", "cost", NULL});
    for (size_t i = 0; i < json_array_size(workloads); i++) {
        const char *workload = field_text(json_array_get(workloads, i), "workload");
        const char *peer = field_text(json_array_get(workloads, i), "best_peer");
        add_brief_row(&table, workload, NULL, bench_row(report, workload, SCORE_DRIVER));
        add_brief_row(&table, "", "best peer", bench_row(report, workload, peer));
        add_brief_row(&table, "", "hywait", bench_row(report, workload, ours));
        if (plugin)
            add_brief_row(&table, "", "plug-in", bench_row(report, workload, plugin));
    }
    table_print(&table, stdout);
    printf(
        "\nPeers are other ways of waiting; --full lists them. Cost is CPU time + %g x lateness.\n",
        RUNNER_PRICE);
    print_gain(report, score, plugin ? "The plug-in" : "hywait", plugin ? plugin : ours);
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

static void print_fully(const struct bench_plan *plan, const json_t *report, const json_t *score)
{
    bench_print_rows(plan->suite, report, score_counts_row);
    printf(
        "\nCPU is the whole process's, as a share of one core. Late is the round trip less the "
        "driver's.\n"
        "Cost is CPU time + %g x lateness, for one wait. +/- is half the range over the rounds.\n"
        "Peers are re-implementations, each shown at its better timer slack: the default, or "
        "+1ns.\n",
        RUNNER_PRICE);
    print_methods(json_object_get(score, "methods"));
    print_workloads(report, SCORE_HEADLINE, json_object_get(score, "workloads"));
    print_workloads(report, SCORE_DROP_IN, json_object_get(score, "drop_in_workloads"));
}

void score_conclude(const struct bench_plan *plan, json_t *report)
{
    const struct bench_options *options = &plan->options;
    json_t *score = score_report(report);
    json_object_set_new(report, "score", score);
    if (options->quick && !options->full && !options->methods && !options->other_launcher)
        print_briefly(plan, report, score);
    else
        print_fully(plan, report, score);
    warn_of_noise(plan, report);
}
