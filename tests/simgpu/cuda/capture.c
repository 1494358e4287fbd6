/* Graphs, and each way to spoil a capture. */
#include "tests/simgpu/cuda/fixture.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED
#define UNSUPPORTED CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED

TestSuite(capture, .init = open_simulated, .fini = close_fixture, .timeout = 120);

static CUgraphExec end_and_instantiate(CUstream stream)
{
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    return exec;
}

Test(capture, a_graph_does_nothing_until_each_launch)
{
    uint32_t pageable = 0;
    OK(cuStreamBeginCapture_v2(the.apart, GLOBAL));
    OK(append(the.apart, 1));
    OK(append(the.apart, 2));
    CHECK_TAKES(cuMemcpyDtoHAsync_v2(&pageable, the.data, 4, the.apart), 0, 0);
    OK(cuEventRecordWithFlags(the.event, the.apart, CU_EVENT_RECORD_EXTERNAL));
    CUgraphExec exec = end_and_instantiate(the.apart);
    CHECK_EQUAL(first_word(), 0);
    OK(cuGraphLaunch(exec, the.blocking));
    OK(cuGraphLaunch(exec, the.apart));
    OK(cuGraphExecDestroy(exec));
    CHECK_TAKES(cuEventSynchronize(the.event), 4, 4);
    CHECK_EQUAL(pageable, 1212);
}

static void fork_to_the_blocking_stream(void)
{
    OK(cuStreamBeginCapture_v2(the.apart, GLOBAL));
    OK(busy(the.apart, MS));
    OK(cuEventRecord(the.event, the.apart));
    OK(cuStreamWaitEvent(the.blocking, the.event, 0));
    OK(busy(the.blocking, 4 * MS));
    OK(busy(the.apart, 2 * MS));
}

Test(capture, branches_run_side_by_side)
{
    fork_to_the_blocking_stream();
    OK(cuEventRecord(the.event, the.blocking));
    OK(cuStreamWaitEvent(the.apart, the.event, 0));
    OK(busy(the.apart, MS));
    CUgraphExec exec = end_and_instantiate(the.apart);
    CHECK_EQUAL(cuEventQuery(the.event), CUDA_ERROR_INVALID_VALUE);
    OK(busy(NULL, 3 * MS));
    OK(cuGraphLaunch(exec, the.blocking));
    OK(cuGraphExecDestroy(exec));
    CHECK_TAKES(cuStreamSynchronize(the.blocking), 9, 9);
}

Test(capture, a_fork_must_be_joined_and_ended_where_it_began)
{
    CUgraph graph = NULL;
    fork_to_the_blocking_stream();
    CHECK_EQUAL(cuStreamEndCapture(the.apart, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    fork_to_the_blocking_stream();
    CHECK_EQUAL(cuStreamEndCapture(the.blocking, &graph), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
}

Test(capture, a_graph_faults_on_freed_memory)
{
    OK(cuStreamBeginCapture_v2(the.apart, GLOBAL));
    OK(append(the.apart, 1));
    CUgraphExec exec = end_and_instantiate(the.apart);
    OK(cuMemFree_v2(the.data));
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphExecDestroy(exec));
    CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void check_end(CUstream stream, bool spoilt)
{
    CUstreamCaptureStatus status = 0;
    CUresult expected = spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    OK(cuStreamIsCapturing(stream, &status));
    CHECK_EQUAL(status,
                spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE);
    CHECK_EQUAL(busy(stream, MS), expected);
    CHECK_EQUAL(cuStreamEndCapture(stream, NULL), expected);
}

/* A call that fails has spoilt the capture, and one that succeeds has not. */
#define DURING(stream, mode, call, expected)           \
    do {                                               \
        OK(cuStreamBeginCapture_v2(stream, mode));     \
        CHECK_EQUAL(call, expected);                   \
        check_end(stream, (expected) != CUDA_SUCCESS); \
    } while (0)

Test(capture, some_calls_spoil_it_in_any_mode)
{
    OK(cuEventRecord(the.event, the.blocking));
    DURING(the.apart, RELAXED, cuStreamWaitEvent(the.apart, the.event, 0),
           CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    DURING(the.apart, RELAXED, cuStreamQuery(the.apart), UNSUPPORTED);
    DURING(the.apart, RELAXED, cuStreamSynchronize(the.apart), UNSUPPORTED);
    DURING(the.apart, RELAXED, on_another_thread(cuCtxSynchronize), UNSUPPORTED);
    DURING(the.apart, RELAXED, (cuEventRecord(the.event, the.apart), cuEventQuery(the.event)),
           CUDA_ERROR_CAPTURED_EVENT);
    DURING(the.blocking, RELAXED, busy(NULL, MS), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    DURING(the.blocking, RELAXED, cuStreamQuery(NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    DURING(the.apart, GLOBAL, busy(NULL, MS), CUDA_SUCCESS);
    CHECK_EQUAL(cuStreamBeginCapture_v2(NULL, GLOBAL), UNSUPPORTED);
}

Test(capture, asking_the_legacy_stream_fails_but_spoils_nothing)
{
    CUstreamCaptureStatus status = 0;
    OK(cuStreamBeginCapture_v2_ptsz(NULL, GLOBAL));
    CHECK_EQUAL(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    check_end(CU_STREAM_PER_THREAD, false);
}

Test(capture, two_cannot_merge)
{
    OK(cuStreamBeginCapture_v2(the.blocking, GLOBAL));
    OK(cuEventRecord(the.event, the.blocking));
    DURING(the.apart, GLOBAL, cuStreamWaitEvent(the.apart, the.event, 0),
           CUDA_ERROR_STREAM_CAPTURE_MERGE);
}

static CUresult query_in_mode(CUstreamCaptureMode mode)
{
    cuThreadExchangeStreamCaptureMode(&mode);
    CUresult result = cuStreamQuery(the.blocking);
    cuThreadExchangeStreamCaptureMode(&mode);
    return result;
}

static CUresult query(void)
{
    return cuEventQuery(the.event);
}

static CUresult local_query(void)
{
    return query_in_mode(LOCAL);
}

static CUresult end_capture(void)
{
    return cuStreamEndCapture(the.apart, NULL);
}

Test(capture, the_modes_decide_who_may_make_unsafe_calls)
{
    DURING(the.apart, GLOBAL, query(), UNSUPPORTED);
    DURING(the.apart, GLOBAL, cuMemFree_v2(the.data), UNSUPPORTED);
    DURING(the.apart, GLOBAL, on_another_thread(query), UNSUPPORTED);
    DURING(the.apart, GLOBAL, on_another_thread(local_query), CUDA_SUCCESS);
    DURING(the.apart, GLOBAL, query_in_mode(RELAXED), CUDA_SUCCESS);
    DURING(the.apart, LOCAL, local_query(), UNSUPPORTED);
    DURING(the.apart, LOCAL, on_another_thread(query), CUDA_SUCCESS);
    DURING(the.apart, RELAXED, query(), CUDA_SUCCESS);
    DURING(the.apart, LOCAL, on_another_thread(end_capture),
           CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}
