/* Events. Each stands for the marker of its latest record. */
#include "tools/simgpu/cuda/driver.h"

static void clean_up_event(void *object)
{
    sim_drop(((CUevent)object)->recorded);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    CHECK_VALUE(event && flags < 2 * CU_EVENT_INTERPROCESS);
    CHECK_VALUE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
    *event = cuda_create_handle(SIM_CUDA_EVENT, sizeof **event, timeline, clean_up_event);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    CUDA_CALL;
    TRY(cuda_check_handle(event, SIM_CUDA_EVENT));
    cuda_destroy_handle(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    CUDA_CALL;
    TRY(cuda_check_handle(event, SIM_CUDA_EVENT));
    TRY(cuda_resolve(&stream));
    CHECK_VALUE(flags <= CU_EVENT_RECORD_EXTERNAL);
    if (event->handle.timeline != stream->handle.timeline)
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags && !cuda_is_capturing(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    if (!flags && cuda_is_capturing(stream))
        return cuda_capture_record(stream, event);
    return cuda_submit(stream, &(struct cuda_operation){.records = event}, false);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, 0);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    TRY(cuda_check_handle(event, SIM_CUDA_EVENT));
    CHECK_VALUE(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (flags && !cuda_is_capturing(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    if (!flags && (cuda_is_capturing(stream) || event->captured.capture_id))
        return cuda_capture_dependency(stream, event);
    return cuda_submit(stream, &(struct cuda_operation){.awaits = event}, false);
}

static CUresult find_work(CUevent event, struct cuda_work *work)
{
    TRY(cuda_check_handle(event, SIM_CUDA_EVENT));
    TRY(cuda_check_event_wait(event));
    cuda_add_work(work, event->recorded);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    struct cuda_work work = {0};
    CUDA_CALL;
    TRY(find_work(event, &work));
    return cuda_query(work);
}

CUresult cuEventSynchronize(CUevent event)
{
    struct cuda_work work = {0};
    CUDA_CALL;
    TRY(find_work(event, &work));
    return cuda_wait(event->handle.timeline, work, event->flags & CU_EVENT_BLOCKING_SYNC);
}

static CUresult check_timed(CUevent event)
{
    TRY(cuda_check_handle(event, SIM_CUDA_EVENT));
    TRY(cuda_check_event_wait(event));
    bool timed = event->recorded && !(event->flags & CU_EVENT_DISABLE_TIMING);
    return timed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    CUDA_CALL;
    CHECK_VALUE(milliseconds);
    TRY(check_timed(start));
    TRY(check_timed(end));
    if (start->recorded->stage != SIM_SIGNALLED || end->recorded->stage != SIM_SIGNALLED)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(end->recorded->end_ns - start->recorded->end_ns) / (float)HYWAIT__MS;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
