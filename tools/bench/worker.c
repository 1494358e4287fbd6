#include "tools/bench/worker.h"

#include <error.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "engine/opencl/cl.h"
#include "tools/bench/device.h"
#include "tools/bench/kernel.h"
#include "tools/cli/child.h"
#include "tools/common/text.h"

#define WARM_UP_NS (300 * HYWAIT__MS)

static int parent = -1;
static void *states[BENCH_MAX_METHODS][BENCH_MAX_WORKLOADS];

void bench_fail(const char *format, ...)
{
    struct bench_reply reply = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reply.error, sizeof reply.error, format, arguments);
    va_end(arguments);
    if (parent < 0 || child_send(parent, &reply, sizeof reply) != 0)
        error(0, 0, "%s", text_make_printable(reply.error));
    _exit(EXIT_FAILURE); /* A driver's exit handlers may wait for work that will never end. */
}

void bench_check_cl(cl_int code, const char *call)
{
    if (code != CL_SUCCESS)
        bench_fail("%s failed with OpenCL error %d", call, code);
}

void bench_check(int result, const char *call)
{
    if (result < 0)
        bench_fail("%s failed: %s", call, hywait_last_error());
}

void *bench_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        bench_fail("no memory for %zu items of %zu bytes", count, size);
    return memory;
}

static void warm_up(const struct bench_device *device)
{
    cl_command_queue queue = bench_queue(device, 0);
    cl_kernel kernel = bench_kernel(device, HYWAIT__MS);
    for (int64_t end_ns = hywait__now() + WARM_UP_NS; hywait__now() < end_ns;) {
        bench_launch(queue, kernel, NULL);
        bench_check_cl(clFinish(queue), "clFinish");
    }
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
}

/* A row must not claim the drop-in's name, or stock's, for the other's figures. */
static void check_layer(const struct bench_cell *cell)
{
    bool layered =
        clGetExtensionFunctionAddressForPlatform(cell->device->platform, HYWAIT__BENEATH_LAYER);
    if (cell->method->drop_in && !layered)
        bench_fail("the drop-in is not in the path; see `hywait doctor`");
    if (!cell->method->drop_in && layered)
        bench_fail("the benchmark itself is under the drop-in; unset OPENCL_LAYERS");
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
    check_layer(&cell);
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
    struct bench_choice choice;
    parent = channel;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (child_receive(channel, &choice, sizeof choice, CHILD_NO_TIMEOUT) != 0)
        return EXIT_FAILURE;
    const struct bench_device device = bench_open_device(&choice);
    if (choice.simulated_time)
        bench_simulate_time(device.platform, plan->options.seed);
    bench_prepare_kernels(&device);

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
