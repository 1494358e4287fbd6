/* The loop suite: one request's round trip to the device and back, with every reply checked. */
#include "tools/bench/loop.h"

#include <errno.h>
#include <stdlib.h>

#define WORDS (HYWAIT_MAX_MESSAGE / sizeof(uint32_t))
#define WARM_UP_EXCHANGES 32
#define MOST_TIMED_EXCHANGES 1000000 /* In a cell that ends by the clock. */

static void plan(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = "write-launch-read", .data = &loop_by_launch},
        {.name = "resident-flag", .data = &loop_by_flag},
        {.name = "resident-tags", .data = &loop_by_tags},
        {.name = "mailbox", .data = &loop_by_mailbox, .policy = "latency"},
        {.name = "mailbox-balanced", .data = &loop_by_mailbox, .policy = "balanced"},
    };
    /* Requests sent back to back fall in step with the kernel's polls. Random gaps break that. */
    static const struct bench_workload workloads[] = {
        {.name = "0B"},
        {.name = "16B", .size = 16},
        {.name = "gaps-16B", .size = 16, .duration_ns = 10 * HYWAIT__US},
        {.name = "64B", .size = 64},
        {.name = "512B", .size = 512},
        {.name = "4KiB", .size = 4096},
    };
    for (size_t i = 0; i < BENCH_COUNT(methods); i++) {
        struct bench_method method = methods[i];
        /* A baseline runs unasked, and would take minutes over a long count. */
        method.baseline = i && !plan->options.count ? methods[0].name : NULL;
        bench_add_method(plan, method);
    }
    for (size_t i = 0; i < BENCH_COUNT(workloads); i++)
        bench_add_workload(plan, workloads[i]);
    if (plan->options.count)
        return;
    bench_add_goal(plan, (struct bench_goal){"16B", "mailbox", "p50_speedup", 5, .at_least = true});
    bench_add_goal(plan, (struct bench_goal){"16B", "mailbox", "p99_speedup", 5, .at_least = true});
}

/* Builds the kernels once in each process. False if the device cannot have a mailbox. */
static bool prepare(const struct bench_cell *cell, struct loop *loop)
{
    static hywait_queue *queue;
    static cl_program program;
    if (!queue) {
        cl_command_queue handle = bench_queue(cell->device, 0);
        bench_check(hywait_attach(handle, cell->method->policy, &queue), "hywait_attach");
        opencl.clReleaseCommandQueue(handle);
    }
    int error = program ? 0 : hywait_mailbox_build(queue, loop_kernels, NULL, &program);
    if (error == -ENOTSUP)
        return false;
    bench_check(error, "hywait_mailbox_build");

    cl_int code;
    const struct loop_way *way = cell->method->data;
    size_t size = cell->workload->size;
    *loop = (struct loop){.queue = queue, .size = size, .work_items = size ? size / 16 : 1};
    const char *name = loop->work_items == 1 ? way->item_kernel : way->group_kernel;
    loop->kernel = opencl.clCreateKernel(program, name, &code);
    bench_check_cl(code, "clCreateKernel");
    return true;
}

/* Makes one exchange of fresh random words, checks the reply, and gives the round trip. */
static double exchange(const struct bench_cell *cell, struct loop *loop, uint64_t *random)
{
    const struct loop_way *way = cell->method->data;
    uint32_t request[WORDS], reply[WORDS];
    uint32_t words = (uint32_t)(loop->size / sizeof *request);
    for (uint32_t i = 0; i < words; i++)
        request[i] = (uint32_t)(*random = hywait__mix(*random, i));
    if (cell->workload->duration_ns)
        bench_work((int64_t)(*random % (uint64_t)cell->workload->duration_ns));

    int64_t start_ns = hywait__now();
    way->exchange(loop, request, reply);
    int64_t took_ns = hywait__now() - start_ns;

    for (uint32_t i = 0; i < words; i++) {
        if (reply[i] != LOOP_ANSWER(request[i], i, loop->served)) {
            way->close(loop);
            bench_fail("word %u of reply %u is wrong", i, loop->served + 1);
        }
    }
    loop->served++;
    return (double)took_ns;
}

static void emit_times(struct bench_sample *sample, double *times_ns, size_t count)
{
    bench_emit(sample, "p50_ns", quantile(times_ns, count, 0.5));
    bench_emit(sample, "p99_ns", quantile(times_ns, count, 0.99));
    bench_emit(sample, "p999_ns", quantile(times_ns, count, 0.999));
    bench_emit(sample, "max_ns", times_ns[count - 1]);
    bench_emit(sample, "exchanges", (double)count);
}

static void measure(struct bench_cell *cell)
{
    const struct loop_way *way = cell->method->data;
    /* With no payload, the one needs no transfer and the other has nothing to tag. */
    if (!cell->workload->size && (way == &loop_by_launch || way == &loop_by_tags))
        return;
    struct loop loop;
    if (!prepare(cell, &loop)) {
        bench_skip(&cell->sample, "no mailboxes here; try PoCL or an NVIDIA GPU");
        return;
    }
    size_t wanted = cell->options->count;
    size_t most = wanted ? wanted : MOST_TIMED_EXCHANGES;
    double *times_ns = bench_allocate(most, sizeof *times_ns);
    uint64_t random = hywait__mix(cell->options->seed, cell->round);

    way->open(&loop, cell->device);
    for (int i = 0; i < WARM_UP_EXCHANGES; i++)
        exchange(cell, &loop, &random);
    int64_t end_ns = wanted ? HYWAIT_FOREVER : hywait_after(cell->options->cell_ns);
    size_t count = 0;
    do
        times_ns[count++] = exchange(cell, &loop, &random);
    while (count < most && hywait__now() < end_ns);
    way->close(&loop);
    opencl.clReleaseKernel(loop.kernel);

    emit_times(&cell->sample, times_ns, count);
    free(times_ns);
}

static void compare(struct bench_sample *sample, const struct bench_sample *baseline)
{
    bench_emit(sample, "p50_speedup",
               bench_metric(baseline, "p50_ns") / bench_metric(sample, "p50_ns"));
    bench_emit(sample, "p99_speedup",
               bench_metric(baseline, "p99_ns") / bench_metric(sample, "p99_ns"));
}

static const struct bench_column columns[] = {
    {"p50_ns", "p50", format_duration, true},
    {"p99_ns", "p99", format_duration, false},
    {"p999_ns", "p99.9", format_duration, false},
    {"max_ns", "max", format_duration, false},
    {"p50_speedup", "p50 gain", format_ratio, false},
    {"p99_speedup", "p99 gain", format_ratio, false},
    {"exchanges", "checked", format_number, false},
    {0},
};

const struct bench_suite loop_suite = {
    .name = "loop",
    .summary = "Round trips through a mailbox, a launch and a hand-written spin",
    .rounds = 3,
    .cell_ns = 80 * HYWAIT__MS,
    .quick_cell_ns = 20 * HYWAIT__MS,
    .columns = columns,
    .plan = plan,
    .measure = measure,
    .compare = compare,
    .counts = true,
};
