/* What the drop-in still knows of a host-bound stream, whose commands it does not follow. */
#include "tests/cuda/linked_in.h"
#include "tests/support/each.h"
#include "tools/dropin/cuda/fast_path.h"
#include "tools/simgpu/cuda/kernels_ptx.h"

#include <pthread.h>

TestSuite(unfollowed, .init = open_in_real_time, .fini = close_fixture, .timeout = 120);

#define CHAIN 200
#define FLOOD 2000

/* What a stream earns, and which laps are timed, would depend on this machine's speed. */
static struct cuda_stream *make_host_bound(CUstream handle)
{
    enqueue(handle);
    OK(cuStreamSynchronize(handle));
    OK(WRAPPED(cuStreamSynchronize)(handle));
    struct cuda_stream *stream = stream_find(handle);
    stream->credit_ns = 100 * SECOND;
    stream->is_host_bound = true;
    stream->common.flood.paused_until_ns = HYWAIT_FOREVER;
    return stream;
}

/* An event's record, like a graph, is never batched. */
Test(unfollowed, a_host_bound_stream_is_watched_for_a_flood_of_any_command)
{
    CUevent event;
    const struct flood *flood = &make_host_bound(the.apart)->common.flood;
    OK(WRAPPED(cuEventCreate)(&event, CU_EVENT_DEFAULT));
    unsigned before = flood->launches;
    for (int i = 0; i < FLOOD; i++)
        OK(WRAPPED(cuEventRecord)(event, the.apart));
    cr_assert_gt(flood->launches - before, FLOOD / 2);
}

Test(unfollowed, a_wait_for_an_old_event_does_not_hide_a_flood)
{
    CUevent event;
    OK(WRAPPED(cuEventCreate)(&event, CU_EVENT_DEFAULT));
    OK(WRAPPED(cuEventRecord)(event, the.apart));
    const struct flood *flood = &make_host_bound(the.apart)->common.flood;
    unsigned before = flood->launches;
    for (int i = 0; i < FLOOD; i++) {
        enqueue(the.apart);
        if (i % CHAIN == 0)
            OK(WRAPPED(cuEventSynchronize)(event));
    }
    cr_assert_gt(flood->launches - before, FLOOD / 2);
}

#define PATIENCE_NS (10 * SECOND)

static struct {
    CUresult (*real_query)(CUstream);
    pthread_t thread;
    atomic_bool has_enqueued, has_returned, was_covered;
} meeting;

static void shut_latch(int latch)
{
    REQUIRE(WRAPPED(cuStreamWaitValue32_v2)(the.apart, (uintptr_t)&the.pinned[latch], 1,
                                            CU_STREAM_WAIT_VALUE_GEQ) == CUDA_SUCCESS);
}

static void open_latch(int latch)
{
    atomic_store((_Atomic uint32_t *)&the.pinned[latch], 1);
}

static void *enqueue_later_work(void *unused)
{
    REQUIRE(cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    shut_latch(1);
    meeting.has_enqueued = true;
    open_latch(0);
    for (int64_t until_ns = rig_now() + PATIENCE_NS; !meeting.has_returned && rig_now() < until_ns;)
        rig_sleep(MS);
    meeting.was_covered = !meeting.has_returned;
    open_latch(1);
    return unused;
}

/* The first poll lasts until the other thread has got past, or has been stopped. */
static CUresult query_and_meet(CUstream handle)
{
    const struct cuda_stream *stream = stream_find(handle);
    hywait__cu.cuStreamQuery = meeting.real_query;
    CUresult result = meeting.real_query(handle);
    REQUIRE_OK(pthread_create(&meeting.thread, NULL, enqueue_later_work, NULL));
    while (!meeting.has_enqueued && !stream->common.gate.contended &&
           !stream->context->gate.contended)
        rig_sleep(100 * US);
    return result;
}

/* Each of three calls, with work that has ended and with work that has not. */
TEST_EACH(unfollowed, a_host_bound_wait_does_not_cover_an_enqueue_during_its_poll, 6)
{
    uint32_t fetched[WORDS];
    size_t call = *each / 2;
    make_host_bound(the.apart);
    the.pinned[0] = *each % 2;
    the.pinned[1] = 0;
    shut_latch(0);
    if (*each % 2)
        OK(cuStreamSynchronize(the.apart));
    meeting.real_query = hywait__cu.cuStreamQuery;
    hywait__cu.cuStreamQuery = query_and_meet;
    OK(call == 0   ? WRAPPED(cuStreamSynchronize)(the.apart)
       : call == 1 ? WRAPPED(cuCtxSynchronize)()
                   : WRAPPED(cuMemcpyDtoHAsync_v2)(fetched, the.data, BYTES, the.apart));
    meeting.has_returned = true;
    REQUIRE_OK(pthread_join(meeting.thread, NULL));
    cr_assert_not(meeting.was_covered);
}

/* Gives how many took the fast path. */
static unsigned launch_some(CUstream handle, unsigned count)
{
    unsigned duration_ns = 0, fast = 0;
    void *arguments[] = {&the.data, &duration_ns};
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = handle};
    CUfunction function = kernel("busy");
    for (unsigned i = 0; i < count; i++) {
        unsigned left = fast_path.left;
        OK(i % 2 ? WRAPPED(cuLaunchKernelEx)(&config, function, arguments, NULL)
                 : WRAPPED(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, handle, arguments, NULL));
        /* A slow launch opens a new run, which is also one shorter. */
        fast += fast_path.left == left - 1 && fast_path.left < fast_path.granted;
    }
    return fast;
}

/* Only a wait that begins on a host-bound stream gives it room. */
static struct cuda_stream *make_room(CUstream handle)
{
    make_host_bound(handle);
    struct cuda_stream *stream = make_host_bound(handle);
    cr_assert_gt(stream->room, 0);
    return stream;
}

TEST_EACH(unfollowed, most_launches_take_the_fast_path_and_all_are_counted, 4)
{
    CUstream handle = *each % 2 ? the.apart : CU_STREAM_LEGACY;
    struct cuda_stream *stream = *each / 2 ? make_room(handle) : make_host_bound(handle);
    unsigned room = stream->room, before = stream->common.flood.launches;
    CHECK_BETWEEN(launch_some(handle, FLOOD), FLOOD / 2, FLOOD - 1);
    enqueue(handle);
    CHECK_EQUAL(stream->batched_since_wait, FLOOD + 1);
    CHECK_EQUAL(stream->common.flood.launches - before, FLOOD + 1 - room);
}

Test(unfollowed, a_launch_after_a_wait_is_known_to_be_pending)
{
    const struct cuda_stream *stream = make_host_bound(the.apart);
    launch_some(the.apart, 2);
    OK(WRAPPED(cuStreamSynchronize)(the.apart));
    cr_assert_not(stream->common.pending);
    launch_some(the.apart, 1);
    cr_assert(stream->common.pending);
}

Test(unfollowed, a_launch_after_another_streams_is_known_to_be_later)
{
    make_host_bound(CU_STREAM_LEGACY);
    cr_assert_gt(launch_some(CU_STREAM_LEGACY, 4), 0);
    enqueue(the.blocking);
    cr_assert_not(marker_would_wait_for_more(stream_find(the.blocking)));
    launch_some(CU_STREAM_LEGACY, 1);
    cr_assert(marker_would_wait_for_more(stream_find(the.blocking)));
}

Test(unfollowed, a_handle_that_may_mean_another_stream_has_no_fast_path)
{
    CUcontext other;
    make_host_bound(CU_STREAM_PER_THREAD);
    CHECK_EQUAL(launch_some(CU_STREAM_PER_THREAD, 4), 0);
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(WRAPPED(cuStreamSynchronize)(NULL));
    OK(WRAPPED(cuCtxDestroy_v2)(other));
    OK(cuCtxSetCurrent(the.context));
    make_host_bound(CU_STREAM_LEGACY);
    CHECK_EQUAL(launch_some(CU_STREAM_LEGACY, 4), 0);
}

/* As if a thread that passed the gate just before it was shut had only now got so far. */
static CUresult query_and_open_fast_path(CUstream handle)
{
    hywait__cu.cuStreamQuery = meeting.real_query;
    fast_path_open(stream_find(handle), handle);
    meeting.has_enqueued = fast_path_takes(handle);
    return meeting.real_query(handle);
}

Test(unfollowed, no_launch_takes_the_fast_path_past_a_shut_gate)
{
    make_host_bound(the.apart);
    enqueue(the.apart);
    meeting.has_enqueued = true;
    meeting.real_query = hywait__cu.cuStreamQuery;
    hywait__cu.cuStreamQuery = query_and_open_fast_path;
    OK(WRAPPED(cuStreamSynchronize)(the.apart));
    cr_assert_not(meeting.has_enqueued);
}

/* Its first launches look like more of the run, so its first wait has to end that. */
TEST_EACH(unfollowed, a_new_context_does_not_stay_on_the_fast_path_of_the_first, 2)
{
    CUcontext other;
    make_host_bound(CU_STREAM_LEGACY);
    cr_assert_gt(launch_some(CU_STREAM_LEGACY, 4), 0);
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(cuModuleLoadData(&the.module, SIMCUDA_KERNEL_PTX));
    OK(*each ? WRAPPED(cuStreamSynchronize)(NULL) : WRAPPED(cuCtxSynchronize)());
    CHECK_EQUAL(launch_some(CU_STREAM_LEGACY, 1), 0);
    cr_assert(stream_find(CU_STREAM_LEGACY)->common.pending);
    OK(WRAPPED(cuCtxDestroy_v2)(other));
}

static void *open_fast_path_late(void *stream)
{
    for (int i = 0; i < RACES; i++)
        fast_path_open(stream, the.apart);
    meeting.has_returned = true;
    return NULL;
}

/* Such a launch would pass for earlier than the other stream's work. */
Test(unfollowed, a_slow_thread_never_opens_the_fast_path_behind_another_streams_enqueue)
{
    struct cuda_stream *stream = make_host_bound(the.apart);
    enqueue(the.blocking);
    REQUIRE_OK(pthread_create(&meeting.thread, NULL, open_fast_path_late, stream));
    bool was_taken = false;
    while (!meeting.has_returned)
        was_taken |= fast_path_takes(the.apart);
    REQUIRE_OK(pthread_join(meeting.thread, NULL));
    cr_assert_not(was_taken);
}

/* A release asks this before the driver's call, and again between that and closing the records. */
static CUresult get_state_and_launch(CUdevice device, unsigned *flags, int *active)
{
    meeting.has_enqueued = fast_path_takes(the.apart);
    return cuDevicePrimaryCtxGetState(device, flags, active);
}

TEST_EACH(unfollowed, a_handle_that_may_be_reused_has_no_fast_path, 2)
{
    make_host_bound(the.apart);
    cr_assert_gt(launch_some(the.apart, 4), 0);
    if (*each) {
        hywait__cu.cuDevicePrimaryCtxGetState = get_state_and_launch;
        OK(WRAPPED(cuDevicePrimaryCtxRelease_v2)(0));
        OK(cuDevicePrimaryCtxRetain(&the.context, 0));
    } else {
        OK(WRAPPED(cuStreamDestroy_v2)(the.apart));
    }
    cr_assert_not(meeting.has_enqueued || fast_path_takes(the.apart));
}

Test(unfollowed, runs_that_another_stream_ends_do_not_hide_a_flood)
{
    const struct flood *flood = &make_room(the.apart)->common.flood;
    unsigned before = flood->launches;
    for (int i = 0; i < FLOOD / CHAIN; i++) {
        launch_some(the.apart, CHAIN);
        enqueue(the.blocking);
    }
    cr_assert_gt(flood->launches - before, FLOOD / 2);
}

/* As if another thread had opened the run while this stream's command was in the driver. */
Test(unfollowed, counting_another_streams_command_ends_a_run)
{
    enqueue(the.blocking);
    make_host_bound(the.apart);
    cr_assert_gt(launch_some(the.apart, 4), 0);
    command_count(stream_find(the.blocking));
    cr_assert_not(fast_path_takes(the.apart));
}

/* With two busy streams there is no brief poll. */
Test(unfollowed, a_launch_after_a_wait_in_the_engine_is_known_to_be_pending)
{
    const struct cuda_stream *stream = make_host_bound(the.apart);
    enqueue(the.blocking);
    cr_assert_gt(launch_some(the.apart, 4), 0);
    OK(WRAPPED(cuCtxSynchronize)());
    CHECK_EQUAL(fast_path.shut_gates, 0);
    launch_some(the.apart, 1);
    cr_assert(stream->common.pending);
}
