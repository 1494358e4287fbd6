/* The handles that a program holds. */
#include "tools/simgpu/cuda/driver.h"

#include <search.h>

static void *live_handles; /* A tree, so that a bad handle is never read. */

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *cuda_create_handle(enum sim_kind kind, size_t size, struct cuda_timeline *timeline,
                         void (*clean_up)(void *))
{
    struct cuda_handle *handle = sim_create(kind, size, timeline, clean_up);
    handle->timeline = timeline;
    if (timeline)
        LIST_INSERT_HEAD(&timeline->handles, handle, link);
    if (!tsearch(handle, &live_handles, compare_addresses))
        sim_abort("out of memory");
    return handle;
}

void cuda_destroy_handle(void *handle)
{
    struct cuda_handle *destroyed = handle;
    tdelete(handle, &live_handles, compare_addresses);
    if (destroyed->timeline)
        LIST_REMOVE(destroyed, link);
    sim_unreference(handle);
}

CUresult cuda_check_handle(const void *handle, enum sim_kind kind)
{
    if (!handle)
        return CUDA_ERROR_INVALID_HANDLE;
    /* NVIDIA's driver may crash here, so a quiet error would hide the fault. */
    if (!tfind(handle, &live_handles, compare_addresses) || !sim_is(handle, kind))
        sim_abort("a CUDA handle is of the wrong kind, or was used after it or its context ended");
    const struct cuda_timeline *timeline = ((const struct cuda_handle *)handle)->timeline;
    return timeline ? timeline->error : CUDA_SUCCESS;
}

void cuda_replace(cl_event *place, cl_event command)
{
    sim_hold(command);
    sim_drop(*place);
    *place = command;
}
