/* The order of streams, and what each wait covers and costs. */
#include "tests/simgpu/cuda/fixture.h"

TestSuite(streams, .init = open_simulated, .fini = close_fixture, .timeout = 120);
TestSuite(real_time, .init = open_in_real_time, .fini = close_fixture, .timeout = 120);

Test(streams, waits_spin_unless_blocking_sync_was_chosen)
{
    CUevent sleepy = NULL;
    OK(cuEventCreate(&sleepy, CU_EVENT_BLOCKING_SYNC));
    OK(busy(NULL, 5 * MS));
    CHECK_TAKES(cuStreamSynchronize(NULL), 5, 5);
    OK(busy(NULL, 5 * MS));
    OK(cuEventRecord(the.event, NULL));
    OK(busy(NULL, 5 * MS));
    OK(cuEventRecord(sleepy, NULL));
    CHECK_TAKES(cuEventSynchronize(the.event), 5, 5);
    CHECK_TAKES(cuEventSynchronize(sleepy), 5, 0);
    OK(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_BLOCKING_SYNC));
    OK(busy(the.apart, 5 * MS));
    CHECK_TAKES(cuCtxSynchronize_v2(the.context), 5, 0);
    CHECK_EQUAL(the.sim->counters().blocked, 4);
}

Test(streams, the_legacy_stream_is_a_barrier_between_blocking_streams)
{
    OK(busy(the.blocking, 3 * MS));
    OK(busy(the.apart, 9 * MS));
    OK(cuEventRecord(the.event, CU_STREAM_LEGACY));
    OK(busy(CU_STREAM_PER_THREAD, 2 * MS));
    CHECK_EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    CHECK_TAKES(cuStreamSynchronize(NULL), 5, 5);
    CHECK_TAKES(cuCtxSynchronize(), 4, 4);
}

static CUresult query_own_stream(void)
{
    return cuStreamQuery_ptsz(NULL);
}

Test(streams, each_thread_has_a_default_stream_of_its_own)
{
    uint32_t word = 0;
    unsigned long long ids[3];
    OK(busy(the.blocking, 9 * MS));
    OK(busy(CU_STREAM_PER_THREAD, 2 * MS));
    CHECK_EQUAL(query_own_stream(), CUDA_ERROR_NOT_READY);
    OK(on_another_thread(query_own_stream));
    CHECK_TAKES(cuMemcpyDtoH_v2_ptds(&word, the.data, sizeof word), 2, 2);
    OK(cuStreamGetId(NULL, &ids[0]));
    OK(cuStreamGetId_ptsz(CU_STREAM_LEGACY, &ids[1]));
    OK(cuStreamGetId_ptsz(NULL, &ids[2]));
    cr_assert(ids[0] == ids[1] && ids[0] != ids[2]);
}

Test(streams, work_outlives_its_stream)
{
    CUstream stream = NULL;
    unsigned flags = 0;
    int priority = 0;
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -1));
    OK(cuStreamGetFlags(stream, &flags));
    OK(cuStreamGetPriority(stream, &priority));
    cr_assert(flags == CU_STREAM_NON_BLOCKING && priority == -1);
    OK(append(stream, 4));
    CHECK_TAKES(cuStreamDestroy_v2(stream), 0, 0);
    CHECK_EQUAL(first_word(), 4);
}

Test(streams, an_event_stands_for_its_latest_record)
{
    CUevent start = NULL;
    float milliseconds = 0;
    OK(cuEventCreate(&start, CU_EVENT_DEFAULT));
    OK(cuEventQuery(start));
    CHECK_EQUAL(cuEventElapsedTime(&milliseconds, start, start), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventRecord(start, the.apart));
    OK(busy(the.apart, 2 * MS));
    OK(cuEventRecord(the.event, the.apart));
    OK(cuStreamWaitEvent(the.blocking, the.event, 0));
    OK(busy(the.apart, 3 * MS));
    OK(cuEventRecord(the.event, the.apart));
    CHECK_TAKES(cuStreamSynchronize(the.blocking), 2, 2);
    CHECK_EQUAL(cuEventElapsedTime(&milliseconds, start, the.event), CUDA_ERROR_NOT_READY);
    CHECK_TAKES(cuEventSynchronize(the.event), 3, 3);
    CHECK_BETWEEN(now_ns() - the.sim->end_ns((cl_event)the.event), 1400, 2 * US);
    CHECK_EQUAL(the.sim->counters().last_end_ns, the.sim->end_ns((cl_event)the.event));
    OK(cuEventElapsedTime(&milliseconds, start, the.event));
    CHECK_BETWEEN(milliseconds, 5, 5.01);
    OK(cuEventDestroy_v2(start));
}

static void enqueue_more(void *stream)
{
    OK(busy(stream, SECOND));
}

Test(streams, a_wait_covers_only_what_came_before_it)
{
    OK(busy(the.apart, 2 * MS));
    the.sim->at(now_ns() + MS, enqueue_more, the.apart);
    CHECK_TAKES(cuStreamSynchronize(the.apart), 2, 2);
    CHECK_EQUAL(cuStreamQuery(the.apart), CUDA_ERROR_NOT_READY);
}

Test(streams, a_launch_spins_on_a_full_stream)
{
    int64_t first_ns = now_ns();
    OK(busy(the.apart, 13 * MS));
    for (int i = 1; i < SIMCUDA_QUEUE_DEPTH; i++)
        CHECK_TAKES(busy(the.apart, MS), 0, 0);
    CHECK_TAKES(busy(the.blocking, MS), 0, 0);
    OK(busy(the.apart, MS));
    CHECK_BETWEEN(now_ns() - first_ns, 13 * MS, 13 * MS + 20 * US);
    CHECK_TAKES(busy(the.apart, MS), 1, 1);
}

static void set_to_two(void *word)
{
    atomic_store((_Atomic uint32_t *)word, 2);
}

static void hold_for_a_value(void)
{
    CUdeviceptr word = 0;
    OK(cuMemHostGetDevicePointer_v2(&word, the.pinned, 0));
    OK(cuStreamWaitValue32_v2(the.apart, word, 2, CU_STREAM_WAIT_VALUE_GEQ));
    OK(append(the.apart, 1));
    atomic_store((_Atomic uint32_t *)the.pinned, 1);
    sleep_for(5 * MS);
    CHECK_EQUAL(cuStreamQuery(the.apart), CUDA_ERROR_NOT_READY);
    the.sim->at(now_ns() + 3 * MS, set_to_two, the.pinned);
}

Test(streams, a_stream_waits_for_a_value)
{
    hold_for_a_value();
    CHECK_TAKES(cuStreamSynchronize(the.apart), 4, 4);
}

Test(streams, a_held_stream_ends_with_its_context)
{
    OK(cuStreamWaitValue32_v2(NULL, (uintptr_t)the.pinned, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuLaunchHostFunc(NULL, set_to_two, NULL));
}

static void call_cuda_slowly(void *result)
{
    *(CUresult *)result = cuCtxSynchronize();
    the.sim->work(2 * MS);
}

Test(streams, a_host_function_holds_its_stream_and_may_not_call_cuda)
{
    CUresult result = CUDA_SUCCESS;
    OK(busy(NULL, MS));
    OK(cuLaunchHostFunc(NULL, call_cuda_slowly, &result));
    OK(busy(NULL, MS));
    CHECK_TAKES(cuStreamSynchronize(NULL), 4, 4);
    CHECK_EQUAL(result, CUDA_ERROR_NOT_PERMITTED);
}

Test(real_time, values_and_host_functions_need_no_calls_to_go_on)
{
    static _Atomic uint32_t called;
    hold_for_a_value();
    OK(cuLaunchHostFunc(the.apart, set_to_two, (void *)&called));
    while (!called)
        sleep_for(MS);
    CHECK_EQUAL(first_word(), 1);
}
