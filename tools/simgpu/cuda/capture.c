/* Stream capture, and the calls that spoil it. */
#include "tools/simgpu/cuda/driver.h"

#include <stdlib.h>

struct capture {
    LIST_ENTRY(capture) link;
    uint64_t id, thread_id;
    CUstreamCaptureMode mode;
    CUstream origin;
    bool has_blocking_stream;
    bool invalidated;
    CUgraph graph;
};

static LIST_HEAD(, capture) captures;

static struct capture *capture_at(const struct cuda_place *place)
{
    struct capture *capture = LIST_FIRST(&captures);
    while (capture && capture->id != place->capture_id)
        capture = LIST_NEXT(capture, link);
    return capture;
}

static CUresult invalidate(struct capture *capture, CUresult error)
{
    capture->invalidated = true;
    return error;
}

static CUresult check_valid(const struct capture *capture)
{
    return capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    const struct cuda_thread *thread = cuda_thread();
    if (thread->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread_id == thread->id)
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult cuda_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link))
        if (forbids_unsafe_calls(each))
            result = invalidate(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

static bool bars(const struct capture *capture, CUstream stream)
{
    return capture->has_blocking_stream && stream == capture->origin->handle.timeline->legacy;
}

CUresult cuda_check_legacy_use(CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link))
        if (bars(each, stream))
            result = invalidate(each, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return result;
}

CUresult cuda_check_stream_wait(CUstream stream)
{
    struct capture *capture = capture_at(&stream->captured);
    if (capture)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(cuda_check_legacy_use(stream));
    return cuda_check_unsafe_call();
}

CUresult cuda_check_event_wait(CUevent event)
{
    struct capture *capture = capture_at(&event->captured);
    if (capture)
        return invalidate(capture, CUDA_ERROR_CAPTURED_EVENT);
    CHECK_VALUE(!event->captured.capture_id);
    return cuda_check_unsafe_call();
}

CUresult cuda_check_context_wait(const struct cuda_timeline *timeline)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link))
        if (each->origin->handle.timeline == timeline)
            result = invalidate(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result ? result : cuda_check_unsafe_call();
}

bool cuda_is_capturing(CUstream stream)
{
    return capture_at(&stream->captured) != NULL;
}

CUresult cuda_capture_operation(CUstream stream, const struct cuda_operation *operation)
{
    struct capture *capture = capture_at(&stream->captured);
    TRY(check_valid(capture));
    if (operation->launches)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    stream->captured.node =
        cuda_add_node(capture->graph, operation, stream->captured.node, CUDA_NO_NODE);
    return CUDA_SUCCESS;
}

CUresult cuda_capture_record(CUstream stream, CUevent event)
{
    TRY(check_valid(capture_at(&stream->captured)));
    event->captured = stream->captured;
    return CUDA_SUCCESS;
}

static void enter(struct capture *capture, CUstream stream, size_t node)
{
    stream->captured = (struct cuda_place){capture->id, node};
    capture->has_blocking_stream |= stream->queue->blocking;
}

CUresult cuda_capture_dependency(CUstream stream, CUevent event)
{
    struct capture *own = capture_at(&stream->captured), *other = capture_at(&event->captured);
    CHECK_VALUE(other || !event->captured.capture_id);
    if (own)
        TRY(check_valid(own));
    if (!other)
        return own && event->recorded ? invalidate(own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                                      : CUDA_SUCCESS;
    TRY(check_valid(other));
    if (cuda_is_legacy(stream))
        return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (own && own != other)
        return invalidate(own, invalidate(other, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    size_t node = own ? stream->captured.node : CUDA_NO_NODE;
    enter(other, stream, cuda_add_node(other->graph, NULL, node, event->captured.node));
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    CHECK_VALUE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    if (cuda_is_legacy(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (cuda_is_capturing(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = sim_allocate(sizeof *capture);
    *capture = (struct capture){.id = cuda_new_id(),
                                .thread_id = cuda_thread()->id,
                                .mode = mode,
                                .origin = stream,
                                .graph = cuda_create_graph()};
    LIST_INSERT_HEAD(&captures, capture, link);
    enter(capture, stream, CUDA_NO_NODE);
    return CUDA_SUCCESS;
}

/* The graph is destroyed unless it is asked for. */
static void end_capture(struct capture *capture, CUgraph *graph)
{
    if (graph)
        *graph = capture->graph;
    else
        cuda_destroy_handle(capture->graph);
    LIST_REMOVE(capture, link);
    free(capture);
}

void cuda_abandon_capture_from(CUstream stream)
{
    struct capture *capture = capture_at(&stream->captured);
    if (capture && capture->origin == stream)
        end_capture(capture, NULL);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    struct capture *capture = capture_at(&stream->captured);
    if (graph)
        *graph = NULL;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread_id != cuda_thread()->id)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    CUresult result = check_valid(capture);
    if (!result && !cuda_all_nodes_lead_to(capture->graph, stream->captured.node))
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    end_capture(capture, result ? NULL : graph);
    return result;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    CUDA_CALL;
    CHECK_VALUE(status);
    TRY(cuda_resolve(&stream));
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link))
        if (bars(each, stream))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = capture_at(&stream->captured);
    *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUDA_CALL;
    CHECK_VALUE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode before = cuda_thread()->capture_mode;
    cuda_thread()->capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
