/* The wait and shapes suites: hywait beside the driver and every peer, on two sets of workloads. */
#include "tools/bench/bound.h"
#include "tools/bench/job.h"
#include "tools/bench/peers.h"
#include "tools/bench/runner.h"
#include "tools/bench/score.h"

#define US HYWAIT__US
#define MS HYWAIT__MS
#define CALLS_NONE (-1) /* The variant of the lower bound, which runs no job. */

enum presence {
    ALWAYS,
    UNLESS_QUICK,
    FOR_PLOT
};

struct workload_entry {
    const char *name;
    const struct shape *shape;
    int64_t duration_ns;
    enum presence presence;
};

static const struct workload_entry wait_workloads[] = {
    {"steady-10us", &steady_shape, 10 * US, UNLESS_QUICK},
    {"steady-60us", &steady_shape, 60 * US, UNLESS_QUICK},
    {"steady-250us", &steady_shape, 250 * US, ALWAYS},
    {"steady-1ms", &steady_shape, 1 * MS, ALWAYS},
    {"steady-6ms", &steady_shape, 6 * MS, UNLESS_QUICK},
    {"steady-20ms", &steady_shape, 20 * MS, UNLESS_QUICK},
    {"jitter-500us", &jitter_shape, 500 * US, UNLESS_QUICK},
    {"jitter-3ms", &jitter_shape, 3 * MS, UNLESS_QUICK},
    {"heavy-tail", &heavy_tail_shape, 400 * US, UNLESS_QUICK},
    {"two-humps", &two_modes_shape, 1 * MS, ALWAYS},
    {"three-kernels", &three_kernels_shape, 1 * MS, UNLESS_QUICK},
    {"steps", &steps_shape, 600 * US, UNLESS_QUICK},
    {"drift", &drift_shape, 800 * US, UNLESS_QUICK},
    {0},
};

static const struct workload_entry shape_workloads[] = {
    {"first-ever", &first_ever_shape, 600 * US, UNLESS_QUICK},
    {"outliers", &outliers_shape, 500 * US, ALWAYS},
    {"many-kernels", &many_kernels_shape, 300 * US, UNLESS_QUICK},
    {"chains", &chain_shape, 250 * US, ALWAYS},
    {"sized", &sized_shape, 800 * US, UNLESS_QUICK},
    {"host-work", &host_work_shape, 1500 * US, ALWAYS},
    {"two-queues", &two_queues_shape, 800 * US, UNLESS_QUICK},
    {0},
};

static const char *const driver_making[] = {
    [CALLS_FINISH] = SCORE_DRIVER,
    [CALLS_EVENT] = "driver/event",
    [CALLS_UNAIDED] = "driver/event",
    [CALLS_READ] = "driver/read",
};

static const struct {
    const char *name, *group, *policy;
    enum calls calls;
    enum presence presence;
    bool drop_in;
} hywait_methods[] = {
    {SCORE_HEADLINE, "hywait", "balanced", CALLS_FINISH, ALWAYS, false},
    {"latency", "hywait", "latency", CALLS_FINISH, ALWAYS, false},
    {"power", "hywait", "power", CALLS_FINISH, ALWAYS, false},
    {"balanced/event", "hywait", "balanced", CALLS_EVENT, UNLESS_QUICK, false},
    {"balanced/unaided", "hywait", "balanced", CALLS_UNAIDED, UNLESS_QUICK, false},
    {"balanced/read", "hywait", "balanced", CALLS_READ, UNLESS_QUICK, false},
    {"drop-in/finish", "drop-in", "balanced", CALLS_FINISH, ALWAYS, true},
    {"drop-in/event", "drop-in", "balanced", CALLS_EVENT, UNLESS_QUICK, true},
    {"drop-in/read", "drop-in", "balanced", CALLS_READ, UNLESS_QUICK, true},
    {"spin", "mechanisms", "spin", CALLS_FINISH, UNLESS_QUICK, false},
    {"backoff", "mechanisms", "backoff", CALLS_FINISH, UNLESS_QUICK, false},
    {"futex", "mechanisms", "futex", CALLS_FINISH, UNLESS_QUICK, false},
    {"uring", "mechanisms", "uring", CALLS_FINISH, UNLESS_QUICK, false},
    {"native", "mechanisms", "native", CALLS_FINISH, UNLESS_QUICK, false},
    {"balanced,price=1", SCORE_CURVE, "balanced,price=1", CALLS_FINISH, FOR_PLOT, false},
    {"balanced,price=3", SCORE_CURVE, "balanced,price=3", CALLS_FINISH, FOR_PLOT, false},
    {"balanced,price=100", SCORE_CURVE, "balanced,price=100", CALLS_FINISH, FOR_PLOT, false},
    {"balanced,price=1000", SCORE_CURVE, "balanced,price=1000", CALLS_FINISH, FOR_PLOT, false},
};

static bool is_optional(enum presence presence, const struct bench_options *options)
{
    return presence == FOR_PLOT ? !options->curve : presence == UNLESS_QUICK && options->quick;
}

/* The drivers that only serve as baselines run when a method needs them. */
static void add_drivers(struct bench_plan *plan)
{
    static const struct bench_method drivers[] = {
        {SCORE_DRIVER, SCORE_DRIVER, .group = SCORE_PEERS},
        {SCORE_NOISE, SCORE_DRIVER, .group = "drivers"},
        {SCORE_BOUND, .group = "drivers", .variant = CALLS_NONE, .shares_process = true},
        {"driver/event", "driver/event", .group = "drivers", .variant = CALLS_EVENT,
         .optional = true},
        {"driver/read", "driver/read", .group = "drivers", .variant = CALLS_READ, .optional = true},
    };
    for (size_t i = 0; i < BENCH_COUNT(drivers); i++)
        bench_add_method(plan, drivers[i]);
}

static void add_peer(struct bench_plan *plan, const struct peer *peer)
{
    struct bench_method method = {peer->name,
                                  SCORE_DRIVER,
                                  .group = SCORE_PEERS,
                                  .variant = CALLS_PEER,
                                  .data = peer,
                                  .scheduling = peer->scheduling,
                                  .alone = peer->wakes_driver_thread};
    if (method.name)
        bench_add_method(plan, method);
    method.name = peer->name_without_slack;
    method.variant = CALLS_PEER_WITHOUT_SLACK;
    method.shares_process = peer->name;
    if (method.name)
        bench_add_method(plan, method);
}

static void add_all(struct bench_plan *plan, const struct workload_entry *workloads)
{
    for (const struct workload_entry *entry = workloads; entry->name; entry++)
        bench_add_workload(plan, (struct bench_workload){
                                     entry->name, entry->duration_ns, .data = entry->shape,
                                     .optional = is_optional(entry->presence, &plan->options)});
    add_drivers(plan);
    for (size_t i = 0; i < BENCH_COUNT(hywait_methods); i++)
        bench_add_method(plan,
                         (struct bench_method){
                             .name = hywait_methods[i].name,
                             .baseline = driver_making[hywait_methods[i].calls],
                             .policy = hywait_methods[i].policy,
                             .group = hywait_methods[i].group,
                             .variant = (int)hywait_methods[i].calls,
                             .drop_in = hywait_methods[i].drop_in,
                             .optional = is_optional(hywait_methods[i].presence, &plan->options),
                         });
    for (const struct peer *peer = peers; peer < peers + peer_count; peer++)
        if (!peer->needs_cuda || plan->options.api != BENCH_OPENCL)
            add_peer(plan, peer);
}

static void plan_wait(struct bench_plan *plan)
{
    add_all(plan, wait_workloads);
}

static void plan_shapes(struct bench_plan *plan)
{
    add_all(plan, shape_workloads);
    if (!plan->options.simulated_time)
        bench_add_workload(plan, (struct bench_workload){"busy-host", 1 * MS, .data = &jitter_shape,
                                                         .optional = plan->options.quick,
                                                         .busy_host = true});
}

static void measure(struct bench_cell *cell)
{
    if (cell->method->variant == CALLS_NONE)
        bound_measure(cell);
    else
        runner_measure(cell);
}

static struct bench_method method_for_policy(const char *policy)
{
    return (struct bench_method){.baseline = SCORE_DRIVER, .policy = policy, .group = "hywait"};
}

static const struct bench_column columns[] = {
    {"cpu_share", "CPU", format_percent, false},
    {"late_ns", "late", format_duration, true},
    {"wakeups_per_s", "wake-ups/s", format_number, false},
    {"wakeups", "a wait", format_number, false},
    {"cost_ns", "cost", format_duration, true},
    {0},
};

#define SCORED_SUITE                                                                            \
    .rounds = 5, .cell_ns = JOB_FULL_CELL_NS, .quick_cell_ns = 12 * MS, .columns = columns,     \
    .measure = measure, .release = runner_release, .compare = runner_compare,                   \
    .conclude = score_conclude, .method_for_policy = method_for_policy, .simulates_time = true, \
    .any_api = true

const struct bench_suite wait_suite = {
    .name = "wait",
    .summary = "CPU and lateness beside the driver's wait and other schemes",
    .plan = plan_wait,
    SCORED_SUITE,
};

const struct bench_suite shapes_suite = {
    .name = "shapes",
    .summary = "The same, on new kernels, outliers, chains, a busy host and more",
    .plan = plan_shapes,
    SCORED_SUITE,
};
