/*
 * The drop-in under faults: every call succeeds with the right data, as it does without it. The
 * layer is linked in, and this program stands in for the loader.
 */
#include "tests/faults/fault.h"
#include "tools/dropin/opencl/queues.h"

#include <CL/cl_layer.h>
#include <stdlib.h>

#define JOB_NS MS
#define SHORTAGE_NS (30 * MS) /* The watcher outwaits a shortage, so that one must pass. */

static struct rig rig;
static const cl_icd_dispatch *layer;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_uint ticks = JOB_NS;

static void start_layer(void)
{
    /* Every object of a driver begins with its table. */
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch **)rig.platform;
    REQUIRE_OK(clInitLayer(sizeof *driver / sizeof(void *), driver, &(cl_uint){0}, &layer));
    fault_wrap_driver(true);
}

static void create_objects(cl_command_queue_properties properties)
{
    queue = layer->clCreateCommandQueue(rig.context, rig.device, properties, NULL);
    kernel = layer->clCreateKernel(rig.program, "busy", NULL);
    REQUIRE(queue && kernel);
    REQUIRE_OK(layer->clSetKernelArg(kernel, 0, sizeof rig.out, &rig.out));
}

static void begin(cl_command_queue_properties properties)
{
    rig = rig_open(getenv(SIMGPU_VARIABLE));
    start_layer();
    create_objects(properties);
    fault_arm();
}

static void end(void)
{
    REQUIRE_OK(layer->clReleaseKernel(kernel));
    REQUIRE_OK(layer->clReleaseCommandQueue(queue));
    fault_lift();
    rig_close(&rig);
}

static cl_event launch(void)
{
    cl_event event;
    ticks++;
    REQUIRE_OK(layer->clSetKernelArg(kernel, 1, sizeof ticks, &ticks));
    REQUIRE_OK(
        layer->clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &event));
    return event;
}

/* Launches the kernel, and reads what it leaves. */
static cl_event fetch(cl_bool blocking, cl_uint *result)
{
    cl_event launched = launch(), read;
    REQUIRE_OK(layer->clEnqueueReadBuffer(queue, rig.out, blocking, 0, sizeof *result, result, 1,
                                          &launched, &read));
    REQUIRE_OK(clReleaseEvent(launched));
    return read;
}

static void wait_in_each_way(void)
{
    cl_uint result = 0;
    REQUIRE_OK(clReleaseEvent(fetch(CL_TRUE, &result)));
    REQUIRE(result == ticks);

    REQUIRE_OK(clReleaseEvent(fetch(CL_FALSE, &result)));
    REQUIRE_OK(layer->clFinish(queue));
    REQUIRE(result == ticks);

    cl_event events[2] = {fetch(CL_FALSE, &result)};
    events[1] = rig_user_event(&rig);
    REQUIRE_OK(clSetUserEventStatus(events[1], CL_COMPLETE));
    REQUIRE_OK(layer->clWaitForEvents(2, events));
    REQUIRE(result == ticks);
    REQUIRE_OK(clReleaseEvent(events[0]));
    REQUIRE_OK(clReleaseEvent(events[1]));
}

static void use_start_up(void)
{
    rig = rig_open(getenv(SIMGPU_VARIABLE));
    setenv("HYWAIT_REPORT", "/dev/null", 1);
    setenv("HYWAIT_QUEUE", "kernel:busy=power,io-uring=off", 1);
    fault_arm();
    start_layer();
    create_objects(0);
    wait_in_each_way();
    end();
}

static void use_in_order(void)
{
    begin(0);
    wait_in_each_way();
    end();
}

static void use_out_of_order(void)
{
    begin(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    wait_in_each_way();
    end();
}

static void CL_CALLBACK count_call(cl_event event, cl_int status, void *calls)
{
    REQUIRE(status == CL_COMPLETE && rig.sim->end_ns(event) >= 0);
    ++*(atomic_int *)calls;
}

static void use_callbacks(void)
{
    static atomic_int calls;
    begin(0);
    for (int i = 0; i < 2; i++) {
        cl_event event = launch();
        REQUIRE_OK(layer->clSetEventCallback(event, CL_COMPLETE, count_call, &calls));
        REQUIRE_OK(clReleaseEvent(event));
    }
    REQUIRE_OK(clFlush(queue));
    for (int64_t until_ns = rig_now() + SHORTAGE_NS; calls < 2; rig_sleep(JOB_NS / 4))
        if (rig_now() > until_ns)
            fault_lift();
    end();
    REQUIRE(calls == 2);
}

/* The last two calls are what a binding makes when asked for an event's queue. */
static void release_and_revive(void *done)
{
    REQUIRE_OK(layer->clReleaseCommandQueue(queue));
    REQUIRE_OK(layer->clRetainCommandQueue(queue));
    REQUIRE_OK(layer->clReleaseCommandQueue(queue));
    REQUIRE_OK(clSetUserEventStatus(done, CL_COMPLETE));
}

static void release_once_waiting(void *done)
{
    if (queue_find(queue)->stream.queue->references > 1)
        release_and_revive(done);
    else
        rig.sim->at(rig_now() + JOB_NS, release_once_waiting, done);
}

static void use_release_in_mid_wait(void)
{
    begin(0);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(layer->clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    rig.sim->at(rig_now() + JOB_NS, release_once_waiting, gate);
    REQUIRE_OK(layer->clFinish(queue));
    REQUIRE_OK(clReleaseEvent(gate));
    queue = layer->clCreateCommandQueue(rig.context, rig.device, 0, NULL);
    end();
}

int main(void)
{
    static const struct script scripts[] = {{"start-up", use_start_up},
                                            {"in order", use_in_order},
                                            {"out of order", use_out_of_order},
                                            {"callbacks", use_callbacks},
                                            {"early release", use_release_in_mid_wait}};
    return fault_explore(scripts, COUNT_OF(scripts)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
