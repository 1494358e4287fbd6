/* Extension pointers come straight from the driver, so calls through them miss the layer. */
#include <CL/cl_ext.h>
#include <string.h>

#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/queues.h"

#define CREATE_QUEUE "clCreateCommandQueueWithPropertiesKHR"
#define ENQUEUE_PREFIX "clEnqueue"

static atomic_bool bypassed, has_old_library;

bool commands_may_bypass(void)
{
    return atomic_load_explicit(&bypassed, memory_order_relaxed);
}

bool queries_may_be_the_librarys(void)
{
    return atomic_load_explicit(&has_old_library, memory_order_relaxed);
}

static const cl_icd_dispatch *beneath_layer(void)
{
    return &hywait__cl;
}

/* This is how a program on OpenCL 1.2 gives a throttle hint. */
static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     const cl_queue_properties *properties, cl_int *error)
{
    cl_platform_id platform = NULL;
    clCreateCommandQueueWithPropertiesKHR_fn create = NULL;
    if (!hywait__cl.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL))
        create = hywait__cl.clGetExtensionFunctionAddressForPlatform(platform, CREATE_QUEUE);
    if (create)
        return queue_adopt(create(context, device, properties, error), properties);
    if (error)
        *error = CL_INVALID_DEVICE;
    return NULL;
}

static void *find_extension(cl_platform_id platform, const char *name)
{
    if (name && strcmp(name, HYWAIT__BENEATH_LAYER) == 0)
        return (void *)beneath_layer;
    if (name && strcmp(name, HYWAIT__OLD_BENEATH_LAYER) == 0) {
        has_old_library = true;
        return (void *)beneath_layer;
    }
    void *function = hywait__cl.clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!function || !name)
        return function;
    if (strncmp(name, ENQUEUE_PREFIX, strlen(ENQUEUE_PREFIX)) == 0)
        bypassed = true;
    return strcmp(name, CREATE_QUEUE) == 0 ? (void *)create_queue : function;
}

void intercept_extensions(cl_icd_dispatch *table)
{
    table->clGetExtensionFunctionAddressForPlatform = find_extension;
}
