/* Contexts, primary and created, and each thread's stack of them. */
#include "tools/simgpu/cuda/driver.h"

static struct CUctx_st primaries[SIMGPU_MAX_DEVICES];
static SLIST_HEAD(, CUctx_st) created;

static void begin_life(CUcontext context, CUdevice device)
{
    struct cuda_timeline *timeline = sim_create(SIM_CONTEXT, sizeof *timeline, NULL, NULL);
    context->device = device;
    context->timeline = timeline;
    timeline->context = context;
    timeline->id = cuda_new_id();
    timeline->legacy = cuda_create_stream(timeline, CU_STREAM_DEFAULT);
    timeline->graph_queue = sim_create_queue(&timeline->core, sim_device((unsigned)device),
                                             CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                                             sizeof *timeline->graph_queue, NULL);
}

void cuda_fail(struct cuda_timeline *timeline, CUresult error, int64_t when_ns)
{
    timeline->error = error;
    for (cl_event command = LIST_FIRST(&timeline->core.running); command;
         command = LIST_NEXT(command, in_running))
        sim_end_early(command, when_ns);
}

static void end_life(CUcontext context)
{
    struct cuda_timeline *timeline = context->timeline;
    if (!timeline)
        return;
    context->timeline = NULL;
    cuda_fail(timeline, CUDA_ERROR_CONTEXT_IS_DESTROYED, sim.now_ns);
    cuda_free_memory_of(timeline);
    while (!LIST_EMPTY(&timeline->handles)) {
        void *handle = LIST_FIRST(&timeline->handles);
        if (sim_is(handle, SIM_CUDA_STREAM))
            cuda_abandon_capture_from(handle);
        cuda_destroy_handle(handle);
    }
    sim_unreference(timeline->graph_queue);
    sim_unreference(timeline);
}

static CUresult check_context(CUcontext context)
{
    CUcontext known = SLIST_FIRST(&created);
    if (context && (uintptr_t)context - (uintptr_t)primaries < sizeof primaries)
        return CUDA_SUCCESS;
    while (known && known != context)
        known = SLIST_NEXT(known, link);
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUcontext current_context(void)
{
    const struct cuda_thread *thread = cuda_thread();
    return thread->depth ? thread->contexts[thread->depth - 1] : NULL;
}

/* NULL stands for the current context. */
static CUresult find_timeline(CUcontext context, struct cuda_timeline **timeline)
{
    if (context)
        TRY(check_context(context));
    else
        context = current_context();
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *timeline = context->timeline;
    return *timeline ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuda_current(struct cuda_timeline **timeline)
{
    TRY(find_timeline(NULL, timeline));
    return (*timeline)->error;
}

static bool are_valid_flags(unsigned flags)
{
    return flags <= CU_CTX_FLAGS_MASK && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUDA_CALL;
    CHECK_VALUE(context);
    TRY(cuda_check_device(device));
    *context = &primaries[device];
    primaries[device].retains++;
    if (!primaries[device].timeline)
        begin_life(*context, device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    CUDA_CALL;
    TRY(cuda_check_device(device));
    if (!primaries[device].retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primaries[device].retains == 0)
        end_life(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    CUDA_CALL;
    TRY(cuda_check_device(device));
    end_life(&primaries[device]);
    primaries[device].flags = 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    CUDA_CALL;
    TRY(cuda_check_device(device));
    CHECK_VALUE(are_valid_flags(flags));
    primaries[device].flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    return cuDevicePrimaryCtxReset_v2(device);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags)
{
    return cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    CUDA_CALL;
    CHECK_VALUE(flags && active);
    TRY(cuda_check_device(device));
    *flags = primaries[device].flags;
    *active = primaries[device].timeline != NULL;
    return CUDA_SUCCESS;
}

static void push(CUcontext context)
{
    struct cuda_thread *thread = cuda_thread();
    if (thread->depth == SIM_COUNT(thread->contexts))
        sim_abort("a thread has pushed too many CUDA contexts");
    thread->contexts[thread->depth++] = context;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    CUDA_CALL;
    CHECK_VALUE(context && are_valid_flags(flags));
    TRY(cuda_check_device(device));
    *context = sim_allocate(sizeof **context);
    (*context)->flags = flags;
    SLIST_INSERT_HEAD(&created, *context, link);
    begin_life(*context, device);
    push(*context);
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device)
{
    return affinities && count ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, SIM_IGNORED CUctxCreateParams *parameters,
                        unsigned flags, CUdevice device)
{
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    CUDA_CALL;
    CHECK_VALUE(context);
    TRY(check_context(context));
    if (!context->timeline || context == &primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    end_life(context);
    cuda_thread()->depth -= current_context() == context;
    return CUDA_SUCCESS;
}

/* There is no way to make a green context here. */
CUresult cuCtxFromGreenCtx(SIM_IGNORED CUcontext *context, SIM_IGNORED CUgreenCtx green)
{
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    CUDA_CALL;
    CHECK_VALUE(context);
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    CUDA_CALL;
    if (context)
        TRY(check_context(context));
    cuda_thread()->depth -= current_context() != NULL;
    if (context)
        push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CUDA_CALL;
    CHECK_VALUE(context);
    TRY(check_context(context));
    push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    CUDA_CALL;
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current_context();
    cuda_thread()->depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    CHECK_VALUE(flags);
    TRY(find_timeline(NULL, &timeline));
    *flags = timeline->context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    CHECK_VALUE(device);
    TRY(find_timeline(context, &timeline));
    *device = timeline->context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    CHECK_VALUE(id);
    TRY(find_timeline(context, &timeline));
    *id = timeline->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(find_timeline(context, &timeline));
    TRY(timeline->error);
    TRY(cuda_check_context_wait(timeline));
    return cuda_wait(timeline, cuda_work_of_context(timeline), cuda_context_sleeps(timeline));
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}
