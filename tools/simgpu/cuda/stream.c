/* Streams: created, legacy and per-thread. */
#include "tools/simgpu/cuda/driver.h"

#define HIGHEST_PRIORITY (-5)

static void clean_up_queue(void *object)
{
    LIST_REMOVE((struct cuda_queue *)object, link);
}

static void clean_up_stream(void *object)
{
    sim_unreference(((CUstream)object)->queue);
}

CUstream cuda_create_stream(struct cuda_timeline *timeline, unsigned flags)
{
    CUstream stream =
        cuda_create_handle(SIM_CUDA_STREAM, sizeof *stream, timeline, clean_up_stream);
    cl_device_id device = sim_device((unsigned)timeline->context->device);
    stream->id = cuda_new_id();
    stream->queue = (struct cuda_queue *)sim_create_queue(&timeline->core, device, 0,
                                                          sizeof *stream->queue, clean_up_queue);
    stream->queue->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    LIST_INSERT_HEAD(&timeline->queues, stream->queue, link);
    return stream;
}

static CUstream per_thread_stream(struct cuda_timeline *timeline)
{
    CUstream stream = LIST_FIRST(&timeline->per_thread_streams);
    while (stream && stream->thread_id != cuda_thread()->id)
        stream = LIST_NEXT(stream, in_per_thread);
    if (!stream) {
        stream = cuda_create_stream(timeline, CU_STREAM_DEFAULT);
        stream->thread_id = cuda_thread()->id;
        LIST_INSERT_HEAD(&timeline->per_thread_streams, stream, in_per_thread);
    }
    return stream;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult cuda_resolve(CUstream *stream)
{
    struct cuda_timeline *timeline = NULL;
    if (!is_default(*stream))
        return cuda_check_handle(*stream, SIM_CUDA_STREAM);
    TRY(cuda_current(&timeline));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(timeline) : timeline->legacy;
    return CUDA_SUCCESS;
}

/* The priority is reported back, but changes no timing. */
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    CHECK_VALUE(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = cuda_create_stream(timeline, flags);
    (*stream)->priority = (int)hywait__min(hywait__max(priority, HIGHEST_PRIORITY), 0);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    CUDA_CALL;
    if (is_default(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(cuda_resolve(&stream));
    cuda_abandon_capture_from(stream);
    cuda_destroy_handle(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    TRY(cuda_check_stream_wait(stream));
    return cuda_query(cuda_work_of_stream(stream));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    TRY(cuda_check_stream_wait(stream));
    struct cuda_timeline *timeline = stream->handle.timeline;
    return cuda_wait(timeline, cuda_work_of_stream(stream), cuda_context_sleeps(timeline));
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    CUDA_CALL;
    CHECK_VALUE(context);
    TRY(cuda_resolve(&stream));
    *context = stream->handle.timeline->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    return cuStreamGetCtx(stream, context);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    CUDA_CALL;
    CHECK_VALUE(flags);
    TRY(cuda_resolve(&stream));
    *flags = stream->queue->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    CUDA_CALL;
    CHECK_VALUE(priority);
    TRY(cuda_resolve(&stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    CUDA_CALL;
    CHECK_VALUE(id);
    TRY(cuda_resolve(&stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}
