/* The loop suite: one request's round trip to the device and back, with every reply checked. */
#include "tools/bench/loop.h"

#include <errno.h>
#include <stdlib.h>

#define WORDS (HYWAIT_MAX_MESSAGE / sizeof(uint32_t))
#define WARM_UP_EXCHANGES 32
#define MOST_TIMED_EXCHANGES 1000000 /* In a cell that ends by the clock. */
#define DEEPEST HYWAIT_MAX_OUTSTANDING

/* A workload's data is how many requests it keeps outstanding, if more than one. */
static const size_t full_window = DEEPEST;

static struct request {
    int64_t posted_ns;
    uint32_t words[WORDS];
} requests[DEEPEST];

static size_t window_of(const struct bench_workload *workload)
{
    return workload->data ? *(const size_t *)workload->data : 1;
}

static void plan(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = "write-launch-read", .data = &loop_by_launch},
        {.name = "resident-flag", .data = &loop_by_flag},
        {.name = "resident-tags", .data = &loop_by_tags},
        {.name = "mailbox", .data = &loop_by_mailbox, .policy = "latency"},
        {.name = "mailbox-balanced", .data = &loop_by_mailbox, .policy = "balanced"},
        /* The variant is the mailbox's max_outstanding. */
        {.name = "mailbox-64", .data = &loop_by_mailbox, .policy = "latency", .variant = DEEPEST},
        {.name = "mailbox-port", .data = &loop_by_port, .policy = "latency", .variant = DEEPEST},
        {.name = "mailbox-threadless",
         .data = &loop_by_threadless_port,
         .policy = "latency",
         .variant = DEEPEST},
    };
    /* Requests sent back to back fall in step with the kernel's polls. Random gaps break that. */
    static const struct bench_workload workloads[] = {
        {.name = "0B"},
        {.name = "16B", .size = 16},
        {.name = "gaps-16B", .size = 16, .duration_ns = 10 * HYWAIT__US},
        {.name = "64B", .size = 64},
        {.name = "256B", .size = 256},
        {.name = "512B", .size = 512},
        {.name = "4KiB", .size = 4096},
        {.name = "64x16B", .size = 16, .data = &full_window},
        {.name = "64x512B", .size = 512, .data = &full_window},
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
    *loop = (struct loop){.queue = queue,
                          .size = size,
                          .work_items = size ? size / 16 : 1,
                          .max_outstanding = (size_t)cell->method->variant};
    const char *name = loop->work_items == 1 ? way->item_kernel : way->group_kernel;
    loop->kernel = opencl.clCreateKernel(program, name, &code);
    bench_check_cl(code, "clCreateKernel");
    return true;
}

static void post_random_words(const struct bench_cell *cell, struct loop *loop, uint64_t *random)
{
    const struct loop_way *way = cell->method->data;
    struct request *request = &requests[loop->posted++ % window_of(cell->workload)];
    for (uint32_t i = 0; i < loop->size / sizeof *request->words; i++)
        request->words[i] = (uint32_t)(*random = hywait__mix(*random, i));
    if (cell->workload->duration_ns)
        bench_work((int64_t)(*random % (uint64_t)cell->workload->duration_ns));
    request->posted_ns = hywait__now();
    way->post(loop, request->words);
}

/* Takes the oldest reply, checks it, and gives its round trip. */
static double take_and_check(const struct bench_cell *cell, struct loop *loop)
{
    const struct loop_way *way = cell->method->data;
    const struct request *request = &requests[loop->served % window_of(cell->workload)];
    uint32_t reply[WORDS];
    way->take(loop, reply);
    int64_t took_ns = hywait__now() - request->posted_ns;

    for (uint32_t i = 0; i < loop->size / sizeof *reply; i++) {
        if (reply[i] != LOOP_ANSWER(request->words[i], i, loop->served)) {
            way->close(loop);
            bench_fail("word %u of reply %u is wrong", i, loop->served + 1);
        }
    }
    loop->served++;
    return (double)took_ns;
}

static double exchange(const struct bench_cell *cell, struct loop *loop, uint64_t *random)
{
    while (loop->posted - loop->served < window_of(cell->workload))
        post_random_words(cell, loop, random);
    return take_and_check(cell, loop);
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
    if (window_of(cell->workload) > 1 && !cell->method->variant)
        return;
    struct loop loop;
    /* The simulated GPU serves mailboxes, but cannot run these kernels. */
    if (cell->device->simulator || !prepare(cell, &loop)) {
        bench_skip(&cell->sample, "needs a real device with mailboxes; try PoCL or an NVIDIA GPU");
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
    int64_t began_ns = hywait__now();
    size_t count = 0;
    do
        times_ns[count++] = exchange(cell, &loop, &random);
    while (count < most && hywait__now() < end_ns);
    double seconds = (double)(hywait__now() - began_ns) / HYWAIT__SECOND;
    while (loop.served != loop.posted)
        take_and_check(cell, &loop);
    way->close(&loop);
    opencl.clReleaseKernel(loop.kernel);

    emit_times(&cell->sample, times_ns, count);
    bench_emit(&cell->sample, "exchanges_per_s", (double)count / seconds);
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
    {"exchanges_per_s", "per second", format_number, false},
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
