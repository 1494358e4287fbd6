#include "tools/bench/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/plan.h"
#include "tools/common/text.h"

double bench_median(const json_t *row, const char *metric)
{
    return field_number(json_object_get(json_object_get(row, "metrics"), metric), "median");
}

json_t *bench_row(const json_t *report, const char *workload, const char *method)
{
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(report, "rows"), i, row)
    {
        if (strcmp(field_text(row, "method"), method) == 0 &&
            strcmp(field_text(row, "workload"), workload) == 0)
            return row;
    }
    return NULL;
}

/* NULL, which json_pack leaves out, for no text. */
static json_t *json_text(const char *text)
{
    char copy[BENCH_ERROR_SIZE];
    if (!text || !*text)
        return NULL;
    snprintf(copy, sizeof copy, "%s", text);
    return json_string(text_make_utf8(copy));
}

static void compare_with_baseline(const struct bench_results *results, size_t method)
{
    const struct bench_plan *plan = results->plan;
    size_t baseline = bench_find_method(plan, plan->methods[method].baseline);
    if (!plan->suite->compare || baseline == plan->method_count)
        return;
    for (size_t workload = 0; workload < plan->workload_count; workload++) {
        for (unsigned round = 0; round < plan->options.rounds; round++) {
            struct bench_sample *sample = bench_result(results, method, workload, round);
            const struct bench_sample *other = bench_result(results, baseline, workload, round);
            if (sample->count && other->count)
                plan->suite->compare(sample, other);
        }
    }
}

static json_t *summarise_metric(const struct bench_sample *samples, unsigned rounds,
                                const char *metric)
{
    double *values = bench_allocate(rounds, sizeof *values);
    json_t *each = json_array();
    size_t count = 0;
    for (unsigned round = 0; round < rounds; round++) {
        values[count] = bench_metric(&samples[round], metric);
        if (isfinite(values[count]))
            json_array_append_new(each, json_real(values[count++]));
    }
    double median = quantile(values, count, 0.5);
    json_t *summary = count ? json_pack("{sf sf sf sO}", "median", median, "min", values[0], "max",
                                        values[count - 1], "rounds", each)
                            : NULL;
    json_decref(each);
    free(values);
    return summary;
}

static json_t *summarise_metrics(const struct bench_sample *samples, unsigned rounds)
{
    json_t *metrics = json_object();
    for (const struct bench_sample *sample = samples; sample < samples + rounds; sample++) {
        for (size_t i = 0; i < sample->count; i++) {
            const char *name = sample->metrics[i].name;
            if (name[0] != '_' && !json_object_get(metrics, name))
                json_object_set_new(metrics, name, summarise_metric(samples, rounds, name));
        }
    }
    return metrics;
}

static void add_row(json_t *rows, const struct bench_results *results, size_t index,
                    size_t workload)
{
    const struct bench_plan *plan = results->plan;
    const struct bench_method *method = &plan->methods[index];
    const struct bench_sample *samples = bench_result(results, index, workload, 0);
    const char *error = results->errors[index];
    if (!samples->count && !samples->skipped[0] && !error[0])
        return;
    json_t *row = json_pack("{ss so so}", "workload", plan->workloads[workload].name, "method",
                            json_text(method->name), "metrics",
                            summarise_metrics(samples, plan->options.rounds));
    json_object_set_new(row, "group", json_text(method->group));
    json_object_set_new(row, "policy", json_text(method->policy));
    json_object_set_new(row, "baseline", json_text(method->baseline));
    json_object_set_new(row, "simulated_habits", json_text(method->quirks));
    json_object_set_new(row, "skipped", json_text(samples->skipped));
    json_object_set_new(row, "error", json_text(error));
    json_array_append_new(rows, row);
}

static json_t *judge_goals(const struct bench_plan *plan, const json_t *report)
{
    json_t *goals = json_array();
    for (const struct bench_goal *g = plan->goals; g < plan->goals + plan->goal_count; g++) {
        const json_t *row = bench_row(report, g->workload, g->method);
        if (!row || json_object_get(row, "skipped"))
            continue;
        double value = bench_median(row, g->metric);
        bool met = g->at_least ? value >= g->limit : value <= g->limit;
        json_array_append_new(
            goals, json_pack("{ss ss ss so sf sb}", "workload", g->workload, "method", g->method,
                             "metric", g->metric, "value", json_finite(value),
                             g->at_least ? "at_least" : "at_most", g->limit, "met", met));
    }
    return goals;
}

json_t *bench_report(const struct bench_results *results, const struct bench_choice *choice)
{
    const struct bench_plan *plan = results->plan;
    const struct bench_options *options = &plan->options;
    for (size_t method = 0; method < plan->method_count; method++)
        compare_with_baseline(results, method);

    json_t *rows = json_array(), *workloads = json_array();
    for (size_t workload = 0; workload < plan->workload_count; workload++) {
        json_array_append_new(workloads, json_string(plan->workloads[workload].name));
        for (size_t method = 0; method < plan->method_count; method++)
            add_row(rows, results, method, workload);
    }
    json_t *device = json_pack("{so* ss sb sb}", "name", json_text(choice->name), "api",
                               bench_apis[choice->api]->name, "simulated", choice->simulated,
                               "simulated_time", choice->simulated_time);
    json_t *settings = json_pack("{sI sf si sI sb}", "seed", (json_int_t)options->seed, "scale",
                                 options->scale, "rounds", (int)options->rounds, "cell_ns",
                                 (json_int_t)options->cell_ns, "quick", options->quick);
    json_t *report = json_pack("{si ss ss so so so so}", "version", BENCH_REPORT_VERSION, "hywait",
                               HYWAIT_VERSION, "suite", plan->suite->name, "device", device,
                               "options", settings, "workloads", workloads, "rows", rows);
    if (!report)
        bench_fail("no memory for the report");
    json_object_set_new(report, "goals", judge_goals(plan, report));
    return report;
}
