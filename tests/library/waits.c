/* What the waits promise, in simulated time. */
#include "tests/library/fixture.h"

#include "engine/opencl/cl.h"

#include <stdio.h>
#include <string.h>

SUITE(waits);

Test(waits, the_first_of_a_thousand_batched_kernels_returns_when_it_ends)
{
    attach_simulated("batch", NULL);
    int64_t start_ns = rig_now();
    cl_event first = launch(10 * MS);
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", 10 * MS);
    for (int i = 1; i < 1000; i++)
        REQUIRE_OK(
            hywait_enqueue_kernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    late_for(first);
    CHECK_BETWEEN(rig_now() - start_ns, 10 * MS, 15 * MS);
    clReleaseKernel(kernel);
    detach_and_close();
}

TEST_EACH(waits, a_zero_deadline_lets_the_caller_compute, POLICIES)
{
    attach_simulated("lazy", policies[*each]);
    cl_event event = launch(5 * MS);
    int slices = 0;
    for (;; slices++) {
        int64_t before_ns = rig_now();
        int result = hywait_wait(event, 0, NULL, NULL);
        CHECK_BETWEEN(rig_now() - before_ns, 0, 5 * US);
        if (result != -ETIMEDOUT)
            break;
        rig.sim->work(100 * US);
    }
    CHECK_BETWEEN(slices, 48, 51);
    CHECK_EQUAL(rig.sim->counters().wakeups, 0);
    CHECK_EQUAL(rig.sim->counters().blocked, 0);
    clReleaseEvent(event);
    detach_and_close();
}

/* Takes the next event out of the list, and gives it. */
static cl_event take_any(cl_event *events, size_t *count)
{
    size_t index = SIZE_MAX;
    REQUIRE_OK(hywait_wait_any(*count, events, HYWAIT_FOREVER, NULL, &index, NULL));
    REQUIRE(index < *count);
    cl_event event = events[index];
    events[index] = events[--*count];
    return event;
}

TEST_EACH(waits, wait_any_gives_events_in_the_order_that_they_end, POLICIES)
{
    const int64_t durations_ms[] = {24, 3, 96, 12, 48, 6};
    struct lane lanes[COUNT_OF(durations_ms)];
    cl_event events[COUNT_OF(durations_ms)];
    attach_simulated("", policies[*each]);
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        lanes[i] = open_lane(policies[*each], 0);
        events[i] = launch_named(lanes[i].queue, "busy", durations_ms[i] * MS, 1, NULL);
    }
    int64_t last_end_ns = 0;
    for (size_t count = COUNT_OF(events); count > 0;) {
        cl_event event = take_any(events, &count);
        CHECK_BETWEEN(rig.sim->end_ns(event), last_end_ns, rig_now());
        last_end_ns = rig.sim->end_ns(event);
        clReleaseEvent(event);
    }
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        close_lane(lanes[i]);
    detach_and_close();
}

Test(waits, wait_any_prefers_the_earliest_of_events_that_have_all_ended)
{
    attach_simulated("", NULL);
    cl_event in_order[] = {launch(MS), launch(MS), launch(MS)};
    cl_event events[] = {in_order[2], in_order[0], in_order[1]};
    rig.sim->work(10 * MS);
    for (size_t i = 0, count = 3; i < 3; i++)
        cr_assert_eq(take_any(events, &count), in_order[i], "event %zu came out of turn", i);
    release_all(3, in_order);
    detach_and_close();
}

Test(waits, one_thread_serves_three_contexts_promptly_and_cheaply)
{
    const int64_t durations_ns[] = {80 * MS, 5 * MS, 40 * MS};
    struct rig rigs[] = {rig_open_simulated("", 1), rig_open(""), rig_open("")};
    hywait_queue *queues[3];
    for (size_t i = 0; i < 3; i++)
        REQUIRE_OK(hywait_attach(rigs[i].queue, NULL, &queues[i]));
    for (int round = 0; round < 5; round++) {
        int64_t start_ns = rig_now(), cpu_before_ns = rig_cpu_ns();
        cl_event launched[3], events[3];
        for (size_t i = 0; i < 3; i++)
            events[i] = launched[i] = rig_run(&rigs[i], rigs[i].queue, durations_ns[i]);
        for (size_t count = 3; count > 0;) {
            cl_event event = take_any(events, &count);
            cr_assert_eq(event, launched[(3 - count) % 3]);
            CHECK_BETWEEN(rig_now() - rigs[0].sim->end_ns(event), 0, MS / 2);
        }
        CHECK_BETWEEN(rig_cpu_ns() - cpu_before_ns, 0, (rig_now() - start_ns) / 20);
        release_all(3, launched);
    }
    for (size_t i = 0; i < 3; i++) {
        hywait_detach(queues[i]);
        rig_close(&rigs[i]);
    }
}

TEST_EACH(waits, wait_all_spans_contexts_and_queues_that_are_not_attached, POLICIES)
{
    attach_simulated("lazy", policies[*each]);
    struct rig other = rig_open("lazy");
    cl_event events[] = {launch(MS), rig_run(&other, other.queue, 3 * MS), launch(MS)};
    cl_int statuses[] = {1, 1, 1};
    int64_t start_ns = rig_now();
    CHECK_EQUAL(hywait_wait_all(3, events, HYWAIT_FOREVER, NULL, statuses), 0);
    CHECK_BETWEEN(rig_now() - start_ns, 3 * MS, 4500 * US);
    cr_assert_arr_eq(statuses, (cl_int[3]){CL_COMPLETE}, sizeof statuses);
    release_all(3, events);
    rig_close(&other);
    detach_and_close();
}

TEST_EACH(waits, a_failure_does_not_end_wait_all_early, POLICIES)
{
    attach_simulated("", policies[*each]);
    cl_event events[] = {rig_run_failing(&rig, rig.queue, MS, -30), launch(10 * MS)};
    cl_int statuses[2];
    CHECK_EQUAL(hywait_wait_all(2, events, hywait_after(5 * MS), NULL, statuses), -ETIMEDOUT);
    cr_assert(statuses[0] == -30 && statuses[1] > 0);
    CHECK_EQUAL(hywait_wait_all(2, events, HYWAIT_FOREVER, NULL, statuses), 0);
    cr_assert(statuses[0] == -30 && statuses[1] == CL_COMPLETE);
    release_all(2, events);
    detach_and_close();
}

/* Even indices wait once; odd ones poll. */
TEST_EACH(waits, every_queue_of_a_wait_is_flushed, 2 * (size_t)POLICIES)
{
    attach_simulated("lazy", policies[*each / 2]);
    struct lane other = open_lane(policies[*each / 2], 0);
    cl_event events[2] = {NULL, rig_run(&rig, rig.queue, MS)};
    REQUIRE_OK(clEnqueueMarkerWithWaitList(other.handle, 1, &events[1], &events[0]));
    int64_t start_ns = rig_now();
    int result = -ETIMEDOUT;
    for (int polls = 0; result == -ETIMEDOUT && polls < 100000; polls++)
        result = hywait_wait_all(2, events, *each % 2 ? 0 : HYWAIT_FOREVER, NULL, NULL);
    CHECK_EQUAL(result, 0);
    CHECK_BETWEEN(rig_now() - start_ns, MS, 2 * MS);
    release_all(2, events);
    close_lane(other);
    detach_and_close();
}

static void fail_gate(void *gate)
{
    REQUIRE_OK(clSetUserEventStatus(gate, -5));
}

/* Even indices wait on the user event; odd ones on a kernel behind it. */
TEST_EACH(waits, a_failed_user_event_ends_the_wait_and_teaches_nothing, 2 * (size_t)POLICIES)
{
    attach_simulated("", policies[*each / 2]);
    play(steady, MS, 20);
    cl_event gate = rig_user_event(&rig);
    cl_event events[] = {gate, launch_named(queue, "busy", MS, 1, gate)};
    cl_int status = CL_QUEUED;
    int64_t failed_ns = rig_now() + 10 * MS;
    rig.sim->at(failed_ns, fail_gate, gate);
    CHECK_EQUAL(hywait_wait(events[*each % 2], HYWAIT_FOREVER, NULL, &status), 0);
    CHECK_EQUAL(status, *each % 2 ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : -5);
    /* Nothing predicts a user event, and power lets its sleeps grow by half each time. */
    CHECK_BETWEEN(rig_now() - failed_ns, 0,
                  strcmp(policies[*each / 2], "power") ? 1500 * US : 5 * MS);
    release_all(2, events);
    int64_t estimate_ns = stats_of(queue).estimate_ns;
    play(steady, MS, 1);
    CHECK_BETWEEN(stats_of(queue).estimate_ns, 0, hywait__min(estimate_ns, 2 * MS) * 11 / 10);
    detach_and_close();
}

TEST_EACH(waits, a_stuck_queue_times_out_on_time_and_again, POLICIES)
{
    attach_simulated("", policies[*each]);
    struct lane lanes[3];
    cl_event gate = rig_user_event(&rig);
    cl_event events[4] = {launch_named(queue, "busy", MS, 1, gate)};
    for (size_t i = 0; i < 3; i++) {
        lanes[i] = open_lane(policies[*each], 0);
        events[i + 1] = launch_named(lanes[i].queue, "busy", 20 * MS, 1, NULL);
    }
    for (int repeat = 0; repeat < 2; repeat++) {
        cl_int statuses[4];
        int64_t start_ns = rig_now();
        CHECK_EQUAL(hywait_wait_all(4, events, start_ns + 200 * MS, NULL, statuses), -ETIMEDOUT);
        CHECK_BETWEEN(rig_now() - start_ns, 200 * MS, 205 * MS);
        cr_assert(statuses[0] > 0 && !statuses[1] && !statuses[2] && !statuses[3]);
    }
    open_gate(gate);
    CHECK_EQUAL(hywait_wait_all(4, events, HYWAIT_FOREVER, NULL, NULL), 0);
    release_all(4, events);
    for (size_t i = 0; i < 3; i++)
        close_lane(lanes[i]);
    detach_and_close();
}

static void count_warning(const char *message, void *warnings)
{
    *(int *)warnings += strstr(message, "queue 0") && strstr(message, "busy_c");
}

TEST_EACH(waits, the_watchdog_names_stuck_work_once_and_changes_nothing, POLICIES)
{
    char policy[64];
    int warnings = 0;
    snprintf(policy, sizeof policy, "%s,watchdog=50ms", policies[*each]);
    hywait_set_notice_handler(count_warning, &warnings);
    attach_simulated("", policy);
    late_for(launch_named(queue, "busy_c", 40 * MS, 1, NULL));
    CHECK_EQUAL(warnings, 0);
    late_for(launch_named(queue, "busy_c", 300 * MS, 1, NULL));
    CHECK_EQUAL(warnings, 1);
    detach_and_close();
}

TEST_EACH(waits, an_out_of_order_queue_is_not_held_up_by_unrelated_work, POLICIES)
{
    attach_simulated("", policies[*each]);
    struct lane loose = open_lane(policies[*each], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event gate = rig_user_event(&rig);
    cl_event stuck = launch_named(loose.queue, "busy_b", 5 * MS, 1, gate);
    for (int i = 0; i < 5; i++)
        CHECK_BETWEEN(late_for(launch_named(loose.queue, "busy", MS, 1, NULL)), 0, MS);
    CHECK_EQUAL(hywait_finish(loose.queue, hywait_after(3 * MS), NULL), -ETIMEDOUT);
    open_gate(gate);
    CHECK_EQUAL(hywait_finish(loose.queue, HYWAIT_FOREVER, NULL), 0);
    CHECK_EQUAL(rig_status(stuck), CL_COMPLETE);
    clReleaseEvent(stuck);
    close_lane(loose);
    detach_and_close();
}

TEST_EACH(waits, late_callbacks_are_not_relied_on, POLICIES)
{
    attach_simulated("", policies[*each]);
    for (int64_t duration_ns = 100 * US; duration_ns <= 5 * MS; duration_ns *= 50) {
        int prompt = 0;
        for (int i = 0; i < 1000; i++)
            prompt += late_for(launch(duration_ns)) < 200 * US;
        cr_assert(prompt > 500, "%s: only %d of 1000 waits of %lld ns came within 200 us",
                  policies[*each], prompt, (long long)duration_ns);
    }
    CHECK_EQUAL(rig.sim->counters().callbacks, 0);
    detach_and_close();
}

Test(waits, an_event_may_outlive_its_queue)
{
    attach_simulated("lazy", NULL);
    struct lane lane = open_lane(NULL, 0);
    cl_event event = launch_named(lane.queue, "busy", MS, 1, NULL);
    hywait_detach(lane.queue);
    clReleaseCommandQueue(lane.handle);
    CHECK_BETWEEN(late_for(event), 0, MS);
    detach_and_close();
}

Test(waits, a_short_wait_adds_nothing_to_the_drivers)
{
    attach_simulated("", NULL);
    play(steady, 10 * US, 100);
    struct score score = play(steady, 10 * US, 1000);
    CHECK_BETWEEN(score.late_ns, -0.5 * US, 0.5 * US);
    CHECK_EQUAL(score.wakeups, 0);
    detach_and_close();
}

Test(waits, wait_all_takes_a_hundred_thousand_events)
{
    const size_t count = 100000;
    attach_simulated("", NULL);
    cl_event *events = calloc(count, sizeof *events);
    REQUIRE(events);
    for (size_t i = 0; i < count; i++)
        events[i] = launch(20 * US);
    CHECK_EQUAL(hywait_wait_all(count, events, hywait_after(60 * SECOND), NULL, NULL), 0);
    CHECK_EQUAL(rig_status(events[count - 1]), CL_COMPLETE);
    CHECK_BETWEEN(rig.sim->counters().queries, 0, 20 * count);
    release_all(count, events);
    free(events);
    detach_and_close();
}

static struct lane released;

/* What a callback may do when the driver runs it from inside one of the engine's calls. */
static cl_int release_then_flush(cl_command_queue handle)
{
    hywait__cl.clFlush = clFlush;
    hywait_detach(released.queue);
    REQUIRE_OK(clReleaseCommandQueue(released.handle));
    return clFlush(handle);
}

Test(waits, a_queue_may_be_released_from_inside_a_wait)
{
    attach_simulated("events-drop-queue", NULL);
    released = open_lane("futex", 0);
    cl_event event = launch_named(released.queue, "busy", MS, 1, NULL);
    hywait__cl.clFlush = release_then_flush;
    CHECK_BETWEEN(late_for(event), 0, MS);
    cr_assert(hywait__cl.clFlush == clFlush);
    detach_and_close();
}

Test(waits, a_finish_that_only_polls_tells_an_idle_queue_from_a_busy_one)
{
    attach_simulated("", "balanced");
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), 0);
    clReleaseEvent(launch(5 * MS));
    rig_sleep(6 * MS);
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), 0);
    for (int i = 0; i < 8; i++)
        late_for(launch(5 * MS));

    clReleaseEvent(launch(5 * MS));
    REQUIRE_OK(clFinish(rig.queue));
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), 0);

    clReleaseEvent(launch(5 * MS));
    int64_t began_ns = rig_now();
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), -ETIMEDOUT);
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), -ETIMEDOUT);
    cr_assert_lt(rig_now() - began_ns, 50 * US);
    rig_sleep(6 * MS);
    CHECK_EQUAL(hywait_finish(queue, 0, NULL), 0);
    detach_and_close();
}
