#include "tools/bench/worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "tools/common/child.h"
#include "tools/devices/device.h"

#define WARM_UP_NS (300 * HYWAIT__MS)

static int parent = -1;
static void *states[BENCH_MAX_METHODS][BENCH_MAX_WORKLOADS];

/* The method's rows show the message, and the other methods carry on. */
static bool tell_parent(const char *message)
{
    struct bench_reply reply = {0};
    snprintf(reply.error, sizeof reply.error, "%s", message);
    return child_send(parent, &reply, sizeof reply) == 0;
}

static void warm_up(const struct bench_device *device)
{
    struct bench_stream stream = device->api->open_stream(device, BENCH_PLAIN_EVENTS, NULL);
    void *kernel = bench_kernel(device, HYWAIT__MS);
    for (int64_t spent_ns = 0; spent_ns < WARM_UP_NS;)
        spent_ns += bench_round_trip(&stream, kernel);
    device->api->release_kernel(kernel);
    device->api->close_stream(&stream);
}

/* A row must not claim the drop-in's name, or stock's, for the other's figures. */
static void check_drop_in(const struct bench_method *method, const struct bench_device *device)
{
    bool present = device->api->under_drop_in();
    if (method->drop_in && !present)
        bench_fail("the drop-in is not in the path; see `hywait doctor`");
    if (!method->drop_in && present)
        bench_fail("the benchmark itself is under the drop-in; run it without `hywait run` or "
                   "OPENCL_LAYERS");
}

static struct bench_sample measure(const struct bench_plan *plan, const struct bench_device *device,
                                   const struct bench_request *request)
{
    void **state = &states[request->method][request->workload];
    struct bench_cell cell = {
        .options = &plan->options,
        .method = &plan->methods[request->method],
        .workload = &plan->workloads[request->workload],
        .device = device,
        .round = request->round,
        .state = *state,
    };
    plan->suite->measure(&cell);
    *state = cell.state;
    return cell.sample;
}

static void release_states(const struct bench_plan *plan)
{
    for (size_t method = 0; method < plan->method_count; method++)
        for (size_t workload = 0; workload < plan->workload_count; workload++)
            if (states[method][workload] && plan->suite->release)
                plan->suite->release(states[method][workload]);
}

int bench_serve(const struct bench_plan *plan, int channel)
{
    struct bench_start start;
    parent = channel;
    bench_on_failure(tell_parent);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (child_receive(channel, &start, sizeof start, CHILD_NO_TIMEOUT) != 0)
        return EXIT_FAILURE;
    const struct bench_method *method = &plan->methods[start.method];
    const struct bench_device device = bench_open_device(&start.choice, method->scheduling);
    check_drop_in(method, &device);
    if (start.choice.simulated_time)
        bench_simulate_time(&device, plan->options.seed);

    struct bench_reply reply = {0};
    struct bench_request request;
    while (child_send(channel, &reply, sizeof reply) == 0 &&
           child_receive(channel, &request, sizeof request, CHILD_NO_TIMEOUT) == 0) {
        if (request.warm_up)
            warm_up(&device);
        else
            reply.sample = measure(plan, &device, &request);
    }
    release_states(plan);
    return EXIT_SUCCESS;
}
