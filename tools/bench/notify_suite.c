/*
 * How soon a loop hears of a kernel's end. Profiling would slow every kernel, so the end is taken
 * to be the median time after submission at which a spinning thread sees it.
 */
#include "tools/bench/listener.h"

#include <stdlib.h>

#define MAX_KERNELS 100000
#define MIN_KERNELS 5

static void plan(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = "spin", .variant = LISTEN_SPIN},
        {.name = "port", .variant = LISTEN_PORT, .shares_process = true},
        {.name = "port-threadless", .variant = LISTEN_THREADLESS, .shares_process = true},
        {.name = "port-uring", .variant = LISTEN_URING, .shares_process = true},
        {.name = "hywait-callback", .variant = LISTEN_CALLBACK, .shares_process = true},
        {.name = "drop-in-callback", .variant = LISTEN_DRIVER_CALLBACK, .drop_in = true},
        {.name = "driver-callback", .variant = LISTEN_DRIVER_CALLBACK, .alone = true},
    };
    for (size_t i = 0; i < BENCH_COUNT(methods); i++) {
        struct bench_method method = methods[i];
        method.baseline = i ? "spin" : NULL;
        bench_add_method(plan, method);
    }
    int64_t duration_ns = (int64_t)(HYWAIT__MS * plan->options.scale);
    bench_add_workload(plan,
                       (struct bench_workload){.name = "steady-1ms", .duration_ns = duration_ns});
}

/* Runs one kernel at a time for so long, and returns how many. */
static size_t run(struct listener *listener, int64_t duration_ns, double *times_ns)
{
    int64_t end_ns = hywait__now() + duration_ns;
    size_t count = 0;
    while (count < MIN_KERNELS || (count < MAX_KERNELS && hywait__now() < end_ns)) {
        struct heard heard[LISTENER_MAX_QUEUES];
        listener_launch(listener, 0);
        listener_wait(listener, heard);
        times_ns[count++] = (double)heard[0].after_ns;
    }
    return count;
}

static void measure(struct bench_cell *cell)
{
    struct listener *listener = listener_of(cell, 1);
    if (!listener)
        return;
    double *times_ns = bench_allocate(MAX_KERNELS, sizeof *times_ns);
    if (cell->round == 0)
        run(listener, cell->options->cell_ns / 4, times_ns);
    struct bench_usage start = bench_usage_now();
    size_t count = run(listener, cell->options->cell_ns, times_ns);
    bench_emit_usage(&cell->sample, bench_usage_since(start), count);
    bench_emit(&cell->sample, "heard_median_ns", quantile(times_ns, count, 0.5));
    bench_emit(&cell->sample, "heard_p99_ns", quantile(times_ns, count, 0.99));
    free(times_ns);
}

static void compare(struct bench_sample *sample, const struct bench_sample *spin)
{
    double end_ns = bench_metric(spin, "heard_median_ns");
    bench_emit(sample, "wake_median_ns", bench_metric(sample, "heard_median_ns") - end_ns);
    bench_emit(sample, "wake_p99_ns", bench_metric(sample, "heard_p99_ns") - end_ns);
    bench_emit(sample, "late_ns",
               bench_metric(sample, "round_trip_ns") - bench_metric(spin, "round_trip_ns"));
}

static struct bench_method method_for_policy(const char *policy)
{
    return (struct bench_method){
        .name = policy, .baseline = "spin", .policy = policy, .variant = LISTEN_PORT};
}

const struct bench_suite notify_suite = {
    .name = "notify",
    .summary = "From a kernel's end to an event loop or a callback",
    .rounds = 5,
    .cell_ns = 350 * HYWAIT__MS,
    .quick_cell_ns = 100 * HYWAIT__MS,
    .columns = (const struct bench_column[]){{"wake_median_ns", "median", format_duration, true},
                                             {"wake_p99_ns", "p99", format_duration, false},
                                             {"late_ns", "loop slower by", format_duration, false},
                                             {"cpu_share", "CPU", format_percent, true},
                                             {"wakeups", "wake-ups", format_number, false},
                                             {0}},
    .plan = plan,
    .measure = measure,
    .release = listener_release,
    .compare = compare,
    .method_for_policy = method_for_policy,
};
