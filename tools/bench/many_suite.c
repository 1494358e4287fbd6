/* One thread serving many queues, and what a long backlog of pending events costs. */
#include "tools/bench/listener.h"

#include <malloc.h>
#include <stdlib.h>

#define BACKLOG_QUEUES 8
#define BACKLOG (-1) /* The variant of the method that measures it. */

static void plan(struct bench_plan *plan)
{
    static const struct bench_method methods[] = {
        {.name = "spin", .variant = LISTEN_SPIN},
        {.name = "port", .baseline = "spin", .variant = LISTEN_PORT},
        {.name = "port-threadless", .baseline = "spin", .variant = LISTEN_THREADLESS},
        {.name = "driver-callback",
         .baseline = "spin",
         .variant = LISTEN_DRIVER_CALLBACK,
         .alone = true},
        {.name = "backlog", .variant = BACKLOG, .alone = true},
    };
    int64_t duration_ns = (int64_t)(5 * HYWAIT__MS * plan->options.scale);
    const struct bench_workload workloads[] = {
        {.name = "queues-1", .size = 1, .duration_ns = duration_ns},
        {.name = "queues-8", .size = 8, .duration_ns = duration_ns},
        {.name = "queues-64", .size = 64, .duration_ns = duration_ns},
        {.name = "pending-1000", .size = 1000},
        {.name = "pending-100000", .size = 100000},
    };
    for (size_t i = 0; i < BENCH_COUNT(methods); i++)
        bench_add_method(plan, methods[i]);
    for (size_t i = 0; i < BENCH_COUNT(workloads); i++)
        bench_add_workload(plan, workloads[i]);
}

/*
 * Gives each queue a new kernel as soon as its last has ended, for so long. Returns how many ran,
 * and the sum of the queues' rates, each taken up to its own last completion.
 */
static size_t serve(struct listener *listener, size_t queues, int64_t duration_ns, double *per_s)
{
    size_t counts[LISTENER_MAX_QUEUES] = {0};
    size_t total = 0;
    int64_t start_ns = hywait__now();
    *per_s = 0;
    for (size_t queue = 0; queue < queues; queue++)
        listener_launch(listener, queue);
    for (size_t running = queues; running > 0;) {
        struct heard heard[LISTENER_MAX_QUEUES];
        size_t count = listener_wait(listener, heard);
        int64_t elapsed_ns = hywait__now() - start_ns;
        total += count;
        for (size_t i = 0; i < count; i++) {
            counts[heard[i].queue]++;
            if (elapsed_ns < duration_ns) {
                listener_launch(listener, heard[i].queue);
            } else {
                *per_s += (double)counts[heard[i].queue] * HYWAIT__SECOND / (double)elapsed_ns;
                running--;
            }
        }
    }
    return total;
}

static void measure_queues(struct bench_cell *cell)
{
    size_t queues = cell->workload->size;
    struct listener *listener = listener_of(cell, queues);
    double per_s;
    if (cell->round == 0)
        serve(listener, queues, cell->options->cell_ns / 2, &per_s);
    struct bench_usage start = bench_usage_now();
    size_t count = serve(listener, queues, cell->options->cell_ns, &per_s);
    bench_emit_usage(&cell->sample, bench_usage_since(start), count);
    bench_emit(&cell->sample, "kernels_per_s", per_s);
}

static double heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double add_all(hywait_port *port, cl_event *events, size_t count)
{
    double before = heap_bytes();
    for (size_t i = 0; i < count; i++)
        bench_check(hywait_port_add(port, events[i], i, NULL), "hywait_port_add");
    return heap_bytes() - before;
}

static double drain_all(hywait_port *port, size_t count)
{
    int64_t start_ns = hywait__thread_cpu_ns();
    for (size_t drained = 0; drained < count;) {
        struct hywait_completion done[1024];
        int ready = hywait_port_drain(port, done, BENCH_COUNT(done));
        bench_check(ready < 0 ? ready : 0, "hywait_port_drain");
        for (int i = 0; i < ready; i++, drained++)
            bench_check_cl(done[i].status, "a kernel");
    }
    return (double)(hywait__thread_cpu_ns() - start_ns);
}

/*
 * A user event holds the kernels back while they are added. The port is threadless, so that it does
 * nothing while the device runs them, and the drain afterwards times the library's work alone.
 */
static void measure_backlog(struct bench_cell *cell)
{
    size_t count = cell->workload->size;
    cl_int code;
    cl_event gate = opencl.clCreateUserEvent(cell->device->context, &code);
    bench_check_cl(code, "clCreateUserEvent");
    cl_kernel kernel = bench_kernel(cell->device, 0);
    cl_command_queue queues[BACKLOG_QUEUES];
    for (size_t i = 0; i < BACKLOG_QUEUES; i++) {
        queues[i] = bench_queue(cell->device, 0);
        bench_check_cl(opencl.clEnqueueBarrierWithWaitList(queues[i], 1, &gate, NULL), "a barrier");
    }
    cl_event *events = bench_allocate(count, sizeof *events);
    for (size_t i = 0; i < count; i++)
        bench_launch(queues[i % BACKLOG_QUEUES], kernel, &events[i]);
    for (size_t i = 0; i < BACKLOG_QUEUES; i++)
        bench_check_cl(opencl.clFlush(queues[i]), "clFlush");

    hywait_port *port;
    bench_check(hywait_port_create_threadless(&port), "hywait_port_create_threadless");
    bench_emit(&cell->sample, "entry_bytes", add_all(port, events, count) / (double)count);
    bench_check_cl(opencl.clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
    for (size_t i = 0; i < BACKLOG_QUEUES; i++)
        bench_check_cl(opencl.clFinish(queues[i]), "clFinish");
    bench_emit(&cell->sample, "completion_ns", drain_all(port, count) / (double)count);

    hywait_port_destroy(port);
    for (size_t i = 0; i < count; i++)
        opencl.clReleaseEvent(events[i]);
    for (size_t i = 0; i < BACKLOG_QUEUES; i++)
        opencl.clReleaseCommandQueue(queues[i]);
    free(events);
    opencl.clReleaseKernel(kernel);
    opencl.clReleaseEvent(gate);
}

static void measure(struct bench_cell *cell)
{
    bool is_backlog = cell->workload->size > LISTENER_MAX_QUEUES;
    if (is_backlog && cell->method->variant == BACKLOG)
        measure_backlog(cell);
    else if (!is_backlog && cell->method->variant != BACKLOG)
        measure_queues(cell);
}

static void compare(struct bench_sample *sample, const struct bench_sample *spin)
{
    bench_emit(sample, "rate_share",
               bench_metric(sample, "kernels_per_s") / bench_metric(spin, "kernels_per_s"));
}

const struct bench_suite many_suite = {
    .name = "many",
    .summary = "One thread serving up to 64 queues, and 100,000 pending events",
    .rounds = 3,
    .cell_ns = 300 * HYWAIT__MS,
    .quick_cell_ns = 80 * HYWAIT__MS,
    .columns =
        (const struct bench_column[]){{"kernels_per_s", "kernels/s", format_number, false},
                                      {"rate_share", "of spin's rate", format_percent, true},
                                      {"cpu_share", "CPU", format_percent, true},
                                      {"wakeups", "wake-ups", format_number, false},
                                      {"entry_bytes", "bytes each", format_number, false},
                                      {"completion_ns", "per completion", format_duration, true},
                                      {0}},
    .plan = plan,
    .measure = measure,
    .release = listener_release,
    .compare = compare,
};
