/* The overhead suite: what the drop-in adds to calls that are too short to save anything in. */
#include <stdlib.h>

#include "tools/bench/suite.h"

#define STOCK "stock"
#define DROP_IN "drop-in"
#define SIMULATED_STOCK "stock/sim"
#define SIMULATED_DROP_IN "drop-in/sim"
#define SIMULATED_QUIRKS "spin-wait"

#define BATCH 1000
#define TRANSFER_SIZE 64
#define TINY_KERNEL_NS (10 * HYWAIT__US)
#define OPERATION_NS (10 * HYWAIT__US) /* Roughly; it only sizes cells. */

struct rig {
    const struct bench_api *api;
    struct bench_stream stream;
    void *empty, *tiny, *buffer;
    uint32_t launches;
};

/* Each does BATCH operations, and returns the time that counts. */
struct operation {
    int64_t (*run_batch)(struct rig *rig);
};

/* The arguments never repeat, which is the most work for whatever learns from them. */
static int64_t launch_with_arguments(struct rig *rig)
{
    int64_t start_ns = hywait__now();
    for (int i = 0; i < BATCH; i++, rig->launches++) {
        rig->api->set_arguments(rig->empty, rig->launches);
        rig->api->launch(&rig->stream, rig->empty, 1, 0);
    }
    int64_t enqueuing_ns = hywait__now() - start_ns;
    rig->api->wait(&rig->stream);
    return enqueuing_ns;
}

static int64_t run_tiny_kernels(struct rig *rig)
{
    int64_t start_ns = hywait__now();
    for (int i = 0; i < BATCH; i++)
        rig->api->launch(&rig->stream, rig->tiny, 1, 0);
    rig->api->wait(&rig->stream);
    return hywait__now() - start_ns;
}

static int64_t wait_for_tiny_kernels(struct rig *rig)
{
    int64_t start_ns = hywait__now();
    for (int i = 0; i < BATCH; i++) {
        rig->api->launch(&rig->stream, rig->tiny, 1, 0);
        rig->api->wait(&rig->stream);
    }
    return hywait__now() - start_ns;
}

static int64_t transfer(struct rig *rig, bool reading)
{
    char bytes[TRANSFER_SIZE] = {0};
    int64_t start_ns = hywait__now();
    for (int i = 0; i < BATCH; i++) {
        if (reading)
            rig->api->read(&rig->stream, rig->buffer, bytes, sizeof bytes);
        else
            rig->api->write(&rig->stream, rig->buffer, bytes, sizeof bytes);
    }
    return hywait__now() - start_ns;
}

static int64_t read_bytes(struct rig *rig)
{
    return transfer(rig, true);
}

static int64_t write_bytes(struct rig *rig)
{
    return transfer(rig, false);
}

static const struct {
    const char *name;
    struct operation operation;
    const char *metric;
    double limit;
} workloads[] = {
    {"launch-4-args", {launch_with_arguments}, "added_ns", 150},
    {"tiny-kernels", {run_tiny_kernels}, "added_share", 0.02},
    {"tiny-waits", {wait_for_tiny_kernels}, "added_ns", 500},
    {"read-64B", {read_bytes}, "added_share", 0.02},
    {"write-64B", {write_bytes}, "added_share", 0.02},
};

/* On the simulated GPU a launch is so cheap and even that tens of nanoseconds show. */
static bool also_runs_simulated(const struct operation *operation)
{
    return operation->run_batch == launch_with_arguments;
}

static void plan_overhead(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = STOCK},
        {"stock/again", .baseline = STOCK},
        {DROP_IN, STOCK, .drop_in = true},
        {SIMULATED_STOCK, .quirks = SIMULATED_QUIRKS},
        {SIMULATED_DROP_IN, SIMULATED_STOCK, .drop_in = true, .quirks = SIMULATED_QUIRKS},
    };
    for (size_t i = 0; i < BENCH_COUNT(methods); i++)
        bench_add_method(plan, methods[i]);
    for (size_t i = 0; i < BENCH_COUNT(workloads); i++) {
        struct bench_goal goal = {workloads[i].name, DROP_IN, workloads[i].metric,
                                  workloads[i].limit, false};
        bench_add_workload(plan,
                           (struct bench_workload){goal.workload, .data = &workloads[i].operation});
        bench_add_goal(plan, goal);
        goal.method = SIMULATED_DROP_IN;
        if (also_runs_simulated(&workloads[i].operation))
            bench_add_goal(plan, goal);
    }
}

static struct rig *create_rig(const struct bench_cell *cell)
{
    static const char zeroes[TRANSFER_SIZE];
    struct rig *rig = bench_allocate(1, sizeof *rig);
    rig->api = cell->device->api;
    rig->stream = rig->api->open_stream(cell->device, BENCH_PLAIN_EVENTS, NULL);
    rig->empty = rig->api->empty_kernel(cell->device);
    rig->tiny = bench_kernel(cell->device, (int64_t)(TINY_KERNEL_NS * cell->options->scale));
    rig->buffer = rig->api->create_buffer(cell->device, sizeof zeroes);
    rig->api->write(&rig->stream, rig->buffer, zeroes, sizeof zeroes);
    return rig;
}

static void release_rig(void *state)
{
    struct rig *rig = state;
    rig->api->release_buffer(rig->buffer);
    rig->api->release_kernel(rig->tiny);
    rig->api->release_kernel(rig->empty);
    rig->api->close_stream(&rig->stream);
    free(rig);
}

static void measure(struct bench_cell *cell)
{
    const struct operation *operation = cell->workload->data;
    if (cell->method->quirks && !also_runs_simulated(operation))
        return;
    if (!cell->state)
        cell->state = create_rig(cell);
    size_t batches = (size_t)hywait__max(cell->options->cell_ns / (BATCH * OPERATION_NS), 1);
    double *each_ns = bench_allocate(batches, sizeof *each_ns);

    operation->run_batch(cell->state);
    struct bench_usage start = bench_usage_now();
    for (size_t i = 0; i < batches; i++)
        each_ns[i] = (double)operation->run_batch(cell->state) / BATCH;
    bench_emit_usage(&cell->sample, bench_usage_since(start), batches * BATCH);
    bench_emit(&cell->sample, "each_ns", quantile(each_ns, batches, 0.5));
    free(each_ns);
}

static void compare(struct bench_sample *sample, const struct bench_sample *baseline)
{
    double stock_ns = bench_metric(baseline, "each_ns");
    double added_ns = bench_metric(sample, "each_ns") - stock_ns;
    bench_emit(sample, "added_ns", added_ns);
    bench_emit(sample, "added_share", added_ns / stock_ns);
}

static const struct bench_column columns[] = {
    {"each_ns", "each", format_duration, true},
    {"added_ns", "added", format_duration, true},
    {"added_share", "of stock", format_percent, false},
    {"cpu_share", "CPU", format_percent, false},
    {0},
};

const struct bench_suite overhead_suite = {
    .name = "overhead",
    .summary = "What the drop-in adds to launches and small transfers",
    .rounds = 10,
    .cell_ns = 100 * HYWAIT__MS,
    .quick_cell_ns = 20 * HYWAIT__MS,
    .columns = columns,
    .plan = plan_overhead,
    .measure = measure,
    .release = release_rig,
    .compare = compare,
    .any_api = true,
};
