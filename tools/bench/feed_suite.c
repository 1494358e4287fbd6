/* Keeping a device busy from one producer, with at most two kernels or 5 ms of work in flight. */
#include "tools/bench/suite.h"

#include <math.h>
#include <stdlib.h>

#define IN_FLIGHT_NS (5 * HYWAIT__MS)
#define MIN_KERNELS 8
#define MAX_KERNELS 1000000

enum way {
    SPIN,
    DRIVER,
    GPUOWL,
    FEED,
    FEED_UNNAMED /* hywait_feed after the program's own clEnqueueNDRangeKernel. */
};

struct producer {
    enum way way;
    int64_t kernel_ns;
    cl_command_queue queue;
    hywait_queue *attached;
    cl_kernel kernel;
    cl_event marker;
};

static void plan(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = "spin", .variant = SPIN},
        {.name = "driver", .variant = DRIVER, .shares_process = true},
        {.name = "gpuowl", .variant = GPUOWL, .shares_process = true},
        {.name = "hywait", .variant = FEED},
        {.name = "hywait-unnamed", .variant = FEED_UNNAMED, .shares_process = true},
    };
    static const struct bench_workload workloads[] = {
        {.name = "steady-50us", .duration_ns = 50 * HYWAIT__US},
        {.name = "steady-500us", .duration_ns = 500 * HYWAIT__US},
        {.name = "steady-2ms", .duration_ns = 2 * HYWAIT__MS},
        {.name = "steady-5ms", .duration_ns = 5 * HYWAIT__MS},
        {.name = "steady-20ms", .duration_ns = 20 * HYWAIT__MS},
    };
    for (size_t i = 0; i < BENCH_COUNT(methods); i++) {
        struct bench_method method = methods[i];
        method.baseline = i ? "spin" : NULL;
        bench_add_method(plan, method);
    }
    for (size_t i = 0; i < BENCH_COUNT(workloads); i++) {
        struct bench_workload workload = workloads[i];
        workload.duration_ns = (int64_t)ceil((double)workload.duration_ns * plan->options.scale);
        bench_add_workload(plan, workload);
    }
}

static void await_marker(struct producer *producer, int64_t queued_behind_ns)
{
    if (!producer->marker)
        return;
    if (producer->way == DRIVER)
        bench_check_cl(opencl.clWaitForEvents(1, &producer->marker), "clWaitForEvents");
    for (;;) {
        cl_int status;
        bench_check_cl(opencl.clGetEventInfo(producer->marker, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                             sizeof status, &status, NULL),
                       "clGetEventInfo");
        if (status <= CL_COMPLETE)
            break;
        if (producer->way == GPUOWL)
            bench_sleep(queued_behind_ns * 2 / 5);
    }
    opencl.clReleaseEvent(producer->marker);
    producer->marker = NULL;
}

/*
 * The peers, which are told the kernel's true duration, put a marker after each batch and wait for
 * the one before. The one named gpuowl re-implements that program's way: between polls it sleeps
 * for two fifths of the work that is queued behind the marker.
 */
static void pace_by_markers(struct producer *producer, size_t enqueued)
{
    int64_t batch = hywait__max(IN_FLIGHT_NS / 2 / producer->kernel_ns, 1);
    if ((int64_t)enqueued % batch != 0)
        return;
    cl_event marker;
    bench_check_cl(opencl.clEnqueueMarkerWithWaitList(producer->queue, 0, NULL, &marker),
                   "a marker");
    bench_check_cl(opencl.clFlush(producer->queue), "clFlush");
    await_marker(producer, batch * producer->kernel_ns);
    producer->marker = marker;
}

/* Notes when each enqueue ended, and returns the time that they took. */
static int64_t produce(struct producer *producer, size_t count, int64_t *enqueued_ns)
{
    int64_t enqueuing_ns = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t before_ns = hywait__now();
        if (producer->way == FEED)
            bench_launch_attached(producer->attached, producer->kernel, NULL);
        else
            bench_launch(producer->queue, producer->kernel, NULL);
        enqueued_ns[i] = hywait__now();
        enqueuing_ns += enqueued_ns[i] - before_ns;
        if (producer->attached)
            bench_check(hywait_feed(producer->attached, HYWAIT_FOREVER, NULL), "hywait_feed");
        else
            pace_by_markers(producer, i + 1);
    }
    return enqueuing_ns;
}

/* Takes the device to have worked at an even pace until end_ns, as one that never idles does. */
static void emit_in_flight(struct bench_sample *sample, const int64_t *enqueued_ns, size_t count,
                           int64_t end_ns)
{
    double kernel_ns = (double)(end_ns - enqueued_ns[0]) / (double)count;
    double most_ns = 0;
    for (size_t i = 0; i < count; i++)
        most_ns =
            fmax(most_ns, (double)(i + 1) * kernel_ns - (double)(enqueued_ns[i] - enqueued_ns[0]));
    bench_emit(sample, "kernels_per_s", HYWAIT__SECOND / kernel_ns);
    bench_emit(sample, "in_flight_ns", most_ns);
    bench_emit(sample, "in_flight_of_bound_share", most_ns / fmax(2 * kernel_ns, IN_FLIGHT_NS));
}

static void run(struct producer *producer, int64_t duration_ns, struct bench_sample *sample)
{
    size_t count = (size_t)hywait__min(hywait__max(duration_ns / producer->kernel_ns, MIN_KERNELS),
                                       MAX_KERNELS);
    int64_t *enqueued_ns = bench_allocate(count, sizeof *enqueued_ns);
    struct bench_usage start = bench_usage_now();
    int64_t enqueuing_ns = produce(producer, count, enqueued_ns);
    struct bench_usage used = bench_usage_since(start);
    bench_check_cl(opencl.clFinish(producer->queue), "clFinish");
    emit_in_flight(sample, enqueued_ns, count, hywait__now());
    await_marker(producer, 0);
    bench_emit_usage(sample, used, count);
    bench_emit(sample, "pacing_cpu_share",
               (double)(used.cpu_ns - enqueuing_ns) / (double)used.wall_ns);
    free(enqueued_ns);
}

static void measure(struct bench_cell *cell)
{
    struct producer *producer = cell->state;
    if (!producer) {
        producer = cell->state = bench_allocate(1, sizeof *producer);
        producer->way = (enum way)cell->method->variant;
        producer->kernel_ns = cell->workload->duration_ns;
        producer->queue = bench_queue(cell->device, 0);
        producer->kernel = bench_kernel(cell->device, producer->kernel_ns);
        if (producer->way >= FEED)
            bench_check(hywait_attach(producer->queue, cell->method->policy, &producer->attached),
                        "hywait_attach");
        struct bench_sample warm_up = {0};
        run(producer, cell->options->cell_ns / 4, &warm_up);
    }
    run(producer, cell->options->cell_ns, &cell->sample);
}

static void release(void *state)
{
    struct producer *producer = state;
    if (producer->attached)
        hywait_detach(producer->attached);
    opencl.clReleaseKernel(producer->kernel);
    opencl.clReleaseCommandQueue(producer->queue);
    free(producer);
}

static void compare(struct bench_sample *sample, const struct bench_sample *spin)
{
    bench_emit(sample, "busy_share",
               bench_metric(sample, "kernels_per_s") / bench_metric(spin, "kernels_per_s"));
}

static struct bench_method method_for_policy(const char *policy)
{
    return (struct bench_method){
        .name = policy, .baseline = "spin", .policy = policy, .variant = FEED};
}

const struct bench_suite feed_suite = {
    .name = "feed",
    .summary = "Keeping the device busy with little in flight",
    .rounds = 3,
    .cell_ns = 200 * HYWAIT__MS,
    .quick_cell_ns = 40 * HYWAIT__MS,
    .columns =
        (const struct bench_column[]){
            {"busy_share", "as busy as spin", format_percent, true},
            {"pacing_cpu_share", "CPU less enqueues", format_percent, true},
            {"wakeups_per_s", "wake-ups/s", format_number, false},
            {"in_flight_ns", "most in flight", format_duration, false},
            {"in_flight_of_bound_share", "of the bound", format_percent, false},
            {0}},
    .plan = plan,
    .measure = measure,
    .release = release,
    .compare = compare,
    .method_for_policy = method_for_policy,
    .simulates_time = true,
};
