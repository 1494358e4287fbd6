/* Under the drop-in: calls that meet by way of the legacy stream, or of something that goes away.
 */
#include "tests/cuda/waiter.h"
#include "tests/support/each.h"

#include <malloc.h>
#include <pthread.h>

#define PATIENCE_NS (20 * SECOND)
#define ENTRY_NS (50 * MS) /* For a thread to get into its call. A later one only tests less. */
#define LIVES 2000

TestSuite(meetings, .timeout = TIMEOUT_S);

static atomic_bool has_returned;

/* Ends a wait that has come to cover the first latch, so that the test can say so. */
static void *open_latch_if_stuck(void *unused)
{
    for (int64_t until_ns = rig_now() + PATIENCE_NS; !has_returned && rig_now() < until_ns;)
        rig_sleep(MS);
    open_latch(FIRST_LATCH);
    return unused;
}

static void check_passes_latch(CUstream stream)
{
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, open_latch_if_stuck, NULL));
    OK(cuStreamSynchronize(stream));
    uint32_t opened = atomic_load((_Atomic uint32_t *)&the.pinned[FIRST_LATCH]);
    has_returned = true;
    REQUIRE_OK(pthread_join(thread, NULL));
    cr_assert_not(opened, "the synchronise waited for another stream's work");
}

Test(meetings, a_synchronise_does_not_queue_behind_a_sleeping_event_on_the_legacy_stream)
{
    CUstream other, held = open_scene("link", BLOCKING);
    CUevent event;
    OK(cuStreamCreate(&other, CU_STREAM_DEFAULT));
    OK(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC));
    OK(busy(other, 200 * MS));
    shut_latch(held, FIRST_LATCH);
    OK(cuEventRecord(event, CU_STREAM_LEGACY));
    check_passes_latch(other);
    close_fixture();
}

static void *synchronise_legacy(void *unused)
{
    REQUIRE(cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    REQUIRE(cuStreamSynchronize(CU_STREAM_LEGACY) == CUDA_SUCCESS);
    return unused;
}

Test(meetings, a_legacy_synchronise_holds_up_nobody_behind_a_destroyed_stream)
{
    pthread_t thread;
    CUstream later, held = open_scene("link", BLOCKING);
    OK(busy(CU_STREAM_LEGACY, 200 * MS));
    shut_latch(held, FIRST_LATCH);
    OK(cuStreamDestroy_v2(held));
    REQUIRE_OK(pthread_create(&thread, NULL, synchronise_legacy, NULL));
    rig_sleep(ENTRY_NS);
    OK(cuStreamCreate(&later, CU_STREAM_DEFAULT));
    OK(busy(later, US));
    check_passes_latch(later);
    REQUIRE_OK(pthread_join(thread, NULL));
    close_fixture();
}

static void *free_data(void *unused)
{
    REQUIRE(cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    REQUIRE(cuMemFree_v2(the.data) == CUDA_SUCCESS);
    return unused;
}

TEST_EACH(meetings, a_free_does_not_overtake_a_copy_of_its_memory, STREAM_KINDS)
{
    pthread_t thread;
    start_waiter(wait_named("async_download"), open_scene("link", (enum stream_kind) * each));
    await_sleep();
    REQUIRE_OK(pthread_create(&thread, NULL, free_data, NULL));
    rig_sleep(ENTRY_NS);
    open_latch(FIRST_LATCH);
    join_waiter(CUDA_SUCCESS);
    REQUIRE_OK(pthread_join(thread, NULL));
    close_fixture();
}

static void *download(void *stream)
{
    static uint32_t fetched[WORDS];
    REQUIRE(cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    REQUIRE(cuMemcpyAsync((uintptr_t)fetched, the.data, BYTES, stream) == CUDA_SUCCESS);
    return NULL;
}

/* The copy waits only for the legacy stream, so it is left to the driver. */
TEST_EACH(meetings, a_stream_may_be_destroyed_during_a_copy_that_spins, 2)
{
    pthread_t thread;
    CUstream stream = open_scene("link", BLOCKING);
    mallopt(M_PERTURB, 1);
    if (*each)
        OK(cuStreamSynchronize(stream));
    shut_latch(CU_STREAM_LEGACY, FIRST_LATCH);
    uint64_t commands = the.sim->counters().commands;
    REQUIRE_OK(pthread_create(&thread, NULL, download, stream));
    while (the.sim->counters().commands == commands)
        rig_sleep(MS);
    OK(cuStreamDestroy_v2(stream));
    open_latch(FIRST_LATCH);
    REQUIRE_OK(pthread_join(thread, NULL));
    close_fixture();
}

static void *use_primary_context(void *seed)
{
    for (int i = 0; i < LIVES; i++) {
        CUcontext context;
        CUevent event;
        REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
        REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
        REQUIRE(cuEventCreate(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS);
        REQUIRE(cuEventRecord(event, NULL) == CUDA_SUCCESS);
        REQUIRE(cuStreamSynchronize(NULL) == CUDA_SUCCESS);
        REQUIRE(cuEventDestroy_v2(event) == CUDA_SUCCESS);
        REQUIRE(cuDevicePrimaryCtxRelease_v2(0) == CUDA_SUCCESS);
        rig_sleep(rig_random_between(seed, 0, 100 * US));
    }
    return NULL;
}

/* One thread's last release is followed at once by another's retain, which gives the same handle.
 */
Test(meetings, threads_may_retain_and_release_the_primary_context_in_turn)
{
    uint64_t seeds[] = {1, 2, 3};
    pthread_t threads[COUNT_OF(seeds)];
    mallopt(M_PERTURB, 1);
    OK(cuInit(0));
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        REQUIRE_OK(pthread_create(&threads[i], NULL, use_primary_context, &seeds[i]));
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
}
