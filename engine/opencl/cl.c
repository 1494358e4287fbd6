#include "engine/opencl/cl.h"

#include <stdatomic.h>

static const cl_icd_dispatch *_Atomic waits = &hywait__cl;

void hywait__cl_meet_platform(cl_platform_id platform)
{
    hywait__beneath_layer_fn beneath =
        (hywait__beneath_layer_fn)hywait__cl.clGetExtensionFunctionAddressForPlatform(
            platform, HYWAIT__BENEATH_LAYER);
    if (beneath)
        atomic_store(&waits, beneath());
}

const cl_icd_dispatch *hywait__cl_waits(void)
{
    return atomic_load(&waits);
}
