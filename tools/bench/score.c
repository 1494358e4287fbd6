#include "tools/bench/score.h"

#include <math.h>
#include <string.h>

#include "tools/bench/peers.h"
#include "tools/bench/report.h"

#define NO_SLACK "+1ns"
#define DROP_IN "drop-in/"
#define OTHER "other/"
#define LEAST_LATE_NS 1e3 /* A geometric mean needs a floor, and below this lateness is noise. */

static bool is_peer(const json_t *row)
{
    return strcmp(field_text(row, "group"), SCORE_PEERS) == 0;
}

static double cost_of(const json_t *row)
{
    return json_object_get(row, "error") ? NAN : bench_median(row, "cost_ns");
}

static double lateness_of(const json_t *row)
{
    double late_ns = bench_median(row, "late_ns");
    return late_ns < LEAST_LATE_NS ? LEAST_LATE_NS : late_ns;
}

static const json_t *cheaper(const json_t *row, const json_t *other)
{
    return cost_of(other) < cost_of(row) || (isnan(cost_of(row)) && !isnan(cost_of(other))) ? other
                                                                                            : row;
}

static const json_t *scored_row(const json_t *report, const char *workload, const char *method)
{
    char without_slack[BENCH_NAME_SIZE + sizeof NO_SLACK];
    snprintf(without_slack, sizeof without_slack, "%s" NO_SLACK, method);
    return cheaper(bench_row(report, workload, method), bench_row(report, workload, without_slack));
}

static void strip_slack(char method[BENCH_NAME_SIZE], const json_t *row)
{
    snprintf(method, BENCH_NAME_SIZE, "%s", field_text(row, "method"));
    char *suffix = strstr(method, NO_SLACK);
    if (suffix && is_peer(row))
        *suffix = '\0';
}

bool score_counts_row(const json_t *report, const json_t *row)
{
    char method[BENCH_NAME_SIZE];
    strip_slack(method, row);
    return json_object_get(row, "error") ||
           scored_row(report, field_text(row, "workload"), method) == row;
}

/* Where both are under the floor of lateness, CPU alone decides. */
static bool beats_on_both(const json_t *peer, const json_t *ours)
{
    return bench_median(peer, "cpu_ns") < bench_median(ours, "cpu_ns") &&
           lateness_of(peer) <= lateness_of(ours);
}

static json_t *score_workload(const json_t *report, const char *workload, const char *method)
{
    const json_t *ours = bench_row(report, workload, method), *best = NULL, *published = NULL;
    json_t *better_on_both = json_array(), *row;
    size_t i;
    json_array_foreach(json_object_get(report, "rows"), i, row)
    {
        if (!is_peer(row) || strcmp(field_text(row, "workload"), workload) != 0)
            continue;
        best = cheaper(best, row);
        if (strcmp(field_text(row, "method"), PEER_UNPUBLISHED) != 0)
            published = cheaper(published, row);
        if (beats_on_both(row, ours))
            json_array_append(better_on_both, json_object_get(row, "method"));
    }
    return json_pack("{ss ss so so ss so so so so so}", "workload", workload, "best_peer",
                     field_text(best, "method"), "best_peer_cost_ns", json_finite(cost_of(best)),
                     "gain_over_best_peer", json_finite(cost_of(best) / cost_of(ours)),
                     "best_published", field_text(published, "method"), "best_published_cost_ns",
                     json_finite(cost_of(published)), "gain_over_published",
                     json_finite(cost_of(published) / cost_of(ours)), "cost_ns",
                     json_finite(cost_of(ours)), "lower_bound_ns",
                     json_finite(cost_of(bench_row(report, workload, SCORE_BOUND))),
                     "peers_better_on_both", better_on_both);
}

static json_t *score_workloads(const json_t *report, const char *method)
{
    json_t *workloads = json_array(), *name;
    size_t i;
    json_array_foreach(json_object_get(report, "workloads"), i, name)
    {
        if (json_is_string(name))
            json_array_append_new(workloads,
                                  score_workload(report, json_string_value(name), method));
    }
    return workloads;
}

/* The library's method that makes the same calls as one of the drop-in's, or an empty name. */
static void find_library_twin(char twin[BENCH_NAME_SIZE], const char *method)
{
    twin[0] = '\0';
    if (strcmp(method, SCORE_DROP_IN) == 0)
        snprintf(twin, BENCH_NAME_SIZE, SCORE_HEADLINE);
    else if (strncmp(method, DROP_IN, strlen(DROP_IN)) == 0)
        snprintf(twin, BENCH_NAME_SIZE, SCORE_HEADLINE "/%.32s", method + strlen(DROP_IN));
}

/* A mean is left unknown, as NaN spreads, unless the method has a figure for every workload. */
static json_t *score_method(const json_t *report, const json_t *workloads, const char *method,
                            const char *group)
{
    static const char *const keys[] = {"cpu_share",       "late_ns",         "cost_ns",
                                       "times_balanced",  "times_best_peer", "times_library",
                                       "times_published", "times_least",     "times_other"};
    double means[BENCH_COUNT(keys)] = {0}, count = (double)json_array_size(workloads), worst = NAN;
    char twin[BENCH_NAME_SIZE], other[BENCH_NAME_SIZE] = "";
    find_library_twin(twin, method);
    if (strncmp(method, DROP_IN, strlen(DROP_IN)) == 0)
        snprintf(other, sizeof other, OTHER "%.32s", method + strlen(DROP_IN));
    size_t i;
    json_t *scored;
    json_array_foreach(workloads, i, scored)
    {
        const char *workload = field_text(scored, "workload");
        const json_t *row = scored_row(report, workload, method);
        double cost_ns = cost_of(row);
        double times_best = cost_ns / field_number(scored, "best_peer_cost_ns");
        const double values[] = {bench_median(row, "cpu_share"),
                                 lateness_of(row),
                                 cost_ns,
                                 cost_ns / field_number(scored, "cost_ns"),
                                 times_best,
                                 cost_ns / cost_of(bench_row(report, workload, twin)),
                                 cost_ns / field_number(scored, "best_published_cost_ns"),
                                 cost_ns / cost_of(bench_row(report, workload, PEER_UNPUBLISHED)),
                                 cost_ns / cost_of(bench_row(report, workload, other))};
        for (size_t key = 0; key < BENCH_COUNT(keys); key++)
            means[key] += log(values[key]) / count;
        worst = fmax(worst, times_best);
    }
    json_t *score = json_pack("{ss ss so}", "method", method, "group", group,
                              "worst_times_best_peer", json_finite(worst));
    for (size_t key = 0; key < BENCH_COUNT(keys); key++)
        json_object_set_new(score, keys[key], json_finite(exp(means[key])));
    return score;
}

json_t *score_report(const json_t *report)
{
    json_t *workloads = score_workloads(report, SCORE_HEADLINE);
    json_t *methods = json_array(), *seen = json_object(), *item;
    size_t i;
    json_array_foreach(json_object_get(report, "rows"), i, item)
    {
        char method[BENCH_NAME_SIZE];
        strip_slack(method, item);
        if (json_object_get(seen, method))
            continue;
        json_object_set_new(seen, method, json_true());
        json_array_append_new(methods,
                              score_method(report, workloads, method, field_text(item, "group")));
    }
    json_decref(seen);
    return json_pack("{so so so}", "workloads", workloads, "drop_in_workloads",
                     score_workloads(report, SCORE_DROP_IN), "methods", methods);
}
