/*
 * The bound belongs to a waiter that knows the true distribution of each wait's end, whose timers
 * are exact, and whose polls are free. It pays only for its enqueues, its spins, its sleeps and its
 * lateness. Such a waiter gains nothing by waking where no wait can end, so with the possible ends
 * in order, its choice at each is to spin to the next or to sleep until a later one.
 */
#include "tools/bench/bound.h"

#include <math.h>
#include <stdlib.h>

#include "tools/bench/job.h"
#include "tools/bench/runner.h"

#define DRAWS 2048
#define LAUNCH_TRIALS 200
#define SLEEP_TRIALS 9

struct host {
    struct sleep_costs sleep;
    double enqueue_ns; /* The call itself. */
    double transit_ns; /* The rest of an empty kernel's round trip. */
};

static double sleep_cpu_ns(const struct sleep_costs *costs, double length_ns)
{
    size_t above = 1;
    while (above + 1 < BOUND_SLEEP_LENGTHS && costs->length_ns[above] < length_ns)
        above++;
    size_t below = above - 1;
    double along =
        (length_ns - costs->length_ns[below]) / (costs->length_ns[above] - costs->length_ns[below]);
    return costs->cpu_ns[below] +
           fmin(fmax(along, 0), 1) * (costs->cpu_ns[above] - costs->cpu_ns[below]);
}

double bound_for_wait(double *ends_ns, size_t count, const struct sleep_costs *costs, double price)
{
    quantile(ends_ns, count, 0);
    /* rest_ns[i] is the least cost of the waits from the i'th on, once the others have ended. */
    double *rest_ns = bench_allocate(count + 1, sizeof *rest_ns);
    for (size_t i = count; i-- > 0;) {
        double now_ns = i ? ends_ns[i - 1] : 0, waiting = (double)(count - i), late_ns = 0;
        rest_ns[i] = waiting * (ends_ns[i] - now_ns) + rest_ns[i + 1];
        for (size_t wake = i; wake < count; wake++) {
            late_ns += wake > i ? (double)(wake - i) * (ends_ns[wake] - ends_ns[wake - 1]) : 0;
            double sleep_ns = waiting * sleep_cpu_ns(costs, ends_ns[wake] - now_ns);
            rest_ns[i] = fmin(rest_ns[i], sleep_ns + price * late_ns + rest_ns[wake + 1]);
        }
    }
    double mean_ns = rest_ns[0] / (double)count;
    free(rest_ns);
    return mean_ns;
}

static void measure_sleeps(struct sleep_costs *costs)
{
    *costs = (struct sleep_costs){.length_ns = {20e3, 100e3, 500e3, 2e6, 10e6}};
    for (size_t i = 0; i < BOUND_SLEEP_LENGTHS; i++) {
        double cpu_ns[SLEEP_TRIALS];
        for (size_t trial = 0; trial < SLEEP_TRIALS; trial++) {
            int64_t before_ns = hywait__thread_cpu_ns();
            bench_sleep((int64_t)costs->length_ns[i]);
            cpu_ns[trial] = (double)(hywait__thread_cpu_ns() - before_ns);
        }
        costs->cpu_ns[i] = quantile(cpu_ns, SLEEP_TRIALS, 0.5);
    }
}

static void measure_launches(struct host *host, const struct bench_device *device)
{
    double enqueue_ns[LAUNCH_TRIALS], transit_ns[LAUNCH_TRIALS];
    const struct bench_api *api = device->api;
    struct bench_stream stream = api->open_stream(device, BENCH_PLAIN_EVENTS, NULL);
    void *kernel = bench_kernel(device, 0);
    for (size_t trial = 0; trial < LAUNCH_TRIALS; trial++) {
        int64_t start_ns = hywait__now();
        api->launch(&stream, kernel, 1, 0);
        int64_t enqueued_ns = hywait__now();
        api->wait(&stream);
        transit_ns[trial] = (double)(hywait__now() - enqueued_ns);
        enqueue_ns[trial] = (double)(enqueued_ns - start_ns);
    }
    host->enqueue_ns = quantile(enqueue_ns, LAUNCH_TRIALS, 0.5);
    host->transit_ns = quantile(transit_ns, LAUNCH_TRIALS, 0.5);
    api->release_kernel(kernel);
    api->close_stream(&stream);
}

static double bound_for_job(const struct job *job, const struct host *host)
{
    double ends_ns[DRAWS], wait_ns = 0;
    for (size_t step = 0; step < DRAWS; step++)
        ends_ns[step] =
            host->transit_ns + (double)(job_step_ns(job, step) - job_host_work_ns(job, step));
    size_t alike = job->shape->unforeseeable ? DRAWS : 1;
    for (size_t first = 0; first < DRAWS; first += alike)
        wait_ns += bound_for_wait(ends_ns + first, alike, &host->sleep, RUNNER_PRICE) *
                   (double)alike / DRAWS;
    return (double)job->shape->launches * host->enqueue_ns + wait_ns;
}

void bound_measure(struct bench_cell *cell)
{
    static struct host host;
    if (cell->round > 0)
        return;
    if (host.sleep.length_ns[0] == 0) {
        measure_launches(&host, cell->device);
        measure_sleeps(&host.sleep);
    }
    const struct job job = job_of(cell->workload, cell->options);
    bench_emit(&cell->sample, "cost_ns", bound_for_job(&job, &host));
    bench_emit(&cell->sample, "enqueue_ns", host.enqueue_ns);
    bench_emit(&cell->sample, "sleep_cpu_ns", sleep_cpu_ns(&host.sleep, job.base_ns));
}
