/*
 * The engine's calls to the driver, failing as any may: for want of host memory. Releases are left
 * alone, as their failure is a leak by itself, and so is retaining an event that is already held.
 */
#include "engine/opencl/cl.h"
#include "tests/faults/fault.h"

static cl_icd_dispatch real;

#define INFO size_t size, void *value, size_t *written
#define INFO_ARGUMENTS size, value, written
#define EVENTS cl_uint count, const cl_event *list

/* clang-format off */
#define CALLS_FOR_THE_ENGINE(X) \
    X(clGetPlatformInfo, (cl_platform_id of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetDeviceInfo, (cl_device_id of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetContextInfo, (cl_context of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetCommandQueueInfo, (cl_command_queue of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetKernelInfo, (cl_kernel of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetEventInfo, (cl_event of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clGetMemObjectInfo, (cl_mem of, cl_uint what, INFO), (of, what, INFO_ARGUMENTS)) \
    X(clFlush, (cl_command_queue queue), (queue)) \
    X(clEnqueueMarkerWithWaitList, (cl_command_queue queue, EVENTS, cl_event *event), \
      (queue, count, list, event))

#define CALLS_FOR_THE_PROGRAM_TOO(X) \
    X(clRetainCommandQueue, (cl_command_queue queue), (queue)) \
    X(clRetainKernel, (cl_kernel kernel), (kernel)) \
    X(clFinish, (cl_command_queue queue), (queue)) \
    X(clWaitForEvents, (EVENTS), (count, list)) \
    X(clSetEventCallback, \
      (cl_event event, cl_int state, void (*call)(cl_event, cl_int, void *), void *data), \
      (event, state, call, data)) \
    X(clSetKernelArgSVMPointer, (cl_kernel kernel, cl_uint index, const void *pointer), \
      (kernel, index, pointer)) \
    X(clBuildProgram, \
      (cl_program program, cl_uint count, const cl_device_id *devices, const char *options, \
       void (*call)(cl_program, void *), void *data), \
      (program, count, devices, options, call, data)) \
    X(clEnqueueNDRangeKernel, \
      (cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, \
       const size_t *global, const size_t *local, EVENTS, cl_event *event), \
      (queue, kernel, dimensions, offset, global, local, count, list, event))
/* clang-format on */

#define DEFINE(call, parameters, arguments)                 \
    static cl_int failing_##call parameters                 \
    {                                                       \
        cl_int error = FAULT(#call, CL_OUT_OF_HOST_MEMORY); \
        return error ? error : real.call arguments;         \
    }
CALLS_FOR_THE_ENGINE(DEFINE)
CALLS_FOR_THE_PROGRAM_TOO(DEFINE)

static void *failing_svm_alloc(cl_context context, cl_svm_mem_flags flags, size_t size,
                               cl_uint alignment)
{
    return FAULT("clSVMAlloc", CL_OUT_OF_HOST_MEMORY)
               ? NULL
               : real.clSVMAlloc(context, flags, size, alignment);
}

static cl_program failing_create_program(cl_context context, cl_uint count, const char **parts,
                                         const size_t *lengths, cl_int *error)
{
    *error = FAULT("clCreateProgramWithSource", CL_OUT_OF_HOST_MEMORY);
    return *error ? NULL : real.clCreateProgramWithSource(context, count, parts, lengths, error);
}

void fault_wrap_driver(bool beneath_drop_in)
{
    REQUIRE_OK(hywait__cl_load());
    real = hywait__cl;
#define INSTALL(call, ...) hywait__cl.call = failing_##call;
    CALLS_FOR_THE_ENGINE(INSTALL)
    if (beneath_drop_in)
        return;
    CALLS_FOR_THE_PROGRAM_TOO(INSTALL)
    hywait__cl.clSVMAlloc = failing_svm_alloc;
    hywait__cl.clCreateProgramWithSource = failing_create_program;
}
