/* The calls that may destroy a context, and with it every stream, event and kernel that it has. */
#include "tools/dropin/cuda/call.h"
#include "tools/dropin/cuda/fast_path.h"
#include "tools/dropin/cuda/streams.h"

/* After this, each thread that was asleep is in the driver's wait, or makes no call. */
static void prepare(struct cuda_context *context)
{
    fast_path_close(NULL); /* The driver may give its handle to a new stream at once. */
    gate_pass(&context->gate);
    context_pass_stream_gates(context);
    events_wake_sleepers();
    hywait__cu_context_doubt(&context->engine);
}

/* Another thread may already have retained it anew, under the same handle. */
static bool outlived_release(const struct cuda_context *context)
{
    int active = false;
    unsigned long long id = context->id;
    hywait__cu.cuDevicePrimaryCtxGetState(context->device, &(unsigned){0}, &active);
    if (active && hywait__cu.cuCtxGetId)
        hywait__cu.cuCtxGetId(context->engine.handle, &id);
    return active && id == context->id;
}

static CUresult tear_down(const struct call *call, CUcontext handle, bool only_if_last)
{
    struct cuda_context *context = context_begin_teardown(handle);
    if (context)
        prepare(context);
    kernels_forget();
    CUresult result = call_driver(call);
    kernels_forget();
    if (context) {
        bool destroyed = result == CUDA_SUCCESS && !(only_if_last && outlived_release(context));
        hywait__cu_context_settle(&context->engine, destroyed);
        if (destroyed)
            context_close(context);
    }
    context_end_teardown();
    return result;
}

CUresult destroy_context(const struct call *call)
{
    return tear_down(call, call_pointer(call, 0), false);
}

CUresult destroy_green_context(const struct call *call)
{
    CUcontext handle = NULL;
    if (hywait__cu.cuCtxFromGreenCtx && call_pointer(call, 0))
        hywait__cu.cuCtxFromGreenCtx(&handle, call_pointer(call, 0));
    return tear_down(call, handle, false);
}

/* Only retaining it tells its handle, and that creates nothing while it is active. */
static CUcontext primary_context(const struct call *call)
{
    CUdevice device = (CUdevice)call->words[0];
    CUcontext handle = NULL;
    int active = false;
    if (context_first() &&
        hywait__cu.cuDevicePrimaryCtxGetState(device, &(unsigned){0}, &active) == CUDA_SUCCESS &&
        active && hywait__cu.cuDevicePrimaryCtxRetain(&handle, device) == CUDA_SUCCESS)
        hywait__cu.cuDevicePrimaryCtxRelease_v2(device);
    return handle;
}

CUresult release_primary_context(const struct call *call)
{
    return tear_down(call, primary_context(call), true);
}

CUresult reset_primary_context(const struct call *call)
{
    return tear_down(call, primary_context(call), false);
}
