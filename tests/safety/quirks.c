/* Drivers that are not like NVIDIA's, where the test needs real threads. */
#include "tests/safety/real_time.h"
#include "tests/safety/threads.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define HANG_S 20

REAL_TIME_SUITE(quirks);

static void read_result(void)
{
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, sizeof(cl_uint), &(cl_uint){0},
                                   0, NULL, NULL));
}

TEST_EACH(quirks, a_sleeping_driver_or_a_cpu_gets_no_added_call_or_thread, 2)
{
    open_with_drop_in(*each ? "cpu-device" : "sleep-wait", "balanced");
    int threads_before = threads_started();
    for (int i = 0; i < 30; i++) {
        int64_t duration_ns = i < 3 ? 250 * MS : 3 * MS;
        cl_event event = rig_run(&rig, rig.queue, duration_ns);
        if (i % 3 == 0)
            REQUIRE_OK(clWaitForEvents(1, &event));
        else if (i % 3 == 1)
            REQUIRE_OK(clFinish(rig.queue));
        else
            read_result();
        REQUIRE_OK(clReleaseEvent(event));
    }
    struct simgpu_counters calls = rig.sim->counters();
    CHECK_EQUAL(calls.markers, 0);
    CHECK_EQUAL(calls.flushes, 0);
    CHECK_EQUAL(calls.queries, 0);
    CHECK_EQUAL(calls.callbacks, 0);
    CHECK_EQUAL(calls.waits, 30);
    CHECK_EQUAL(threads_started(), threads_before);
}

TEST_EACH(quirks, callbacks_that_come_before_a_wait_returns_still_do, 2)
{
    static atomic_int calls;
    open_with_drop_in(*each ? "ordered-callbacks,cpu-device" : "ordered-callbacks,sleep-wait",
                      "balanced");
    for (int i = 1; i <= 200; i++) {
        cl_event event = rig_run(&rig, rig.queue, 200 * US);
        count_end(event, &calls);
        REQUIRE_OK(clReleaseEvent(event));
        read_result();
        REQUIRE_OK(clFinish(rig.queue));
        CHECK_EQUAL(calls, i);
    }
}

/* On first meeting the driver, and once its waits and callbacks have been seen to be wasteful. */
TEST_EACH(quirks, a_callback_behind_a_user_event_does_not_block_in_a_flush, 2)
{
    static atomic_int calls;
    alarm(HANG_S);
    open_with_drop_in("blocking-flush", "balanced");
    int earlier = *each ? 30 : 0;
    for (int i = 1; i <= earlier; i++) {
        cl_event event = rig_run(&rig, rig.queue, 2 * MS);
        count_end(event, &calls);
        REQUIRE_OK(clFinish(rig.queue) | clReleaseEvent(event));
        await_ends(&calls, i);
    }
    cl_event gate = rig_user_event(&rig), event = rig_run_after(&rig, rig.queue, MS, gate);
    count_end(event, &calls);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_OK(clFinish(rig.queue));
    await_ends(&calls, earlier + 1);
    REQUIRE_OK(clReleaseEvent(gate) | clReleaseEvent(event));
}

static void check_threads_for_a_chain(void)
{
    enum {
        KERNELS = 8000
    };
    static atomic_int calls;
    int threads_before = threads_started();
    cl_event last = NULL;
    for (int i = 0; i < KERNELS; i++) {
        cl_event event = rig_run_after(&rig, rig.queue, 10 * US, last);
        count_end(event, &calls);
        if (last)
            REQUIRE_OK(clReleaseEvent(last));
        last = event;
    }
    REQUIRE_OK(clFlush(rig.queue) | clReleaseEvent(last));
    await_ends(&calls, KERNELS);
    CHECK_BETWEEN(threads_started() - threads_before, 0, 10);
}

Test(quirks, many_callbacks_share_a_few_threads)
{
    open_with_drop_in("", "balanced");
    check_threads_for_a_chain();
}

TEST_EACH(quirks, many_notices_share_a_few_threads, NOTIFIERS)
{
    open_with_notifier("", "balanced", (enum notifier) * each);
    check_threads_for_a_chain();
}

/* A query about work that has not started is answered at once. */
static cl_event run_after_a_quick_answer(void)
{
    cl_event gate = rig_user_event(&rig), event = rig_run_after(&rig, rig.queue, 4 * SECOND, gate);
    CHECK_EQUAL(hywait_wait(event, hywait_after(50 * MS), NULL, NULL), -ETIMEDOUT);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate));
    return event;
}

Test(quirks, a_query_that_begins_to_block_does_not_outlast_a_deadline)
{
    rig = rig_open("running-query,sleep-wait");
    cl_event event = run_after_a_quick_answer();
    for (int i = 0; i < 5; i++)
        CHECK_EQUAL(hywait_wait(event, hywait_after(5 * MS), NULL, NULL), -ETIMEDOUT);
    CHECK_EQUAL(rig.sim->end_ns(event), -1);
    REQUIRE_OK(clReleaseEvent(event));
}

TEST_EACH(quirks, a_query_that_begins_to_block_does_not_hold_up_another_queue, NOTIFIERS)
{
    static atomic_int slow_calls, quick_calls;
    open_with_notifier("running-query,sleep-wait,prompt-callbacks", "balanced",
                       (enum notifier) * each);
    cl_event gate = rig_user_event(&rig), slow = rig_run_after(&rig, rig.queue, 4 * SECOND, gate);
    count_end(slow, &slow_calls);
    cl_command_queue idle = rig_queue(&rig, 0);
    for (int i = 1; i <= 4; i++) {
        cl_event quick = rig_run(&rig, idle, MS);
        count_end(quick, &quick_calls);
        REQUIRE_OK(clFlush(idle) | clReleaseEvent(quick));
        await_ends(&quick_calls, i);
        if (i == 1)
            REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
        rig_sleep(50 * MS);
    }
    CHECK_EQUAL(rig.sim->end_ns(slow), -1);
    await_ends(&slow_calls, 1);
    REQUIRE_OK(clReleaseEvent(gate) | clReleaseEvent(slow) | clReleaseCommandQueue(idle));
}

/* The driver aborts at any use of the queue, or of its events' context, after the last release. */
TEST_EACH(quirks, a_released_queue_lives_while_its_events_are_watched, NOTIFIERS)
{
    static atomic_int calls;
    open_with_notifier("events-drop-queue", "balanced", (enum notifier) * each);
    for (int round = 1; round <= 10; round++) {
        cl_command_queue brief = rig_queue(&rig, 0);
        for (int i = 0; i < 3; i++) {
            cl_event event = rig_run(&rig, brief, 5 * MS);
            count_end(event, &calls);
            REQUIRE_OK(clReleaseEvent(event));
        }
        REQUIRE_OK(clReleaseCommandQueue(brief));
        await_ends(&calls, 3 * round);
    }
}

static void wait_with_a_deadline(cl_command_queue on, int64_t duration_ns)
{
    cl_event event = rig_run(&rig, on, duration_ns);
    REQUIRE_OK(hywait_wait(event, hywait_after(PATIENCE_NS), NULL, NULL));
    REQUIRE_OK(clReleaseEvent(event));
}

static void *wait_once(void *duration_ns)
{
    cl_command_queue own = rig_queue(&rig, 0);
    wait_with_a_deadline(own, *(int64_t *)duration_ns);
    REQUIRE_OK(clReleaseCommandQueue(own));
    return NULL;
}

/* A driver that cannot be polled has a helper thread sit in its wait, which the driver counts. */
TEST_EACH(quirks, slow_first_waits_do_not_leave_a_driver_unpollable, 3)
{
    rig = rig_open("");
    int64_t duration_ns = (200 + 25 * (int64_t)*each) * MS;
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE_OK(pthread_create(&threads[i], NULL, wait_once, &duration_ns));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
    uint64_t blocked = UINT64_MAX;
    for (int64_t until_ns = rig_now() + PATIENCE_NS; blocked > 10 && rig_now() < until_ns;) {
        uint64_t before = rig.sim->counters().blocked;
        for (int i = 0; i < 50; i++)
            wait_with_a_deadline(rig.queue, 2 * MS);
        blocked = rig.sim->counters().blocked - before;
    }
    CHECK_BETWEEN(blocked, 0, 10);
}

static atomic_int pending_calls, stream_ends;

static void call_again(cl_event event, cl_int status, void *data)
{
    REQUIRE_OK(status);
    if (pending_calls)
        stream_ends++;
    else
        REQUIRE_OK(hywait_on_event(event, call_again, data, NULL, NULL));
}

Test(quirks, a_stream_of_finished_events_does_not_starve_a_pending_one)
{
    enum {
        STREAMS = 8
    };
    open_with_notifier("", "balanced", LIBRARY_CALLBACK);
    cl_command_queue other = rig_queue(&rig, 0);
    cl_event finished = rig_run(&rig, other, US);
    REQUIRE_OK(clFinish(other));
    cl_event pending = rig_run(&rig, rig.queue, 100 * MS);
    count_end(pending, &pending_calls);
    for (int i = 0; i < STREAMS; i++)
        REQUIRE_OK(hywait_on_event(finished, call_again, NULL, NULL, NULL));
    await_ends(&stream_ends, STREAMS);
    REQUIRE_OK(clReleaseEvent(finished) | clReleaseEvent(pending) | clReleaseCommandQueue(other));
}

#define STREAM_LENGTH 300000

static atomic_int streamed, stream_calls;

static void *stream_finished_events(void *event)
{
    while (stream_calls == 0 && streamed++ < STREAM_LENGTH)
        count_end(event, &stream_calls);
    return NULL;
}

Test(quirks, a_stream_of_finished_events_does_not_starve_their_own_callbacks)
{
    /* A watcher that had to ask a helper thread would pause, and so could not starve anyone. */
    open_with_notifier("", "balanced,polling=works", LIBRARY_CALLBACK);
    cl_event finished = rig_run(&rig, rig.queue, US);
    REQUIRE_OK(clFinish(rig.queue));
    for (int round = 0; round < 20; round++) {
        pthread_t threads[3];
        streamed = stream_calls = 0;
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            REQUIRE_OK(pthread_create(&threads[i], NULL, stream_finished_events, finished));
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            REQUIRE_OK(pthread_join(threads[i], NULL));
        CHECK_BETWEEN((int)streamed, 1, STREAM_LENGTH - 1);
        await_ends(&stream_calls, streamed);
    }
    REQUIRE_OK(clReleaseEvent(finished));
}

Test(quirks, a_flood_is_suspected_though_each_kernel_has_a_callback)
{
    static atomic_int calls;
    open_with_notifier("queue-depth=300", "balanced,driver-wait=spins,polling=works",
                       DROP_IN_CALLBACK);
    int launches = 0;
    /* Markers measure the queue's depth, once its launches are seen to be slow. */
    for (; launches < 3000 && !rig.sim->counters().markers; launches++) {
        cl_event event = rig_run(&rig, rig.queue, MS);
        count_end(event, &calls);
        REQUIRE_OK(clReleaseEvent(event));
    }
    CHECK_BETWEEN(rig.sim->counters().markers, 1, INT64_MAX);
    await_ends(&calls, launches);
}
