/* Under the drop-in: which calls sleep, which do not, and what they return. */
#include "tests/cuda/waiter.h"
#include "tests/support/each.h"

TestSuite(sleeps, .timeout = TIMEOUT_S);

static const char *const routes[] = {"link", "dlsym", "proc-address"};

static void check_sleep(const char *route, enum stream_kind kind, const struct wait *wait)
{
    start_waiter(wait, open_scene(route, kind));
    await_sleep();
    open_latch(FIRST_LATCH);
    join_waiter(CUDA_SUCCESS);
    close_fixture();
}

TEST_EACH(sleeps, in_each_wait_by_each_route_on_each_stream, COUNT_OF(routes) * STREAM_KINDS)
{
    enum stream_kind kind = (enum stream_kind)(*each % STREAM_KINDS);
    for (const struct wait *wait = waits; wait < waits_end; wait++)
        if (!wait->on_own_stream || kind != NON_BLOCKING)
            check_sleep(routes[*each / STREAM_KINDS], kind, wait);
}

Test(sleeps, in_a_large_upload_from_pageable_memory)
{
    check_sleep("link", NON_BLOCKING, wait_named("large_upload"));
}

Test(sleeps, in_the_context_synchronise_of_the_newest_runtime)
{
    check_sleep("proc-address", BLOCKING, wait_named("named_context"));
}

/* A call that was delayed would never return. */
Test(sleeps, not_in_calls_that_do_not_wait)
{
    CUstream held = open_scene("link", BLOCKING);
    uint32_t pageable[WORDS] = {0}, *pinned;
    CUdeviceptr other;
    OK(cuMemAllocHost_v2((void **)&pinned, BYTES));
    shut_latch(held, FIRST_LATCH);
    OK(cuMemAlloc_v2(&other, BYTES));
    OK(cuMemcpyDtoHAsync_v2(pinned, the.data, BYTES, held));
    OK(cuMemcpyHtoDAsync_v2(the.data, pinned, BYTES, held));
    OK(cuMemcpyHtoDAsync_v2(the.data, pageable, BYTES, held));
    OK(cuMemcpyAsync(the.data, (uintptr_t)pageable, BYTES, held));
    OK(cuMemcpyAsync((uintptr_t)pinned, the.data, BYTES, held));
    OK(cuMemcpyAsync(other, the.data, BYTES, held));
    OK(cuMemcpyDtoHAsync_v2(pageable, the.data, 0, held));
    OK(cuMemcpyDtoD_v2(other, the.data, BYTES));
    OK(cuMemcpy(other, the.data, BYTES));
    OK(cuMemsetD32_v2(other, 0, WORDS));
    OK(cuMemFree_v2(0));
    CHECK_EQUAL(cuMemFreeHost(pageable), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemcpyDtoH_v2(NULL, the.data, BYTES), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemcpy2D_v2(NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(the.sim->counters().queries, 0);
    close_fixture();
}

Test(sleeps, not_for_work_that_the_call_does_not_cover)
{
    uint32_t pageable[WORDS];
    open_scene("link", LEGACY);
    OK(append(the.apart, 1));
    OK(cuEventRecord(the.event, the.apart));
    shut_latch(the.apart, FIRST_LATCH);
    OK(cuEventSynchronize(the.event));
    OK(append(the.blocking, 2));
    OK(cuMemcpyDtoH_v2(pageable, the.data, BYTES));
    CHECK_EQUAL(pageable[0], 12);
    OK(cuStreamSynchronize(NULL));

    OK(append(the.blocking, 3));
    shut_latch(NULL, FIRST_LATCH);
    OK(cuStreamSynchronize(the.blocking));
    close_fixture();
}

Test(sleeps, not_for_one_context_in_a_free_of_anothers_memory)
{
    CUcontext other;
    CUdeviceptr memory;
    shut_latch(open_scene("link", BLOCKING), FIRST_LATCH);
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(cuMemAlloc_v2(&memory, BYTES));
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuMemFree_v2(memory));
    OK(cuCtxDestroy_v2(other));
    close_fixture();
}

Test(sleeps, not_in_a_program_that_chose_blocking_sync)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        CUstream stream = open_scene("link", BLOCKING);
        OK(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_BLOCKING_SYNC));
        OK(cuEventCreate(&the.event, CU_EVENT_BLOCKING_SYNC));
        OK(busy(stream, 2 * MS));
        OK(cuEventRecord(the.event, stream));
        struct simgpu_counters before = the.sim->counters();
        OK(wait->call(stream));
        CHECK_EQUAL(the.sim->counters().queries, before.queries);
        CHECK_EQUAL(the.sim->counters().waits, before.waits + 1);
        close_fixture();
    }
}

Test(sleeps, until_a_kernel_fails_and_the_error_then_sticks)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        CUstream stream = open_scene("link", BLOCKING);
        start_waiter(wait, stream);
        await_sleep();
        /* It meets no gate of a stream's, so those waits are still asleep when it fails. */
        OK(fail_after(the.apart, MS));
        join_waiter(CUDA_ERROR_LAUNCH_FAILED);
        CHECK_EQUAL(wait->call(stream), CUDA_ERROR_LAUNCH_FAILED);
        CHECK_EQUAL(cuMemsetD32Async(the.data, 0, WORDS, stream), CUDA_ERROR_LAUNCH_FAILED);
        close_fixture();
    }
}
