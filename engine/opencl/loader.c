/*
 * The route to the OpenCL loader. The library is not linked to it, so that a CUDA program needs no
 * OpenCL installed.
 */
#include "engine/opencl/cl.h"

#include "engine/os/error.h"
#include "engine/os/lock.h"
#include "engine/os/process.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define LOADER "libOpenCL.so.1"

/* clang-format off */
#define CALLS(X) \
    X(clGetPlatformInfo) X(clGetDeviceInfo) X(clGetContextInfo) \
    X(clGetCommandQueueInfo) X(clRetainCommandQueue) X(clReleaseCommandQueue) \
    X(clGetEventInfo) X(clRetainEvent) X(clReleaseEvent) \
    X(clSetEventCallback) X(clWaitForEvents) X(clFlush) \
    X(clFinish) X(clEnqueueMarkerWithWaitList) X(clEnqueueNDRangeKernel) \
    X(clGetKernelInfo) X(clRetainKernel) X(clReleaseKernel) \
    X(clSetKernelArg) X(clSetKernelArgSVMPointer) X(clCreateProgramWithSource) \
    X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clReleaseMemObject) \
    X(clSVMAlloc) X(clSVMFree) X(clEnqueueSVMFree) \
    X(clGetExtensionFunctionAddressForPlatform)
/* clang-format on */

cl_icd_dispatch hywait__cl;

static const cl_icd_dispatch *_Atomic waits = &hywait__cl;

static atomic_bool has_tried;

/* The lookups are outside the lock: a constructor that holds the loader's own may come here too. */
static void load(void)
{
    static struct hywait__lock lock;
    HYWAIT__NO_CANCEL;
    hywait__lock(&lock);
    if (hywait__cl.clFinish)
        has_tried = true;
    hywait__unlock(&lock);
    if (has_tried)
        return;

    /* Where the program is linked to OpenCL, we see the same functions as it does. */
    bool is_linked = dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL;
    void *loader = is_linked ? RTLD_DEFAULT : dlopen(LOADER, RTLD_NOW);
    cl_icd_dispatch found = {0};
#define FIND(name) found.name = (__typeof__(found.name))dlsym(loader, #name);
    if (is_linked || loader) {
        CALLS(FIND)
    }
    hywait__lock(&lock);
    if (!has_tried)
        hywait__cl = found;
    has_tried = true;
    hywait__unlock(&lock);
}

int hywait__cl_load(void)
{
    if (!has_tried)
        load();
    return hywait__cl.clFinish ? 0 : hywait__fail(ELIBACC, "cannot load " LOADER);
}

void hywait__cl_meet_platform(cl_platform_id platform)
{
    void *beneath =
        hywait__cl.clGetExtensionFunctionAddressForPlatform(platform, HYWAIT__BENEATH_LAYER);
    if (!beneath)
        beneath = hywait__cl.clGetExtensionFunctionAddressForPlatform(platform,
                                                                      HYWAIT__OLD_BENEATH_LAYER);
    if (beneath)
        atomic_store(&waits, ((hywait__beneath_layer_fn)beneath)());
}

const cl_icd_dispatch *hywait__cl_waits(void)
{
    return atomic_load(&waits);
}
