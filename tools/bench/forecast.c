/*
 * The forecast suite: what `hywait tune` foretells from one trace, beside real runs. The driver's
 * process traces and tunes each workload, and its samples carry the forecasts to the others.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/opencl/forget.h"
#include "tools/bench/job.h"
#include "tools/bench/report.h"
#include "tools/bench/runner.h"
#include "tools/common/child.h"
#include "tools/common/modules.h"

#define DRIVER "driver"
#define TRACED_POLICY "balanced"
#define TOLERANCE 0.25
/* Real runs differ in lateness by a microsecond or two, so a miss is a share of at least this. */
#define LEAST_LATE_NS 8e3
#define TUNE_TIMEOUT_NS (120 * HYWAIT__SECOND)

static const struct bench_workload workloads[] = {
    {"steady-1ms", 1 * HYWAIT__MS, .data = &steady_shape},
    {"steady-6ms", 6 * HYWAIT__MS, .data = &steady_shape},
    {"jitter-3ms", 3 * HYWAIT__MS, .data = &jitter_shape},
    {"two-humps", 1 * HYWAIT__MS, .data = &two_modes_shape},
    {"steady-250us", 250 * HYWAIT__US, .data = &steady_shape, .optional = true},
    {"heavy-tail", 400 * HYWAIT__US, .data = &heavy_tail_shape, .optional = true},
    {"chains", 250 * HYWAIT__US, .data = &chain_shape, .optional = true},
};

static const char *const policies[] = {"balanced", "balanced,price=1", "power", "latency",
                                       "backoff"};

static const char *const figures[] = {"cpu_ns", "late_ns", "wakeups"};

static json_t *reports; /* By workload. */

static void plan_forecast(struct bench_plan *plan)
{
    static const char *const misses[] = {"cpu_miss_share", "late_miss_share"};
    bench_add_method(plan, (struct bench_method){DRIVER, .baseline = DRIVER});
    for (size_t i = 0; i < BENCH_COUNT(policies); i++)
        bench_add_method(
            plan, (struct bench_method){policies[i], DRIVER, policies[i], .data = &policies[i]});
    for (size_t w = 0; w < BENCH_COUNT(workloads); w++) {
        struct bench_workload workload = workloads[w];
        workload.optional |= plan->options.quick && w > 0;
        bench_add_workload(plan, workload);
        for (size_t i = 0; i < BENCH_COUNT(policies); i++)
            for (size_t m = 0; m < BENCH_COUNT(misses); m++)
                bench_add_goal(plan, (struct bench_goal){workload.name, policies[i], misses[m],
                                                         TOLERANCE, false});
    }
}

static void record(const struct bench_cell *like, const char *path)
{
    const struct bench_method method = {TRACED_POLICY, .policy = TRACED_POLICY};
    struct bench_cell cell = {like->options, &method, like->workload, like->device, .round = 0};
    hywait__forget(); /* Each trace is as a fresh process would make it. */
    bench_check(hywait_trace_start(path), "hywait_trace_start");
    for (; cell.round < like->options->rounds; cell.round++)
        runner_measure(&cell);
    runner_release(cell.state);
    bench_check(hywait_trace_stop(NULL), "hywait_trace_stop");
}

/* Replay takes a process's engine over, so it runs in another. */
static json_t *run_tune(const struct bench_cell *cell, const char *trace, const char *result)
{
    char executable[PATH_MAX], warm_up[32], output[64];
    struct job job = job_of(cell->workload, cell->options);
    snprintf(warm_up, sizeof warm_up, "%zu", job_segment(&job, cell->options->cell_ns, 0).warm_up);
    const char *argv[8 + 2 * BENCH_COUNT(policies)] = {executable, "tune",      trace,  "--json",
                                                       result,     "--warm-up", warm_up};
    for (size_t i = 0; i < BENCH_COUNT(policies); i++) {
        argv[7 + 2 * i] = "--policy";
        argv[8 + 2 * i] = policies[i];
    }
    bool ran = find_launcher(executable) &&
               child_capture(argv, NULL, output, sizeof output, TUNE_TIMEOUT_NS) == 0;
    return ran ? json_load_file(result, 0, NULL) : NULL;
}

static json_t *trace_and_tune(const struct bench_cell *cell)
{
    char folder[] = P_tmpdir "/hywait-XXXXXX", trace[sizeof folder + 16], result[sizeof trace];
    if (!mkdtemp(folder))
        bench_fail("cannot make a folder in " P_tmpdir " for the trace");
    snprintf(trace, sizeof trace, "%s/trace.json", folder);
    snprintf(result, sizeof result, "%s/tuned.json", folder);
    record(cell, trace);
    json_t *report = run_tune(cell, trace, result);
    unlink(trace);
    unlink(result);
    rmdir(folder);
    if (!report)
        bench_fail("hywait tune gave no forecast for %s", cell->workload->name);
    return report;
}

static struct formatted carried_name(size_t policy, const char *figure)
{
    struct formatted name;
    snprintf(name.text, sizeof name.text, "_%zu_%s", policy, figure);
    return name;
}

static void emit_forecasts(struct bench_cell *cell)
{
    reports = reports ? reports : json_object();
    if (!json_object_get(reports, cell->workload->name))
        json_object_set_new(reports, cell->workload->name, trace_and_tune(cell));
    const json_t *queues =
        json_object_get(json_object_get(reports, cell->workload->name), "queues");
    const json_t *settings = json_object_get(json_array_get(queues, 0), "settings");
    for (size_t i = 0; i < BENCH_COUNT(policies); i++) {
        const json_t *setting = json_array_get(settings, i + 1); /* After the driver's. */
        for (size_t f = 0; f < BENCH_COUNT(figures); f++)
            bench_emit(&cell->sample, carried_name(i, figures[f]).text,
                       field_number(setting, figures[f]));
    }
}

static void measure(struct bench_cell *cell)
{
    const char *const *policy = cell->method->data;
    if (policy)
        bench_emit(&cell->sample, "_policy", (double)(policy - policies));
    else
        emit_forecasts(cell);
    runner_measure(cell);
}

static void compare(struct bench_sample *sample, const struct bench_sample *baseline)
{
    double policy = bench_metric(sample, "_policy");
    runner_compare(sample, baseline);
    for (size_t f = 0; f < BENCH_COUNT(figures) && !isnan(policy); f++) {
        char name[sizeof sample->metrics->name];
        snprintf(name, sizeof name, "forecast_%s", figures[f]);
        bench_emit(sample, name,
                   bench_metric(baseline, carried_name((size_t)policy, figures[f]).text));
    }
    double cpu_ns = bench_metric(sample, "cpu_ns"), late_ns = bench_metric(sample, "late_ns");
    double cpu_miss_ns = fabs(bench_metric(sample, "forecast_cpu_ns") - cpu_ns);
    double late_miss_ns = fabs(bench_metric(sample, "forecast_late_ns") - late_ns);
    if (isnan(late_miss_ns))
        return;
    bench_emit(sample, "cpu_miss_share", cpu_miss_ns / cpu_ns);
    bench_emit(sample, "late_miss_share", late_miss_ns / fmax(late_ns, LEAST_LATE_NS));
}

static const struct bench_column columns[] = {
    {"cpu_ns", "CPU a wait", format_duration, true},
    {"forecast_cpu_ns", "forecast", format_duration, false},
    {"cpu_miss_share", "miss", format_percent, false},
    {"late_ns", "late", format_duration, true},
    {"forecast_late_ns", "forecast", format_duration, false},
    {"late_miss_share", "miss", format_percent, false},
    {"wakeups", "wake-ups", format_number, false},
    {"forecast_wakeups", "forecast", format_number, false},
    {0},
};

const struct bench_suite forecast_suite = {
    .name = "forecast",
    .summary = "The forecasts of hywait tune beside real runs",
    .cell_ns = 100 * HYWAIT__MS,
    .quick_cell_ns = 60 * HYWAIT__MS,
    .columns = columns,
    .plan = plan_forecast,
    .measure = measure,
    .release = runner_release,
    .compare = compare,
    .simulates_time = true,
};
