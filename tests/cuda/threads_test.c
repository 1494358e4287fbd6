/* Under the drop-in: what other threads do while one sleeps. */
#include "tests/cuda/waiter.h"
#include "tests/support/each.h"

#include <pthread.h>

#define ROUNDS 300

TestSuite(threads, .timeout = TIMEOUT_S);

static CUstream sleep_in(const struct wait *wait, enum stream_kind kind)
{
    CUstream stream = open_scene("link", kind);
    start_waiter(wait, stream);
    await_sleep();
    return stream;
}

static void release_and_close(void)
{
    open_latch(FIRST_LATCH);
    join_waiter(CUDA_SUCCESS);
    close_fixture();
}

/* Nothing opens the later latch, so a wait that came to cover it would never return. */
TEST_EACH(threads, a_wait_does_not_cover_a_later_enqueue, 4)
{
    enum stream_kind kind = *each < PER_THREAD ? (enum stream_kind) * each : BLOCKING;
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        if (wait->on_own_stream && kind == NON_BLOCKING)
            continue;
        CUstream stream = sleep_in(wait, kind);
        shut_latch(*each < PER_THREAD ? stream : CU_STREAM_LEGACY, LATER_LATCH);
        release_and_close();
    }
}

Test(threads, a_stream_synchronise_sleeps_on_through_anothers_enqueues)
{
    shut_latch(sleep_in(wait_named("stream"), NON_BLOCKING), LATER_LATCH);
    await_sleep();
    release_and_close();
}

Test(threads, a_synchronise_does_not_queue_behind_a_blocked_legacy_copy)
{
    CUstream other, held = open_scene("link", BLOCKING);
    OK(cuStreamCreate(&other, CU_STREAM_DEFAULT));
    OK(busy(other, US));
    start_waiter(wait_named("download"), held);
    await_sleep();
    shut_latch(held, LATER_LATCH); /* This sends the copy into the driver. */
    OK(cuStreamSynchronize(other));
    release_and_close();
}

Test(threads, an_event_may_be_recorded_again_during_its_wait)
{
    sleep_in(wait_named("event"), BLOCKING);
    shut_latch(the.apart, LATER_LATCH);
    OK(cuEventRecord(the.event, the.apart));
    release_and_close();
}

/* In these, the simulated driver aborts at any later use of the handle. */
Test(threads, an_event_may_be_destroyed_during_its_wait)
{
    sleep_in(wait_named("event"), BLOCKING);
    OK(cuEventDestroy_v2(the.event));
    release_and_close();
}

Test(threads, a_stream_may_be_destroyed_during_each_wait)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        OK(cuStreamDestroy_v2(sleep_in(wait, BLOCKING)));
        release_and_close();
    }
}

Test(threads, a_context_may_be_reset_during_each_wait)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        sleep_in(wait, BLOCKING);
        OK(cuDevicePrimaryCtxReset_v2(0));
        join_waiter(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        close_fixture();
    }
}

Test(threads, a_release_that_is_not_the_last_leaves_a_sleep_alone)
{
    sleep_in(wait_named("stream"), NON_BLOCKING);
    OK(cuDevicePrimaryCtxRetain(&the.context, 0));
    OK(cuDevicePrimaryCtxRelease_v2(0));
    await_sleep();
    release_and_close();
}

static atomic_bool has_ended;

static void *synchronise_context(void *unused)
{
    REQUIRE(cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    while (!has_ended) {
        REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
        rig_sleep(20 * US);
    }
    return unused;
}

Test(threads, streams_come_and_go_beside_a_context_synchronise)
{
    pthread_t thread;
    uint64_t seed = 1;
    open_scene("link", LEGACY);
    REQUIRE_OK(pthread_create(&thread, NULL, synchronise_context, NULL));
    for (unsigned i = 0; i < ROUNDS; i++) {
        CUstream stream;
        OK(cuStreamCreate(&stream, i % 2));
        OK(busy(stream, 200 * US));
        rig_sleep(rig_random_between(&seed, 0, 200 * US));
        OK(cuStreamDestroy_v2(stream));
    }
    has_ended = true;
    REQUIRE_OK(pthread_join(thread, NULL));
    close_fixture();
}
