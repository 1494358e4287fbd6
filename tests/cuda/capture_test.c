/* Under the drop-in, a capture gives the graph and the errors that it gives without. */
#include "tests/cuda/waiter.h"

TestSuite(capture, .timeout = TIMEOUT_S);

static void begin(CUstream stream, CUstreamCaptureMode mode)
{
    OK(cuStreamBeginCapture_v2(stream, mode));
    OK(append(stream, 5));
}

static CUresult end(CUstream stream)
{
    CUgraph graph;
    CUresult result = cuStreamEndCapture(stream, &graph);
    return result ? result : cuGraphDestroy(graph);
}

static void check_that_waits_sleep(void)
{
    start_waiter(wait_named("stream"), the.blocking);
    await_sleep();
    open_latch(FIRST_LATCH);
    join_waiter(CUDA_SUCCESS);
    close_fixture();
}

Test(capture, may_begin_while_another_thread_sleeps_in_each_wait)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        start_waiter(wait, open_scene("link", BLOCKING));
        await_sleep();
        begin(the.apart, CU_STREAM_CAPTURE_MODE_GLOBAL);
        open_latch(FIRST_LATCH);
        join_waiter(CUDA_SUCCESS);
        OK(end(the.apart));
        close_fixture();
    }
}

Test(capture, may_begin_on_the_very_stream_that_is_slept_on)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        start_waiter(wait, open_scene("link", BLOCKING));
        await_sleep();
        begin(the.blocking, CU_STREAM_CAPTURE_MODE_GLOBAL);
        open_latch(FIRST_LATCH);
        join_waiter(CUDA_SUCCESS);
        OK(end(the.blocking));
        close_fixture();
    }
}

Test(capture, records_a_copy_to_the_host_and_nothing_of_ours)
{
    uint32_t fetched[WORDS] = {0};
    CUgraph graph;
    CUgraphExec exec;
    shut_latch(open_scene("link", NON_BLOCKING), FIRST_LATCH);
    begin(the.apart, CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuMemcpyDtoHAsync_v2(fetched, the.data, BYTES, the.apart));
    OK(cuStreamEndCapture(the.apart, &graph));
    CHECK_EQUAL(the.sim->counters().queries, 0);
    open_latch(FIRST_LATCH);

    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    for (int i = 0; i < 2; i++)
        OK(cuGraphLaunch(exec, the.apart));
    OK(cuStreamSynchronize(the.apart));
    CHECK_EQUAL(fetched[0], 55);
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    close_fixture();
}

static CUresult synchronise_other_stream(void)
{
    return cuStreamSynchronize(the.blocking);
}

Test(capture, leaves_waits_the_drivers_own_errors)
{
    static const struct {
        CUstreamCaptureMode mode;
        bool on_own_thread, is_forbidden;
    } cases[] = {{CU_STREAM_CAPTURE_MODE_GLOBAL, true, true},
                 {CU_STREAM_CAPTURE_MODE_GLOBAL, false, true},
                 {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, true, true},
                 {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, false, false},
                 {CU_STREAM_CAPTURE_MODE_RELAXED, true, false}};
    open_scene("link", BLOCKING);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool is_forbidden = cases[i].is_forbidden;
        OK(busy(the.blocking, 2 * MS));
        begin(the.apart, cases[i].mode);
        CHECK_EQUAL(cases[i].on_own_thread ? synchronise_other_stream()
                                           : on_another_thread(synchronise_other_stream),
                    is_forbidden ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS);
        CHECK_EQUAL(end(the.apart),
                    is_forbidden ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
    }
    check_that_waits_sleep();
}

Test(capture, leaves_the_threads_mode_as_it_was)
{
    open_scene("link", BLOCKING);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        OK(busy(the.blocking, MS));
        OK(cuEventRecord(the.event, the.blocking));
        OK(wait->call(the.blocking));
    }
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK_EQUAL(mode, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    close_fixture();
}

Test(capture, that_is_refused_or_dies_with_its_stream_or_context_is_over)
{
    open_scene("link", BLOCKING);
    CHECK_EQUAL(cuStreamBeginCapture_v2(NULL, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    begin(the.apart, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK_EQUAL(cuStreamBeginCapture_v2(the.apart, 0), CUDA_ERROR_ILLEGAL_STATE);
    OK(cuStreamDestroy_v2(the.apart));
    check_that_waits_sleep();

    begin(open_scene("link", NON_BLOCKING), CU_STREAM_CAPTURE_MODE_GLOBAL);
    close_fixture();
    open_scene("link", BLOCKING);
    check_that_waits_sleep();
}
