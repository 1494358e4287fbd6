/* The metrics of one cell. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/suite.h"

static size_t find_metric(const struct bench_sample *sample, const char *metric)
{
    size_t i = 0;
    while (i < sample->count && strcmp(sample->metrics[i].name, metric) != 0)
        i++;
    return i;
}

void bench_emit(struct bench_sample *sample, const char *metric, double value)
{
    size_t i = find_metric(sample, metric);
    if (i == BENCH_MAX_METRICS || strlen(metric) >= sizeof sample->metrics->name)
        bench_fail("no room for the metric %s", metric);
    snprintf(sample->metrics[i].name, sizeof sample->metrics->name, "%s", metric);
    sample->metrics[i].value = value;
    sample->count += i == sample->count;
}

double bench_metric(const struct bench_sample *sample, const char *metric)
{
    size_t i = find_metric(sample, metric);
    return i < sample->count ? sample->metrics[i].value : NAN;
}

void bench_skip(struct bench_sample *sample, const char *reason)
{
    snprintf(sample->skipped, sizeof sample->skipped, "%s", reason);
}

void bench_emit_usage(struct bench_sample *sample, struct bench_usage used, size_t count)
{
    bench_emit(sample, "cpu_share", (double)used.cpu_ns / (double)used.wall_ns);
    bench_emit(sample, "wakeups_per_s", 1e9 * (double)used.wakeups / (double)used.wall_ns);
    bench_emit(sample, "round_trip_ns", (double)used.wall_ns / (double)count);
    bench_emit(sample, "cpu_ns", (double)used.cpu_ns / (double)count);
    bench_emit(sample, "wakeups", (double)used.wakeups / (double)count);
}
