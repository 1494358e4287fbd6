/* Contexts. */
#include "tools/simgpu/driver.h"

#include <string.h>

typedef void (*notify_fn)(const char *message, const void *details, size_t size, void *data);

bool sim_has_device(cl_context context, cl_device_id device)
{
    for (cl_uint i = 0; i < context->device_count; i++)
        if (context->devices[i] == device)
            return true;
    return false;
}

static cl_int measure_properties(const cl_context_properties *list, size_t *size)
{
    size_t length = 0;
    for (; list && list[length]; length += 2) {
        bool known =
            list[length] == CL_CONTEXT_PLATFORM || list[length] == CL_CONTEXT_INTEROP_USER_SYNC;
        if (!known || length > 2 || (length == 2 && list[0] == list[2]))
            return CL_INVALID_PROPERTY;
        if (list[length] == CL_CONTEXT_PLATFORM &&
            list[length + 1] != (cl_context_properties)sim_platform())
            return CL_INVALID_PLATFORM;
    }
    *size = list ? (length + 1) * sizeof *list : 0;
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices, notify_fn notify, void *data,
                                 cl_int *error)
{
    SIM_CALL;
    size_t properties_size = 0;
    cl_int fault = measure_properties(properties, &properties_size);
    if (fault)
        return sim_result(NULL, fault, error);
    if (!count || !devices || (data && !notify))
        return sim_result(NULL, CL_INVALID_VALUE, error);
    for (cl_uint i = 0; i < count; i++)
        if (!sim_is(devices[i], SIM_DEVICE_ID))
            return sim_result(NULL, CL_INVALID_DEVICE, error);
    cl_context context = sim_create(SIM_CONTEXT, sizeof *context, NULL, NULL);
    for (cl_uint i = 0; i < count; i++)
        if (!sim_has_device(context, devices[i]))
            context->devices[context->device_count++] = devices[i];
    if (properties)
        memcpy(context->properties, properties, properties_size);
    context->properties_size = properties_size;
    return sim_result(context, CL_SUCCESS, error);
}

static cl_context create_context_from_type(const cl_context_properties *properties,
                                           cl_device_type type, notify_fn notify, void *data,
                                           cl_int *error)
{
    cl_device_id devices[SIMGPU_MAX_DEVICES];
    cl_uint count = 0;
    cl_int fault =
        simgpu_dispatch()->clGetDeviceIDs(NULL, type, SIMGPU_MAX_DEVICES, devices, &count);
    if (fault)
        return sim_result(NULL, fault, error);
    return create_context(properties, count, devices, notify, data, error);
}

static cl_int context_info(cl_context context, cl_context_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(context, SIM_CONTEXT))
        return CL_INVALID_CONTEXT;
    switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, context->object.references);
    case CL_CONTEXT_NUM_DEVICES:
        return SIM_ANSWER(cl_uint, context->device_count);
    case CL_CONTEXT_DEVICES:
        return SIM_ANSWER_BYTES(context->devices, context->device_count * sizeof(cl_device_id));
    case CL_CONTEXT_PROPERTIES:
        return SIM_ANSWER_BYTES(context->properties, context->properties_size);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int add_destructor(cl_context context, void (*call)(cl_context, void *), void *data)
{
    SIM_CALL;
    if (!sim_is(context, SIM_CONTEXT))
        return CL_INVALID_CONTEXT;
    return sim_add_destructor(context, (sim_destructor_fn)call, data);
}

static cl_int retain_context(cl_context context)
{
    return sim_retain(context, SIM_CONTEXT, CL_INVALID_CONTEXT);
}

static cl_int release_context(cl_context context)
{
    return sim_release(context, SIM_CONTEXT, CL_INVALID_CONTEXT);
}

void sim_serve_contexts(cl_icd_dispatch *table)
{
    table->clCreateContext = create_context;
    table->clCreateContextFromType = create_context_from_type;
    table->clGetContextInfo = context_info;
    table->clSetContextDestructorCallback = add_destructor;
    table->clRetainContext = retain_context;
    table->clReleaseContext = release_context;
}
