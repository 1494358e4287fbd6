/* The power suite: the power policy on steady kernels, and each budget beside what it achieved. */
#include <math.h>
#include <string.h>

#include "tools/bench/job.h"
#include "tools/bench/runner.h"

#define DRIVER "driver"
#define POWER "power"
#define TOLERANCE 1.2 /* A budget holds if it is exceeded by no more than a fifth. */
#define MOST_WAKEUPS 3

/* The power policy aims at half the CPU of CUDA's blocking wait on an H100, and no later. */
static const struct power_workload {
    struct bench_workload workload;
    bool tries_budgets;
    double cpu_share, late_ns;
} workloads[] = {
    {{"steady-1ms", 1 * HYWAIT__MS, .data = &steady_shape}, false, 0.05, 160e3},
    {{"steady-5ms", 5 * HYWAIT__MS, .data = &steady_shape}, true, 0.024, 330e3},
    {{"steady-20ms", 20 * HYWAIT__MS, .data = &steady_shape}, false, 0.005, 260e3},
    {{"jitter-5ms", 5 * HYWAIT__MS, .data = &jitter_shape}, true, NAN, NAN},
    {{"two-humps-5ms", 5 * HYWAIT__MS, .data = &two_modes_shape}, true, NAN, NAN},
};

/* Each budget is set on the policy that would otherwise be likelier to exceed it. */
#define NAMES(policy)             \
    {                             \
        policy, "drop-in:" policy \
    }
static const struct budget {
    const char *names[2]; /* In the library, and in the drop-in. */
    const char *metric;
    double limit;
} budgets[] = {
    {NAMES("power,max-late=50us"), "late_ns", 50e3},
    {NAMES("power,max-slowdown=1%"), "slowdown_share", 0.01},
    {NAMES("balanced,max-cpu=3%"), "cpu_share", 0.03},
    {NAMES("power,max-sleep=1ms"), "mean_sleep_ns", 1e6},
};
static const char *const power_names[] = NAMES(POWER);
static const char *const impossible_names[] = NAMES("balanced,max-late=1us,max-cpu=0.1%");

static struct bench_method method_for_policy(const char *policy)
{
    return (struct bench_method){policy, DRIVER, policy, .group = "library"};
}

static void add_both(struct bench_plan *plan, const char *const names[2])
{
    bench_add_method(plan, method_for_policy(names[0]));
    bench_add_method(plan,
                     (struct bench_method){names[1], DRIVER, names[0], "drop-in", .drop_in = true,
                                           .reports_unmet = names == impossible_names});
}

static void add_goal(struct bench_plan *plan, const char *workload, const char *const names[2],
                     const char *metric, double limit)
{
    for (size_t i = 0; i < 2; i++)
        bench_add_goal(plan, (struct bench_goal){workload, names[i], metric, limit, false});
}

static void add_workload(struct bench_plan *plan, const struct power_workload *entry)
{
    struct bench_workload workload = entry->workload;
    workload.optional = plan->options.quick && workload.data != &steady_shape;
    bench_add_workload(plan, workload);
    if (!isnan(entry->cpu_share) && plan->options.scale == 1) {
        add_goal(plan, workload.name, power_names, "cpu_share", entry->cpu_share);
        add_goal(plan, workload.name, power_names, "late_ns", entry->late_ns);
        add_goal(plan, workload.name, power_names, "wakeups", MOST_WAKEUPS);
    }
    if (!entry->tries_budgets)
        return;
    for (const struct budget *b = budgets; b < budgets + BENCH_COUNT(budgets); b++)
        add_goal(plan, workload.name, b->names, b->metric, TOLERANCE * b->limit);
    for (size_t i = 0; i < 2; i++)
        bench_add_goal(plan, (struct bench_goal){workload.name, impossible_names[i],
                                                 "unmet_budgets", 1, true});
}

static void plan_power(struct bench_plan *plan)
{
    bench_add_method(plan, (struct bench_method){DRIVER, .baseline = DRIVER});
    add_both(plan, power_names);
    for (size_t i = 0; i < BENCH_COUNT(budgets); i++)
        add_both(plan, budgets[i].names);
    add_both(plan, impossible_names);
    for (size_t i = 0; i < BENCH_COUNT(workloads); i++)
        add_workload(plan, &workloads[i]);
}

static bool applies(const struct bench_method *method, const struct bench_workload *workload)
{
    bool has_budget = method->policy && strstr(method->policy, "max-");
    for (size_t i = 0; has_budget && i < BENCH_COUNT(workloads); i++)
        if (strcmp(workloads[i].workload.name, workload->name) == 0)
            return workloads[i].tries_budgets;
    return true;
}

static void measure(struct bench_cell *cell)
{
    struct bench_sample *sample = &cell->sample;
    if (!applies(cell->method, cell->workload))
        return;
    runner_measure(cell);
    double asleep_ns = bench_metric(sample, "round_trip_ns") - bench_metric(sample, "cpu_ns");
    double wakeups = bench_metric(sample, "wakeups");
    if (cell->method->policy)
        bench_emit(sample, "mean_sleep_ns", wakeups > 0 ? fmax(asleep_ns, 0) / wakeups : 0);
}

static const struct bench_column columns[] = {
    {"cpu_share", "CPU", format_percent, true},
    {"late_ns", "late", format_duration, true},
    {"slowdown_share", "slowdown", format_percent, false},
    {"wakeups", "wake-ups a wait", format_number, false},
    {"mean_sleep_ns", "mean sleep", format_duration, false},
    {"unmet_budgets", "unmet", format_number, false},
    {0},
};

const struct bench_suite power_suite = {
    .name = "power",
    .summary = "The power policy, and each budget beside its target",
    .cell_ns = 100 * HYWAIT__MS,
    .quick_cell_ns = 60 * HYWAIT__MS,
    .columns = columns,
    .plan = plan_power,
    .measure = measure,
    .release = runner_release,
    .compare = runner_compare,
    .method_for_policy = method_for_policy,
    .simulates_time = true,
};
