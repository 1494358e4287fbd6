#include "engine/cuda/source.h"

#include "engine/os/error.h"

#include <stdlib.h>

/* The low bits of an event's address say what it is. */
enum kind {
    PROGRAMS_EVENT,
    MARKER,
    WHOLE_STREAM,
    KINDS = 4
};

/* Creating an event takes many times as long as recording one, so a stream keeps its markers. */
struct hywait__cu_marker {
    CUevent event;
    atomic_uint references;
    struct hywait__cu_stream *stream; /* Held while the marker is in use. */
    struct hywait__cu_marker *next_spare;
};

static enum kind kind_of(const void *event)
{
    return (enum kind)((uintptr_t)event % KINDS);
}

static struct hywait__cu_marker *marker_of(void *event)
{
    return kind_of(event) == MARKER ? (void *)((char *)event - MARKER) : NULL;
}

/* NULL for an event of the program's. */
static struct hywait__cu_stream *stream_of(void *event)
{
    if (kind_of(event) == WHOLE_STREAM)
        return (void *)((char *)event - WHOLE_STREAM);
    return marker_of(event) ? marker_of(event)->stream : NULL;
}

void *hywait__cu_whole_stream(struct hywait__cu_stream *stream)
{
    return (char *)stream + WHOLE_STREAM;
}

static int32_t code_of(CUresult result)
{
    return -(int32_t)result;
}

static int fail(int32_t code, const char *doing)
{
    const char *name = NULL;
    CUresult result = (CUresult)-code;
    hywait__cu.cuGetErrorName(result, &name);
    hywait__describe_error(code, "%s failed with %s (%d)", doing, name ? name : "a CUDA error",
                           -code);
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return -ENOMEM;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_NOT_INITIALIZED:
        return -EINVAL;
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        return -EBUSY;
    default:
        return -EIO;
    }
}

static int32_t ask_driver(void *event)
{
    HYWAIT__CU_RELAXED;
    CUresult result =
        kind_of(event) == WHOLE_STREAM
            ? hywait__cu.cuStreamQuery(stream_of(event)->handle)
            : hywait__cu.cuEventQuery(marker_of(event) ? marker_of(event)->event : event);
    return result == CUDA_ERROR_NOT_READY ? HYWAIT__RUNNING : code_of(result);
}

static int32_t query(void *event)
{
    struct hywait__cu_stream *stream = stream_of(event);
    if (!stream)
        return ask_driver(event);
    enum hywait__cu_life life = hywait__cu_visit(stream->context);
    if (life != HYWAIT__CU_ALIVE)
        return life == HYWAIT__CU_IN_DOUBT ? HYWAIT__RUNNING
                                           : code_of(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    /* Nothing more can be learned of a destroyed stream, so the rest is the driver's wait. */
    bool is_gone = kind_of(event) == WHOLE_STREAM && stream->destroyed;
    int32_t status = is_gone ? HYWAIT__COMPLETE : ask_driver(event);
    hywait__cu_leave(stream->context);
    return status;
}

static int32_t block(void *event)
{
    const struct hywait__cu_stream *stream = stream_of(event);
    if (stream && stream->context->destroyed)
        return code_of(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    if (kind_of(event) == WHOLE_STREAM)
        return 0; /* It is only ever polled in front of the program's own call. */
    HYWAIT__CU_RELAXED;
    return code_of(
        hywait__cu.cuEventSynchronize(marker_of(event) ? marker_of(event)->event : event));
}

static int32_t retain_stream(void *stream)
{
    ((struct hywait__cu_stream *)stream)->references++;
    return 0;
}

static void release_stream(void *handle)
{
    struct hywait__cu_stream *stream = handle;
    if (--stream->references)
        return;
    bool is_alive = hywait__cu_visit(stream->context) == HYWAIT__CU_ALIVE;
    for (struct hywait__cu_marker *marker = stream->spare_markers, *next; marker; marker = next) {
        next = marker->next_spare;
        if (is_alive && marker->event)
            hywait__cu.cuEventDestroy_v2(marker->event);
        free(marker);
    }
    if (is_alive)
        hywait__cu_leave(stream->context);
    free(stream);
}

static void retain(void *event)
{
    if (marker_of(event))
        marker_of(event)->references++;
}

static void release(void *event)
{
    struct hywait__cu_marker *marker = marker_of(event);
    if (!marker || --marker->references)
        return;
    struct hywait__cu_stream *stream = marker->stream;
    hywait__lock(&stream->lock);
    marker->next_spare = stream->spare_markers;
    stream->spare_markers = marker;
    hywait__unlock(&stream->lock);
    release_stream(stream);
}

static struct hywait__cu_marker *take_marker(struct hywait__cu_stream *stream)
{
    hywait__lock(&stream->lock);
    struct hywait__cu_marker *marker = stream->spare_markers;
    if (marker)
        stream->spare_markers = marker->next_spare;
    hywait__unlock(&stream->lock);
    if (!marker && !(marker = calloc(1, sizeof *marker)))
        return NULL;
    marker->references = 1;
    marker->stream = stream;
    retain_stream(stream);
    return marker;
}

int32_t hywait__cu_check_capture(CUstream handle)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = hywait__cu.cuStreamIsCapturing(handle, &status);
    return code_of(result || status == CU_STREAM_CAPTURE_STATUS_NONE
                       ? result
                       : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

static int32_t record(const struct hywait__cu_stream *stream, struct hywait__cu_marker *marker)
{
    CUresult result = marker->event
                          ? CUDA_SUCCESS
                          : hywait__cu.cuEventCreate(&marker->event, CU_EVENT_DISABLE_TIMING);
    return code_of(result ? result : hywait__cu.cuEventRecord(marker->event, stream->handle));
}

/* Records the marker or, with none, synchronises. Either may need the stream's context current. */
static int32_t use_stream(const struct hywait__cu_stream *stream, struct hywait__cu_marker *marker)
{
    if (stream->thread && stream->thread != hywait__thread_number())
        return code_of(CUDA_ERROR_INVALID_HANDLE);
    CUcontext current = NULL;
    hywait__cu.cuCtxGetCurrent(&current);
    bool switches = current != stream->context->handle;
    int32_t code = switches ? code_of(hywait__cu.cuCtxPushCurrent_v2(stream->context->handle)) : 0;
    if (code)
        return code;
    HYWAIT__CU_RELAXED;
    code = hywait__cu_check_capture(stream->handle);
    if (!code)
        code = marker ? record(stream, marker)
                      : code_of(hywait__cu.cuStreamSynchronize(stream->handle));
    if (switches)
        hywait__cu.cuCtxPopCurrent_v2(&current);
    return code;
}

static int32_t mark(void *handle, void **event)
{
    struct hywait__cu_stream *stream = handle;
    struct hywait__cu_marker *marker = take_marker(stream);
    *event = NULL;
    if (!marker)
        return code_of(CUDA_ERROR_OUT_OF_MEMORY);
    int32_t code = code_of(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    if (hywait__cu_visit(stream->context) == HYWAIT__CU_ALIVE) {
        bool is_refused =
            stream->destroyed || (stream->admits_marker && !stream->admits_marker(stream->owner));
        code = is_refused ? code_of(CUDA_ERROR_NOT_PERMITTED) : use_stream(stream, marker);
        hywait__cu_leave(stream->context);
    }
    if (code)
        release((char *)marker + MARKER);
    else
        *event = (char *)marker + MARKER;
    return code;
}

static int32_t finish(void *handle, void *marker)
{
    const struct hywait__cu_stream *stream = handle;
    if (stream->context->destroyed)
        return code_of(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return marker ? block(marker) : use_stream(stream, NULL);
}

/* A launch needs no flush, and a host function is late and holds up its stream. */
const struct hywait__source hywait__cuda = {.query = query,
                                            .block = block,
                                            .fail = fail,
                                            .retain = retain,
                                            .release = release,
                                            .mark = mark,
                                            .finish = finish,
                                            .retain_stream = retain_stream,
                                            .release_stream = release_stream,
                                            .finish_fails_with_work = true};

bool hywait__cu_describe_stream(CUstream handle, struct hywait__cu_context *context,
                                struct hywait__stream *description)
{
    struct hywait__cu_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return false;
    *stream = (struct hywait__cu_stream){
        handle, context, handle == CU_STREAM_PER_THREAD ? hywait__thread_number() : 0,
        .references = 1};
    *description = (struct hywait__stream){&context->driver, stream, .in_order = true};
    return true;
}

int hywait__cu_unattached_target(CUevent event, struct hywait__target *target)
{
    static struct hywait__driver any_context = {.source = &hywait__cuda,
                                                .recognised = true,
                                                .wait = HYWAIT_DRIVER_SPINS,
                                                .prompt_callbacks = HYWAIT__NO};
    *target = (struct hywait__target){hywait__queue_unattached(), &any_context, .event = event};
    return target->queue ? 0 : hywait__fail(ENOMEM, "no memory to wait");
}
