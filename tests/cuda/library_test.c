/* <hywait/cuda.h>. Waits run in simulated time; ports and callbacks, with their thread, in real. */
#include "tests/simgpu/cuda/fixture.h"

#include <hywait/cuda.h>
#include <hywait/hywait.h>

#include <errno.h>
#include <poll.h>

#define TIMEOUT_S 120
#define PATIENCE_MS 20000
#define LATE_NS (5 * MS) /* The default policy's bound. */

static hywait_queue *queue;

static void attach(void)
{
    CHECK_EQUAL(hywait_cuda_attach(the.apart, NULL, &queue), 0);
}

static void set_up_simulated(void)
{
    open_simulated();
    hywait__os_simulate(the.sim->simulate(1));
    attach();
}

static void set_up_real(void)
{
    open_in_real_time();
    attach();
}

static void tear_down(void)
{
    hywait_detach(queue);
    close_fixture();
}

TestSuite(waits, .init = set_up_simulated, .fini = tear_down, .timeout = TIMEOUT_S);
TestSuite(notify, .init = set_up_real, .fini = tear_down, .timeout = TIMEOUT_S);
TestSuite(start, .timeout = TIMEOUT_S);

static CUevent record(CUstream stream)
{
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(event, stream));
    return event;
}

static CUevent run(CUstream stream, int64_t duration_ns)
{
    OK(busy(stream, duration_ns));
    return record(stream);
}

static CUevent run_named(const char *name, int64_t duration_ns)
{
    CUevent event = run(the.apart, duration_ns);
    CHECK_EQUAL(hywait_cuda_name_work(queue, event, name, 0), 0);
    return event;
}

static struct hywait_stats stats_of_queue(void)
{
    struct hywait_stats stats = {.size = sizeof stats};
    CHECK_EQUAL(hywait_queue_stats(queue, &stats), 0);
    return stats;
}

#define CHECK_FAILS(call, error, words)                                           \
    do {                                                                          \
        CHECK_EQUAL(call, -(error));                                              \
        cr_assert(strstr(hywait_last_error(), words), "%s", hywait_last_error()); \
    } while (0)

Test(start, attaching_does_not_initialise_cuda_or_make_a_context)
{
    CHECK_FAILS(hywait_cuda_attach(NULL, NULL, &queue), EINVAL, "CUDA_ERROR_NOT_INITIALIZED");
    CHECK_EQUAL(cuDeviceGetCount(&(int){0}), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuInit(0));
    CHECK_FAILS(hywait_cuda_attach(NULL, NULL, &queue), EINVAL, "CUDA_ERROR_INVALID_CONTEXT");
    cr_assert_null(queue);
}

Test(waits, attaching_names_what_is_wrong)
{
    hywait_queue *other;
    CHECK_FAILS(hywait_cuda_attach(the.blocking, NULL, NULL), EINVAL, "NULL");
    CHECK_FAILS(hywait_cuda_attach(the.apart, NULL, &other), EEXIST, "attached already");
    CHECK_FAILS(hywait_cuda_attach(NULL, "quick", &other), EINVAL, "quick");
    CHECK_EQUAL(hywait_cuda_attach(NULL, "power", &other), 0);
    CHECK_FAILS(hywait_cuda_attach(CU_STREAM_LEGACY, NULL, &(hywait_queue *){NULL}), EEXIST,
                "attached already");
    hywait_detach(other);
    CHECK_FAILS(hywait_cuda_name_work(other, NULL, "step", 0), EINVAL, "not attached");
    CHECK_EQUAL(hywait_cuda_attach(CU_STREAM_LEGACY, NULL, &other), 0);
    hywait_detach(other);
}

Test(waits, bad_arguments_are_refused)
{
    const CUevent events[] = {the.event, NULL};
    CHECK_FAILS(hywait_cuda_wait(NULL, HYWAIT_FOREVER, NULL, NULL), EINVAL, "NULL");
    CHECK_FAILS(hywait_cuda_wait_all(2, events, HYWAIT_FOREVER, NULL, NULL), EINVAL, "event 1");
    CHECK_FAILS(hywait_cuda_wait_any(0, events, 0, NULL, &(size_t){0}, NULL), EINVAL, "empty");
    CHECK_FAILS(hywait_cuda_name_work(queue, the.event, NULL, 0), EINVAL, "name");
    CHECK_FAILS(hywait_cuda_on_event(the.event, NULL, NULL, NULL, NULL), EINVAL, "callback");
    CHECK_FAILS(hywait_cuda_port_add(NULL, the.event, 0, NULL), EINVAL, "port");
}

Test(waits, named_work_is_learned_and_slept_through)
{
    enum {
        TRAINING = 20,
        MEASURED = 100
    };
    int64_t began_ns = 0, began_cpu_ns = 0;
    for (int i = -TRAINING; i < MEASURED; i++) {
        if (i == 0)
            began_ns = now_ns(), began_cpu_ns = cpu_ns();
        CUevent event = i % 2 ? run_named("long", 8 * MS) : run_named("short", 2 * MS);
        int32_t status = 1;
        CHECK_EQUAL(hywait_cuda_wait(event, HYWAIT_FOREVER, NULL, &status), 0);
        CHECK_EQUAL(status, 0);
        OK(cuEventQuery(event));
        OK(cuEventDestroy_v2(event));
    }
    CHECK_BETWEEN(now_ns() - began_ns, MEASURED * (5 * MS), MEASURED * (5100 * US));
    CHECK_BETWEEN(cpu_ns() - began_cpu_ns, 0, MEASURED * (500 * US));
    CHECK_EQUAL(stats_of_queue().waits, TRAINING + MEASURED);
}

Test(waits, a_deadline_ends_a_wait_that_can_then_go_on)
{
    CUevent event = run(the.blocking, 100 * MS);
    int64_t deadline_ns = now_ns() + 10 * MS;
    int32_t status = 0;
    CHECK_EQUAL(hywait_cuda_wait(event, 0, NULL, NULL), -ETIMEDOUT);
    CHECK_EQUAL(hywait_cuda_wait(event, deadline_ns, NULL, &status), -ETIMEDOUT);
    CHECK_BETWEEN(now_ns(), deadline_ns, deadline_ns + MS);
    cr_assert_gt(status, 0);
    CHECK_EQUAL(hywait_cuda_wait(event, HYWAIT_FOREVER, NULL, &status), 0);
    CHECK_EQUAL(status, 0);
}

static void trigger(void *cancel)
{
    hywait_cancel_trigger(cancel);
}

Test(waits, a_token_cancels_each_kind_of_wait)
{
    struct hywait_options options = {.size = sizeof options};
    CHECK_EQUAL(hywait_cancel_create(&options.cancel), 0);
    CUevent event = run_named("step", SECOND);
    for (int kind = 0; kind < 4; kind++) {
        int64_t at_ns = now_ns() + 10 * MS;
        hywait_cancel_reset(options.cancel);
        the.sim->at(at_ns, trigger, options.cancel);
        int error = kind == 0   ? hywait_cuda_wait(event, HYWAIT_FOREVER, &options, NULL)
                    : kind == 1 ? hywait_cuda_wait_all(1, &event, HYWAIT_FOREVER, &options, NULL)
                    : kind == 2 ? hywait_cuda_wait_any(1, &event, HYWAIT_FOREVER, &options,
                                                       &(size_t){0}, NULL)
                                : hywait_finish(queue, HYWAIT_FOREVER, &options);
        CHECK_EQUAL(error, -ECANCELED);
        CHECK_BETWEEN(now_ns(), at_ns, at_ns + MS);
    }
    hywait_cancel_destroy(options.cancel);
}

Test(waits, any_gives_the_first_to_end_and_all_the_last)
{
    int64_t began_ns = now_ns();
    const CUevent events[] = {run_named("step", 60 * MS), run(the.blocking, 20 * MS)};
    size_t index;
    int32_t statuses[2];
    CHECK_EQUAL(hywait_cuda_wait_any(2, events, HYWAIT_FOREVER, NULL, &index, NULL), 0);
    CHECK_EQUAL(index, 1);
    CHECK_BETWEEN(now_ns() - began_ns, 20 * MS, 20 * MS + LATE_NS);
    CHECK_EQUAL(hywait_cuda_wait_all(2, events, 0, NULL, statuses), -ETIMEDOUT);
    cr_assert(statuses[0] > 0 && statuses[1] == 0);
    CHECK_EQUAL(hywait_cuda_wait_all(2, events, HYWAIT_FOREVER, NULL, statuses), 0);
    cr_assert(statuses[0] == 0 && statuses[1] == 0);
    CHECK_BETWEEN(now_ns() - began_ns, 60 * MS, 60 * MS + LATE_NS);
}

Test(waits, finish_sleeps_on_each_kind_of_stream)
{
    const CUstream streams[] = {NULL, the.blocking, CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        hywait_queue *attached;
        CHECK_EQUAL(hywait_cuda_attach(streams[i], NULL, &attached), 0);
        OK(busy(streams[i], 50 * MS));
        int64_t began_cpu_ns = cpu_ns();
        CHECK_EQUAL(hywait_finish(attached, now_ns() + MS, NULL), -ETIMEDOUT);
        CHECK_EQUAL(hywait_finish(attached, HYWAIT_FOREVER, NULL), 0);
        CHECK_BETWEEN(cpu_ns() - began_cpu_ns, 0, 5 * MS);
        OK(cuStreamQuery(streams[i]));
        hywait_detach(attached);
    }
}

Test(waits, finish_needs_no_current_context_and_leaves_none)
{
    CUcontext current;
    OK(busy(the.apart, 5 * MS));
    OK(cuCtxSetCurrent(NULL));
    CHECK_EQUAL(hywait_finish(queue, HYWAIT_FOREVER, NULL), 0);
    OK(cuStreamQuery(the.apart));
    OK(cuCtxGetCurrent(&current));
    cr_assert_null(current);
}

Test(waits, a_failed_kernel_gives_its_error)
{
    OK(fail_after(the.apart, 5 * MS));
    int32_t status = 0;
    CHECK_EQUAL(hywait_cuda_wait(record(the.apart), HYWAIT_FOREVER, NULL, &status), 0);
    CHECK_EQUAL(status, -CUDA_ERROR_LAUNCH_FAILED);
    CHECK_FAILS(hywait_finish(queue, HYWAIT_FOREVER, NULL), EIO, "CUDA_ERROR_LAUNCH_FAILED");
}

Test(waits, a_capture_is_not_disturbed)
{
    CUgraph graph;
    CUevent earlier = run(the.blocking, 5 * MS);
    OK(cuStreamBeginCapture_v2(the.apart, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_EQUAL(hywait_cuda_wait(earlier, HYWAIT_FOREVER, NULL, NULL), 0);
    CHECK_FAILS(hywait_finish(queue, HYWAIT_FOREVER, NULL), EBUSY, "CAPTURE");
    CHECK_FAILS(hywait_finish(queue, now_ns() + MS, NULL), EBUSY, "CAPTURE");
    OK(cuStreamEndCapture(the.apart, &graph));
    OK(cuGraphDestroy(graph));
}

Test(waits, feeding_keeps_the_device_busy_and_the_queue_short)
{
    enum {
        STEPS = 200
    };
    int64_t began_ns = now_ns(), began_cpu_ns = cpu_ns();
    for (int i = 0; i < STEPS; i++) {
        OK(busy(the.apart, 4 * MS));
        CHECK_EQUAL(hywait_cuda_name_work(queue, NULL, "step", 0), 0);
        CHECK_EQUAL(hywait_feed(queue, HYWAIT_FOREVER, NULL), 0);
        CHECK_BETWEEN(now_ns() - began_ns, (i - 1) * (4 * MS), INT64_MAX);
    }
    CHECK_EQUAL(hywait_finish(queue, HYWAIT_FOREVER, NULL), 0);
    CHECK_BETWEEN(now_ns() - began_ns, STEPS * (4 * MS), STEPS * (4100 * US));
    CHECK_BETWEEN(cpu_ns() - began_cpu_ns, 0, STEPS * (400 * US));
}

static void shut_latch(void)
{
    OK(cuStreamWaitValue32_v2(the.apart, (uintptr_t)the.pinned, 1, CU_STREAM_WAIT_VALUE_GEQ));
}

static void open_latch(void)
{
    atomic_store((_Atomic uint32_t *)the.pinned, 1);
}

static void expect_completion(hywait_port *port, uint64_t user_data, int32_t status)
{
    struct hywait_completion completion;
    while (hywait_port_drain(port, &completion, 1) == 0)
        CHECK_EQUAL(poll(&(struct pollfd){hywait_port_fd(port), POLLIN, 0}, 1, PATIENCE_MS), 1);
    CHECK_EQUAL(completion.user_data, user_data);
    CHECK_EQUAL(completion.status, status);
}

Test(notify, a_port_mixes_cuda_and_opencl)
{
    struct rig rig = rig_open("");
    hywait_port *port;
    hywait_ticket ticket;
    CHECK_EQUAL(hywait_port_create(&port), 0);
    shut_latch();
    CHECK_EQUAL(hywait_cuda_port_add(port, run_named("step", MS), 1, NULL), 0);
    CHECK_EQUAL(hywait_cuda_port_add(port, run_named("step", MS), 2, &ticket), 0);
    cl_event event = rig_run(&rig, rig.queue, MS);
    CHECK_EQUAL(hywait_port_add(port, event, 3, NULL), 0);
    expect_completion(port, 3, 0);
    CHECK_EQUAL(hywait_port_cancel(port, ticket), 0);
    expect_completion(port, 2, HYWAIT_CANCELLED);
    open_latch();
    expect_completion(port, 1, 0);

    OK(fail_after(the.apart, 100 * MS));
    CHECK_EQUAL(hywait_cuda_port_add_stream(port, queue, 4, NULL), 0);
    expect_completion(port, 4, -CUDA_ERROR_LAUNCH_FAILED);
    hywait_port_destroy(port);
    REQUIRE_OK(clReleaseEvent(event));
    rig_close(&rig);
}

Test(notify, each_api_refuses_the_others_queue)
{
    struct rig rig = rig_open("");
    hywait_queue *opencl;
    CHECK_EQUAL(hywait_attach(rig.queue, NULL, &opencl), 0);
    CHECK_FAILS(hywait_cuda_name_work(opencl, NULL, "step", 0), EINVAL, "another GPU API");
    CHECK_FAILS(hywait_name_work(queue, NULL, "step", 0), EINVAL, "another GPU API");
    hywait_detach(opencl);
    rig_close(&rig);
}

static hywait_queue *own_stream;

static CUresult finish_own_stream(void)
{
    return hywait_finish(own_stream, HYWAIT_FOREVER, NULL) == -EINVAL ? CUDA_ERROR_INVALID_HANDLE
                                                                      : CUDA_SUCCESS;
}

Test(notify, no_other_thread_can_finish_a_per_thread_stream)
{
    CHECK_EQUAL(hywait_cuda_attach(CU_STREAM_PER_THREAD, NULL, &own_stream), 0);
    CHECK_EQUAL(on_another_thread(finish_own_stream), CUDA_ERROR_INVALID_HANDLE);
    hywait_detach(own_stream);
}

struct calls {
    int count;
    int32_t status;
    CUresult query;
    atomic_bool destroyed;
};

static void note_call(CUevent event, int32_t status, void *data)
{
    struct calls *calls = data;
    calls->count++;
    calls->status = status;
    calls->query = cuEventQuery(event);
}

static void note_destruction(void *data)
{
    ((struct calls *)data)->destroyed = true;
}

static void expect_call(struct calls *calls, int32_t status, CUresult query)
{
    for (int i = 0; i < PATIENCE_MS && !calls->destroyed; i++)
        rig_sleep(MS);
    cr_assert(calls->destroyed);
    CHECK_EQUAL(calls->count, 1);
    CHECK_EQUAL(calls->status, status);
    CHECK_EQUAL(calls->query, query);
}

Test(notify, a_callback_runs_once_and_may_call_cuda)
{
    static struct calls kept, cancelled;
    hywait_ticket ticket;
    shut_latch();
    CUevent event = run_named("step", MS);
    CHECK_EQUAL(hywait_cuda_on_event(event, note_call, &kept, note_destruction, NULL), 0);
    CHECK_EQUAL(hywait_cuda_on_event(event, note_call, &cancelled, note_destruction, &ticket), 0);
    CHECK_EQUAL(hywait_callback_cancel(ticket), 0);
    expect_call(&cancelled, HYWAIT_CANCELLED, CUDA_ERROR_NOT_READY);
    cr_assert_not(kept.destroyed);
    open_latch();
    expect_call(&kept, 0, CUDA_SUCCESS);
}
