#include "tools/bench/runner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "tools/bench/job.h"
#include "tools/bench/peers.h"
#include "tools/simgpu/kernels.h"

#define READ_SIZE 64
#define FIRST_CHECKPOINT 2
#define LAUNCH_ALLOWANCE_NS (20 * HYWAIT__US)

struct kernel {
    void *handle;
    struct peer_memory memory;
};

/* Lasts through all rounds, so what a method has learned stays learned. */
struct runner {
    const struct bench_api *api;
    struct job job;
    enum calls calls;
    const struct peer *peer;
    struct bench_stream streams[JOB_MAX_QUEUES];
    void *schedule, *output;
    struct kernel *kernels;
    size_t kernel_count;
    struct launch *launches; /* Of this round, drawn before the clock starts. */
    int64_t host_cpu_ns;
};

static size_t schedule_size(const struct job *job, struct segment segment)
{
    size_t launches = (segment.warm_up + segment.measured) * job->shape->launches;
    return (SIMGPU_SCHEDULE_TICKS + launches) * sizeof(uint32_t);
}

static struct runner *create_runner(const struct bench_cell *cell)
{
    static const char zeroes[READ_SIZE];
    const struct bench_method *method = cell->method;
    struct runner *runner = bench_allocate(1, sizeof *runner);
    const struct bench_api *api = runner->api = cell->device->api;
    runner->job = job_of(cell->workload, cell->options);
    runner->calls = (enum calls)method->variant;
    runner->peer = runner->calls >= CALLS_PEER ? method->data : NULL;
    runner->output = api->create_buffer(cell->device, READ_SIZE);

    /* The first round has the longest warm-up. */
    struct segment longest = job_segment(&runner->job, cell->options->cell_ns, 0);
    runner->schedule = api->create_buffer(cell->device, schedule_size(&runner->job, longest));

    for (size_t i = 0; i < runner->job.shape->queues; i++)
        runner->streams[i] =
            api->open_stream(cell->device, runner->peer ? runner->peer->events : BENCH_PLAIN_EVENTS,
                             method->drop_in ? NULL : method->policy);
    api->write(runner->streams, runner->output, zeroes, sizeof zeroes);
    return runner;
}

static void release_kernels(struct runner *runner)
{
    for (size_t i = 0; runner->kernels && i < runner->kernel_count; i++)
        if (runner->kernels[i].handle)
            runner->api->release_kernel(runner->kernels[i].handle);
    free(runner->kernels);
}

void runner_release(void *state)
{
    struct runner *runner = state;
    for (size_t i = 0; i < runner->job.shape->queues; i++)
        runner->api->close_stream(&runner->streams[i]);
    release_kernels(runner);
    runner->api->release_buffer(runner->schedule);
    runner->api->release_buffer(runner->output);
    free(runner->launches);
    free(runner);
}

static void create_kernels(struct runner *runner, const struct bench_device *device,
                           size_t launches)
{
    const struct shape *shape = runner->job.shape;
    if (!shape->kernels || !runner->kernels) {
        release_kernels(runner);
        runner->kernel_count = shape->kernels ? shape->kernels : launches;
        runner->kernels = bench_allocate(runner->kernel_count, sizeof *runner->kernels);
    }
    for (size_t i = 0; i < launches; i++) {
        struct launch *launch = &runner->launches[i];
        launch->kernel = shape->kernels ? launch->kernel : i;
        void **handle = &runner->kernels[launch->kernel].handle;
        if (!*handle)
            *handle = shape->in_argument ? bench_kernel(device, launch->duration_ns)
                                         : runner->api->scheduled_kernel(device, runner->schedule);
    }
}

/* Makes the launches from the first'th onwards the next that the device will run. */
static void write_schedule(struct runner *runner, const struct bench_device *device, size_t first,
                           size_t count)
{
    uint32_t *words = bench_allocate(SIMGPU_SCHEDULE_TICKS + count, sizeof *words);
    words[SIMGPU_SCHEDULE_LENGTH] = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        words[SIMGPU_SCHEDULE_TICKS + i] =
            bench_ticks(device, runner->launches[first + i].duration_ns);
    runner->api->write(runner->streams, runner->schedule, words,
                       (SIMGPU_SCHEDULE_TICKS + count) * sizeof *words);
    free(words);
}

static void prepare_round(struct runner *runner, const struct bench_device *device,
                          struct segment segment)
{
    const struct shape *shape = runner->job.shape;
    size_t count = (segment.warm_up + segment.measured) * shape->launches;
    free(runner->launches);
    runner->launches = bench_allocate(count, sizeof *runner->launches);
    for (size_t i = 0; i < count; i++)
        runner->launches[i] = shape->draw(&runner->job, segment.first * shape->launches + i);
    create_kernels(runner, device, count);
    write_schedule(runner, device, 0, count);
}

static bool needs_event(const struct runner *runner)
{
    if (runner->peer)
        return !runner->peer->needs_no_event;
    return runner->calls == CALLS_EVENT || runner->calls == CALLS_UNAIDED;
}

static void wait_on(const struct runner *runner, struct bench_stream *stream, struct kernel *last)
{
    char bytes[READ_SIZE];
    if (runner->peer)
        peer_wait(runner->peer, &last->memory, stream);
    else if (stream->attached)
        runner->api->wait_in_library(stream);
    else if (runner->calls != CALLS_READ)
        runner->api->wait(stream);

    if (runner->calls == CALLS_READ)
        runner->api->read(stream, runner->output, bytes, sizeof bytes);
}

static void work_on_host(struct runner *runner, int64_t duration_ns)
{
    int64_t before_ns = hywait__thread_cpu_ns();
    bench_work(duration_ns);
    runner->host_cpu_ns += hywait__thread_cpu_ns() - before_ns;
}

/* The last launches of a step go one to each queue, and are the ones waited for. */
static void run_step(struct runner *runner, size_t step)
{
    const struct shape *shape = runner->job.shape;
    const struct launch *first = &runner->launches[step * shape->launches];
    const struct launch *awaited = first + shape->launches - shape->queues;
    unsigned unseen = runner->calls == CALLS_UNAIDED ? BENCH_UNSEEN : 0;

    for (const struct launch *launch = first; launch < first + shape->launches; launch++) {
        struct bench_stream *stream = &runner->streams[launch < awaited ? 0 : launch - awaited];
        unsigned event = launch >= awaited && needs_event(runner) ? BENCH_WITH_EVENT : 0;
        runner->api->launch(stream, runner->kernels[launch->kernel].handle, launch->items,
                            unseen | event);
        if (shape->queues > 1 || launch->host_work_ns)
            runner->api->flush(stream);
        if (launch->host_work_ns)
            work_on_host(runner, launch->host_work_ns);
    }
    for (size_t i = 0; i < shape->queues; i++)
        wait_on(runner, &runner->streams[i], &runner->kernels[awaited[i].kernel]);
}

static int64_t nominal_ns(const struct runner *runner, size_t first_step, size_t steps)
{
    size_t each = runner->job.shape->launches;
    int64_t total_ns = 0;
    for (size_t i = first_step * each; i < (first_step + steps) * each; i++)
        total_ns += runner->launches[i].duration_ns + LAUNCH_ALLOWANCE_NS;
    return total_ns;
}

static struct formatted checkpoint_name(size_t steps)
{
    struct formatted name;
    snprintf(name.text, sizeof name.text, "_ns_at_%zu", steps);
    return name;
}

/*
 * Runs the steps, and returns how many. A method that is several times slower than the job stops at
 * a checkpoint, a power of two, where the time that every method took is on record.
 */
static size_t run_steps(struct runner *runner, size_t first, size_t count, int64_t at_ns[])
{
    int64_t allowed_ns = nominal_ns(runner, first, count), start_ns = hywait__now();
    for (size_t done = 0, checkpoint = FIRST_CHECKPOINT; done < count;) {
        run_step(runner, first + done);
        if (++done != checkpoint)
            continue;
        int64_t elapsed_ns = *at_ns++ = hywait__now() - start_ns;
        if (2 * elapsed_ns > allowed_ns && elapsed_ns > 3 * nominal_ns(runner, first, done))
            return done;
        checkpoint *= 2;
    }
    return count;
}

static void emit_budgets(const struct runner *runner, struct bench_sample *sample)
{
    struct hywait_stats stats = {.size = sizeof stats};
    if (!runner->streams[0].attached)
        return;
    bench_check(hywait_queue_stats(runner->streams[0].attached, &stats), "hywait_queue_stats");
    bench_emit(sample, "unmet_budgets", __builtin_popcount(stats.unmet_budgets));
}

static void measure_round(struct runner *runner, struct bench_cell *cell, struct segment segment)
{
    int64_t at_ns[64] = {0};
    size_t each = runner->job.shape->launches;
    if (run_steps(runner, 0, segment.warm_up, at_ns) < segment.warm_up)
        write_schedule(runner, cell->device, segment.warm_up * each, segment.measured * each);

    runner->host_cpu_ns = 0;
    struct bench_usage start = bench_usage_now();
    size_t steps = run_steps(runner, segment.warm_up, segment.measured, at_ns);
    struct bench_usage used = bench_usage_since(start);
    used.cpu_ns -= runner->host_cpu_ns;

    bench_emit_usage(&cell->sample, used, steps);
    bench_emit(&cell->sample, "waits", (double)steps);
    for (size_t i = 0, checkpoint = FIRST_CHECKPOINT; checkpoint <= steps; checkpoint *= 2)
        bench_emit(&cell->sample, checkpoint_name(checkpoint).text, (double)at_ns[i++]);
    emit_budgets(runner, &cell->sample);
}

void runner_measure(struct bench_cell *cell)
{
    if (!cell->state)
        cell->state = create_runner(cell);
    struct runner *runner = cell->state;
    struct segment segment = job_segment(&runner->job, cell->options->cell_ns, cell->round);
    prepare_round(runner, cell->device, segment);
    /* A slack of 0 restores the thread's default. */
    prctl(PR_SET_TIMERSLACK, runner->calls == CALLS_PEER_WITHOUT_SLACK ? 1UL : 0UL);
    measure_round(runner, cell, segment);
}

/* Over the longest part of the job that both ran. */
static double lateness_ns(const struct bench_sample *sample, const struct bench_sample *baseline)
{
    double ours = bench_metric(sample, "waits"), theirs = bench_metric(baseline, "waits");
    if (ours == theirs)
        return bench_metric(sample, "round_trip_ns") - bench_metric(baseline, "round_trip_ns");
    double shared = fmin(ours, theirs);
    struct formatted name = checkpoint_name((size_t)shared);
    return (bench_metric(sample, name.text) - bench_metric(baseline, name.text)) / shared;
}

void runner_compare(struct bench_sample *sample, const struct bench_sample *baseline)
{
    double late_ns = lateness_ns(sample, baseline);
    if (isnan(late_ns))
        return;
    bench_emit(sample, "late_ns", late_ns);
    bench_emit(sample, "slowdown_share", late_ns / bench_metric(baseline, "round_trip_ns"));
    bench_emit(sample, "cost_ns", bench_metric(sample, "cpu_ns") + RUNNER_PRICE * fmax(late_ns, 0));
}
