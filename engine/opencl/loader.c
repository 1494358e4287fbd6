/*
 * The route to the OpenCL loader. The library is not linked to it, so that a CUDA program needs no
 * OpenCL installed.
 */
#include "engine/opencl/cl.h"

#include "engine/os/error.h"
#include "engine/os/process.h"

#include <dlfcn.h>
#include <pthread.h>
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

static void load(void)
{
    if (hywait__cl.clFinish)
        return;
    /* Where the program is linked to OpenCL, we see the same functions as it does. */
    HYWAIT__NO_CANCEL;
    bool is_linked = dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL;
    void *loader = is_linked ? RTLD_DEFAULT : dlopen(LOADER, RTLD_NOW);
    if (!is_linked && !loader)
        return;
#define FIND(name) hywait__cl.name = (__typeof__(hywait__cl.name))dlsym(loader, #name);
    CALLS(FIND)
}

int hywait__cl_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return hywait__cl.clFinish ? 0 : hywait__fail(ELIBACC, "cannot load " LOADER);
}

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
