/* Each quirk shows when it is chosen, and only then. */
#include "tests/support/check.h"

#include <criterion/redirect.h>
#include <signal.h>
#include <string.h>

static struct rig rig;

static void open_with(const char *quirks)
{
    rig = rig_open(quirks);
    rig_simulate(&rig, 1);
}

static void close_rig(void)
{
    rig_close(&rig);
}

TestSuite(quirks, .timeout = 120);

/* What an experiment yields under some quirks. */
static int64_t under(const char *quirks, int64_t (*experiment)(void))
{
    open_with(quirks);
    int64_t result = experiment();
    close_rig();
    return result;
}

static int64_t cpu_of_a_wait(void)
{
    int64_t before_ns = rig_cpu_ns();
    clReleaseEvent(rig_run(&rig, rig.queue, 10 * MS));
    clFinish(rig.queue);
    return rig_cpu_ns() - before_ns;
}

Test(quirks, waits_spin_or_sleep)
{
    CHECK_BETWEEN(under("", cpu_of_a_wait), 10 * MS, 10 * MS + 20 * US);
    CHECK_BETWEEN(under("sleep-wait", cpu_of_a_wait), 10 * US, 100 * US);
}

static void note_time(cl_event event, cl_int status, void *time_ns)
{
    (void)event;
    (void)status;
    *(int64_t *)time_ns = rig_now();
}

/* -1 if the callback never comes. */
static int64_t callback_delay(cl_event event)
{
    int64_t called_ns = 0;
    REQUIRE_OK(clSetEventCallback(event, CL_COMPLETE, note_time, &called_ns));
    rig_sleep(50 * MS);
    int64_t delay_ns = called_ns ? called_ns - rig.sim->end_ns(event) : -1;
    clReleaseEvent(event);
    return delay_ns;
}

static int64_t delay_after_1ms(void)
{
    return callback_delay(rig_run(&rig, rig.queue, MS));
}

static int64_t delay_after_nothing(void)
{
    return callback_delay(rig_run(&rig, rig.queue, 0));
}

static int64_t cpu_of_a_callback(void)
{
    int64_t before_ns = rig_cpu_ns();
    delay_after_1ms();
    return rig_cpu_ns() - before_ns;
}

Test(quirks, late_callbacks_come_on_a_tick_and_burn_a_core)
{
    CHECK_BETWEEN(under("", delay_after_1ms), 18900 * US, 19 * MS);
    CHECK_BETWEEN(under("", cpu_of_a_callback), 19 * MS, 21 * MS);
    CHECK_BETWEEN(under("", delay_after_nothing), 0, US);
    CHECK_BETWEEN(under("prompt-callbacks", delay_after_1ms), 0, US);
    CHECK_BETWEEN(under("prompt-callbacks", cpu_of_a_callback), 0, 100 * US);
}

static int64_t delay_after_failure(void)
{
    return callback_delay(rig_run_failing(&rig, rig.queue, MS, -5));
}

Test(quirks, muted_failures_call_nobody_back)
{
    CHECK_BETWEEN(under("prompt-callbacks", delay_after_failure), 0, US);
    CHECK_EQUAL(under("prompt-callbacks,mute-failures", delay_after_failure), -1);
}

static int64_t status_after(cl_event event, int64_t sleep_ns)
{
    rig_sleep(sleep_ns);
    cl_int status = rig_status(event);
    REQUIRE_OK(clWaitForEvents(1, &event));
    REQUIRE(rig_status(event) == CL_COMPLETE);
    clReleaseEvent(event);
    return status;
}

static int64_t status_without_flush(void)
{
    return status_after(rig_run(&rig, rig.queue, MS), 5 * MS);
}

static int64_t status_with_flush(void)
{
    cl_event event = rig_run(&rig, rig.queue, MS);
    clFlush(rig.queue);
    return status_after(event, 5 * MS);
}

Test(quirks, lazy_work_starts_at_a_flush)
{
    CHECK_EQUAL(under("", status_without_flush), CL_COMPLETE);
    CHECK_EQUAL(under("lazy", status_without_flush), CL_QUEUED);
    CHECK_EQUAL(under("lazy", status_with_flush), CL_COMPLETE);
}

Test(quirks, status_moves_only_in_a_wait)
{
    CHECK_EQUAL(under("status-in-wait", status_with_flush), CL_SUBMITTED);
}

static int64_t time_for_first_of_ten(bool flush_after_first)
{
    int64_t start_ns = rig_now();
    cl_event first = rig_run(&rig, rig.queue, MS);
    if (flush_after_first)
        clFlush(rig.queue);
    for (int i = 1; i < 10; i++)
        clReleaseEvent(rig_run(&rig, rig.queue, MS));
    clWaitForEvents(1, &first);
    clReleaseEvent(first);
    return (rig_now() - start_ns) / MS;
}

static int64_t ms_for_first(void)
{
    return time_for_first_of_ten(false);
}

static int64_t ms_for_flushed_first(void)
{
    return time_for_first_of_ten(true);
}

Test(quirks, a_batch_completes_together)
{
    CHECK_EQUAL(under("", ms_for_first), 1);
    CHECK_EQUAL(under("batch", ms_for_first), 10);
    CHECK_EQUAL(under("batch", ms_for_flushed_first), 1);
}

Test(quirks, a_batch_does_not_wait_for_a_later_user_event)
{
    open_with("batch");
    cl_event gate = rig_user_event(&rig);
    cl_event first = rig_run(&rig, rig.queue, MS);
    clReleaseEvent(rig_run_after(&rig, rig.queue, MS, gate));
    CHECK_EQUAL(clWaitForEvents(1, &first), CL_SUCCESS);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    clReleaseEvent(first);
    close_rig();
}

static int64_t first_status(void)
{
    return status_after(rig_run(&rig, rig.queue, 10 * MS), MS);
}

Test(quirks, a_query_blocks)
{
    CHECK_EQUAL(under("", first_status), CL_RUNNING);
    CHECK_EQUAL(under("blocking-query", first_status), CL_COMPLETE);
}

static cl_event run_and_read(cl_uint *result)
{
    cl_event read = NULL;
    clReleaseEvent(rig_run(&rig, rig.queue, 5 * MS));
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof *result, result, 0, NULL,
                                   &read));
    return read;
}

static int64_t data_after_polling(void)
{
    cl_uint result = 0;
    cl_event read = run_and_read(&result);
    while (rig_status(read) != CL_COMPLETE)
        continue;
    cl_uint polled = result;
    status_after(read, 0);
    REQUIRE(result == 5 * MS);
    return polled;
}

Test(quirks, data_is_published_only_in_a_wait)
{
    CHECK_EQUAL(under("", data_after_polling), 5 * MS);
    CHECK_EQUAL(under("publish-in-wait", data_after_polling), 0);
}

static int64_t ms_to_enqueue_a_read(void)
{
    cl_uint result = 0;
    int64_t start_ns = rig_cpu_ns();
    cl_event read = run_and_read(&result);
    int64_t taken_ns = rig_cpu_ns() - start_ns;
    status_after(read, 0);
    return taken_ns / MS;
}

static int64_t ms_to_enqueue_behind_a_gate(void)
{
    static cl_uint result;
    cl_event gate = rig_user_event(&rig);
    clEnqueueBarrierWithWaitList(rig.queue, 1, &gate, NULL);
    int64_t start_ns = rig_now();
    clReleaseEvent(run_and_read(&result));
    int64_t taken_ns = rig_now() - start_ns;
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    return taken_ns / MS;
}

Test(quirks, a_transfer_spins_in_its_enqueue)
{
    CHECK_EQUAL(under("", ms_to_enqueue_a_read), 0);
    CHECK_EQUAL(under("spin-enqueue", ms_to_enqueue_a_read), 5);
    CHECK_EQUAL(under("spin-enqueue", ms_to_enqueue_behind_a_gate), 0);
}

static int64_t ms_to_release(cl_mem buffer)
{
    cl_command_queue other = rig_queue(&rig, 0);
    clReleaseEvent(rig_run(&rig, other, 5 * MS));
    int64_t started_ns = rig_now();
    clReleaseMemObject(buffer);
    int64_t took_ns = rig_now() - started_ns;
    clFinish(other);
    clReleaseCommandQueue(other);
    return (took_ns + MS / 2) / MS;
}

static int64_t ms_to_release_a_new_buffer(void)
{
    return ms_to_release(rig_buffer(&rig, 1, NULL));
}

static int64_t ms_to_release_a_used_buffer(void)
{
    cl_mem buffer = rig_buffer(&rig, 1, NULL);
    clEnqueueWriteBuffer(rig.queue, buffer, CL_TRUE, 0, 1, "", 0, NULL, NULL);
    return ms_to_release(buffer);
}

Test(quirks, a_release_spins_through_the_work_of_other_queues)
{
    CHECK_EQUAL(under("", ms_to_release_a_used_buffer), 0);
    CHECK_EQUAL(under("spin-release", ms_to_release_a_used_buffer), 5);
    CHECK_EQUAL(under("spin-release", ms_to_release_a_new_buffer), 0);
}

static int64_t failures_in_twelve(void)
{
    int64_t failures = 0;
    for (int i = 0; i < 12; i++) {
        cl_event event = rig_run(&rig, rig.queue, US);
        failures += clWaitForEvents(1, &event) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST &&
                    rig_status(event) == CL_OUT_OF_RESOURCES;
        clReleaseEvent(event);
    }
    return failures;
}

Test(quirks, kernels_fail_in_turn)
{
    CHECK_EQUAL(under("", failures_in_twelve), 0);
    CHECK_EQUAL(under("fail-every=4", failures_in_twelve), 3);
}

static int64_t ms_for_two_queues(void)
{
    cl_command_queue other = rig_queue(&rig, 0);
    int64_t start_ns = rig_now();
    cl_event events[] = {rig_run(&rig, rig.queue, 3 * MS), rig_run(&rig, other, 3 * MS)};
    clWaitForEvents(2, events);
    clReleaseEvent(events[0]);
    clReleaseEvent(events[1]);
    clReleaseCommandQueue(other);
    return (rig_now() - start_ns) / MS;
}

Test(quirks, queues_share_the_device)
{
    CHECK_EQUAL(under("", ms_for_two_queues), 3);
    CHECK_EQUAL(under("shared-device", ms_for_two_queues), 6);
}

static int64_t short_sleep(void)
{
    int64_t start_ns = rig_now();
    rig_sleep(100 * US);
    return rig_now() - start_ns;
}

Test(quirks, coarse_timers_fire_on_the_millisecond)
{
    CHECK_BETWEEN(under("", short_sleep), 100 * US, 110 * US);
    CHECK_BETWEEN(under("coarse-timers", short_sleep), MS, MS + 40 * US);
}

static int64_t ms_to_run_waiting_after(int64_t sleep_ns)
{
    int64_t start_ns = rig_now();
    cl_event event = rig_run(&rig, rig.queue, 10 * MS);
    rig_sleep(sleep_ns);
    clFinish(rig.queue);
    int64_t taken_ns = rig.sim->end_ns(event) - start_ns;
    clReleaseEvent(event);
    return taken_ns / MS;
}

Test(quirks, a_cpu_device_runs_at_half_speed_without_a_waiter)
{
    open_with("cpu-device");
    cl_device_type type = 0;
    clGetDeviceInfo(rig.device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    CHECK_EQUAL(type, CL_DEVICE_TYPE_CPU);
    CHECK_EQUAL(clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_GPU, 0, NULL, &(cl_uint){0}),
                CL_DEVICE_NOT_FOUND);
    CHECK_EQUAL(ms_to_run_waiting_after(0), 10);
    CHECK_EQUAL(ms_to_run_waiting_after(10 * MS), 15);
    CHECK_EQUAL(ms_to_run_waiting_after(30 * MS), 20);
    close_rig();
}

static void return_slowly(cl_event event, cl_int status, void *returned)
{
    (void)event;
    (void)status;
    rig_sleep(5 * MS);
    ++*(atomic_int *)returned;
}

/* In real time, where callbacks have a thread of their own. */
Test(quirks, ordered_callbacks_return_before_a_wait_does)
{
    static atomic_int returned;
    rig = rig_open("ordered-callbacks");
    for (int i = 1; i <= 4; i++) {
        cl_event gate = rig_user_event(&rig);
        cl_event events[] = {rig_run_after(&rig, rig.queue, MS, gate), rig_run(&rig, rig.queue, 0)};
        clSetEventCallback(events[0], CL_COMPLETE, return_slowly, &returned);
        clSetUserEventStatus(gate, CL_COMPLETE);
        REQUIRE_OK(i % 2 ? clFinish(rig.queue) : clWaitForEvents(1, &events[1]));
        CHECK_EQUAL(returned, i);
        clReleaseEvent(gate);
        clReleaseEvent(events[0]);
        clReleaseEvent(events[1]);
    }
    close_rig();
}

static void open_gate(void *gate)
{
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
}

static void hold_queue_for(int64_t duration_ns)
{
    cl_event gate = rig_user_event(&rig);
    clEnqueueBarrierWithWaitList(rig.queue, 1, &gate, NULL);
    rig.sim->at(rig_now() + duration_ns, open_gate, gate);
}

static int64_t ms_to_flush_behind_a_gate(void)
{
    int64_t start_ns = rig_now();
    hold_queue_for(7 * MS);
    clReleaseEvent(rig_run(&rig, rig.queue, 2 * MS));
    clFlush(rig.queue);
    return (rig_now() - start_ns) / MS;
}

Test(quirks, a_flush_blocks)
{
    CHECK_EQUAL(under("", ms_to_flush_behind_a_gate), 0);
    CHECK_EQUAL(under("blocking-flush", ms_to_flush_behind_a_gate), 9);
}

static int64_t finish_after_failure(void)
{
    cl_event failed = rig_run_failing(&rig, rig.queue, MS, -5);
    clWaitForEvents(1, &failed);
    clReleaseEvent(failed);
    return clFinish(rig.queue);
}

static int64_t finish_after_failure_and_marker(void)
{
    cl_event marker = NULL;
    finish_after_failure();
    clEnqueueMarkerWithWaitList(rig.queue, 0, NULL, &marker);
    rig_sleep(MS);
    cl_int status = rig_status(marker);
    clReleaseEvent(marker);
    CHECK_EQUAL(clFinish(rig.queue), status);
    return status;
}

Test(quirks, a_failure_sticks_to_later_markers)
{
    CHECK_EQUAL(under("", finish_after_failure_and_marker), CL_SUCCESS);
    CHECK_EQUAL(under("sticky-failure", finish_after_failure), CL_SUCCESS);
    CHECK_EQUAL(under("sticky-failure", finish_after_failure_and_marker),
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

static int64_t status_behind_a_kernel(void)
{
    clReleaseEvent(rig_run(&rig, rig.queue, 10 * MS));
    return first_status();
}

Test(quirks, a_query_blocks_only_while_its_command_runs)
{
    CHECK_EQUAL(under("running-query", first_status), CL_COMPLETE);
    CHECK_EQUAL(under("running-query", status_behind_a_kernel), CL_SUBMITTED);
}

static cl_event event_of_a_released_queue(const char *quirks, cl_command_queue *queue)
{
    static int64_t called_ns;
    open_with(quirks);
    *queue = rig_queue(&rig, 0);
    cl_event event = rig_run(&rig, *queue, MS);
    clSetEventCallback(event, CL_COMPLETE, note_time, &called_ns);
    clReleaseCommandQueue(*queue);
    CHECK_EQUAL(called_ns != 0, *quirks != '\0');
    return event;
}

Test(quirks, an_event_keeps_its_queue)
{
    cl_command_queue queue = NULL;
    cl_event event = event_of_a_released_queue("", &queue);
    CHECK_EQUAL(clWaitForEvents(1, &event), CL_SUCCESS);
    clReleaseEvent(event);
    close_rig();
}

Test(quirks, a_dropped_queue_leaves_its_events_a_status)
{
    cl_command_queue queue = NULL, named = NULL;
    cl_event event = event_of_a_released_queue("events-drop-queue", &queue);
    CHECK_EQUAL(rig_status(event), CL_COMPLETE);
    clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof named, &named, NULL);
    cr_assert_eq(named, queue);
    clReleaseEvent(event);
    close_rig();
}

#define ABORTS_ON_A_DROPPED_QUEUE(name, calls)                                   \
    Test(quirks, a_dropped_queue_aborts_##name, .signal = SIGABRT)               \
    {                                                                            \
        cl_command_queue queue = NULL;                                           \
        cl_event event = event_of_a_released_queue("events-drop-queue", &queue); \
        cr_redirect_stderr();                                                    \
        calls;                                                                   \
    }
ABORTS_ON_A_DROPPED_QUEUE(a_flush, (clReleaseEvent(event), clFlush(queue)))
ABORTS_ON_A_DROPPED_QUEUE(a_wait, clWaitForEvents(1, &event))
ABORTS_ON_A_DROPPED_QUEUE(a_callback,
                          clSetEventCallback(event, CL_COMPLETE, note_time, &(int64_t){0}))
ABORTS_ON_A_DROPPED_QUEUE(a_context_query, clGetEventInfo(event, CL_EVENT_CONTEXT, 0, NULL, NULL))

static int64_t us_for_ten_flushed_twice(void)
{
    int64_t start_ns = rig_now();
    for (int i = 0; i < 10; i++) {
        clReleaseEvent(rig_run(&rig, rig.queue, 100 * US));
        clFlush(rig.queue);
        clFlush(rig.queue);
    }
    clFinish(rig.queue);
    return (rig_now() - start_ns) / US;
}

Test(quirks, a_flush_drains_the_device)
{
    CHECK_BETWEEN(under("", us_for_ten_flushed_twice), 1000, 1020);
    CHECK_BETWEEN(under("flush-drains", us_for_ten_flushed_twice), 1450, 1470);
}

static int64_t cpu_ms_to_enqueue_ten(void)
{
    int64_t start_ns = rig_cpu_ns();
    for (int i = 0; i < 10; i++)
        clReleaseEvent(rig_run(&rig, rig.queue, MS));
    return (rig_cpu_ns() - start_ns) / MS;
}

static int64_t cpu_ms_to_enqueue_ten_behind_a_gate(void)
{
    hold_queue_for(SECOND);
    return cpu_ms_to_enqueue_ten();
}

Test(quirks, an_enqueue_spins_on_a_full_queue)
{
    CHECK_EQUAL(under("", cpu_ms_to_enqueue_ten), 0);
    CHECK_EQUAL(under("queue-depth=4", cpu_ms_to_enqueue_ten), 6);
    CHECK_EQUAL(under("queue-depth=4,lazy", cpu_ms_to_enqueue_ten), 6);
    CHECK_EQUAL(under("queue-depth=4", cpu_ms_to_enqueue_ten_behind_a_gate), 0);
}

static int64_t device_count(void)
{
    cl_uint count = 0;
    clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_GPU, 0, NULL, &count);
    return count;
}

Test(quirks, the_list_is_read_as_people_type_it)
{
    CHECK_EQUAL(under("", device_count), 1);
    CHECK_EQUAL(under(" Lazy, DEVICES = 3 ,\r\n", device_count), 3);
}

Test(quirks, a_bad_word_is_quoted_and_changes_nothing)
{
    open_with("devices=2");
    cr_assert(strstr(rig.sim->configure("devices=3,lazzy"), "\"lazzy\""));
    cr_assert(strstr(rig.sim->configure("lazy=1"), "\"lazy=1\""));
    cr_assert(strstr(rig.sim->configure("devices=17"), "from 1 to 16"));
    cr_assert(strstr(rig.sim->configure("fail-every"), "needs a number"));
    CHECK_EQUAL(device_count(), 2);
    close_rig();
}

Test(quirks, the_environment_chooses_them)
{
    setenv("OCL_ICD_VENDORS", SIMGPU_PATH, 1);
    setenv(SIMGPU_VARIABLE, "devices=5", 1);
    CHECK_EQUAL(clGetPlatformIDs(1, &rig.platform, NULL), CL_SUCCESS);
    CHECK_EQUAL(device_count(), 5);
}

Test(quirks, a_bad_environment_hides_the_platform, .init = cr_redirect_stderr)
{
    setenv("OCL_ICD_VENDORS", SIMGPU_PATH, 1);
    setenv(SIMGPU_VARIABLE, "devices=0", 1);
    CHECK_EQUAL(clGetPlatformIDs(1, &rig.platform, NULL), CL_PLATFORM_NOT_FOUND_KHR);
    fflush(stderr);
    cr_assert_stderr_eq_str("HYWAIT_SIMGPU: devices needs a number from 1 to 16, not \"0\"\n");
}
