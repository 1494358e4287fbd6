/*
 * The polls and markers that the engine adds in the middle of a wait, after other threads have
 * moved on. No program can choose that moment, so the drop-in is linked in, and they are made from
 * here.
 */
#include "tests/cuda/linked_in.h"

#include <pthread.h>

TestSuite(late_calls, .init = open_in_real_time, .fini = close_fixture, .timeout = 120);

static bool can_mark(const hywait_queue *queue)
{
    void *marker;
    if (hywait__cuda.mark(queue->stream, &marker) != 0)
        return false;
    hywait__cuda.release(marker);
    return true;
}

/* Holds the stream's queue, as a wait does. */
static hywait_queue *begin_wait(CUstream stream)
{
    enqueue(stream);
    hywait_queue *queue = stream_find(stream)->common.queue;
    hywait__queue_retain(queue);
    cr_assert(can_mark(queue));
    return queue;
}

/* The simulated driver aborts at any use of the handle. */
Test(late_calls, a_destroyed_stream_is_neither_marked_nor_polled)
{
    hywait_queue *queue = begin_wait(the.apart);
    OK(WRAPPED(cuStreamDestroy_v2)(the.apart));
    cr_assert_not(can_mark(queue));
    CHECK_EQUAL(hywait__cuda.query(hywait__cu_whole_stream(queue->stream)), HYWAIT__COMPLETE);
    hywait__queue_release(queue);
}

Test(late_calls, no_marker_orders_streams_that_the_program_did_not)
{
    hywait_queue *legacy = begin_wait(CU_STREAM_LEGACY), *blocking = begin_wait(the.blocking);
    cr_assert_not(can_mark(legacy));
    enqueue(CU_STREAM_LEGACY);
    cr_assert(can_mark(legacy));
    cr_assert_not(can_mark(blocking));
    hywait__queue_release(legacy);
    hywait__queue_release(blocking);
}

Test(late_calls, no_marker_is_added_during_a_capture)
{
    CUgraph graph;
    hywait_queue *queue = begin_wait(the.blocking);
    OK(WRAPPED(cuStreamBeginCapture_v2)(the.apart, CU_STREAM_CAPTURE_MODE_GLOBAL));
    cr_assert_not(can_mark(queue));
    OK(WRAPPED(cuStreamEndCapture)(the.apart, &graph));
    cr_assert(can_mark(queue));
    OK(cuGraphDestroy(graph));
    hywait__queue_release(queue);
}

static atomic_bool race_is_over;

static void *count_commands(void *stream)
{
    while (!race_is_over)
        command_count(stream);
    return NULL;
}

/* The latest stream is not numbered again, so a stale number would last through all of its run. */
Test(late_calls, a_slow_thread_does_not_hide_a_later_enqueue_from_a_marker)
{
    static struct cuda_context context = {.last_enqueue = 1};
    static struct cuda_stream own = {.context = &context, .kind = BLOCKING_STREAM},
                              other = {.context = &context, .kind = BLOCKING_STREAM};
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, count_commands, &other));
    bool is_hidden = false;
    for (int i = 0; i < RACES && !is_hidden; i++) {
        command_count(&own);
        is_hidden = context.last_blocking_enqueue < own.last_enqueue;
    }
    race_is_over = true;
    REQUIRE_OK(pthread_join(thread, NULL));
    cr_assert_not(is_hidden);
}
