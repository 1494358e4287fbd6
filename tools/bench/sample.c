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

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, size_t count, double share)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, by_value);
    double rank = share * (double)(count - 1);
    double below = values[(size_t)floor(rank)], above = values[(size_t)ceil(rank)];
    return below + (above - below) * (rank - floor(rank));
}
