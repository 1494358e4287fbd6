/* The platform, and the functions that are found by name. */
#include "tools/simgpu/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct _cl_platform_id {
    struct sim_object object;
};

static struct _cl_platform_id the_platform;
static bool misconfigured;

cl_platform_id sim_platform(void)
{
    return &the_platform;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    if ((platforms && !room) || (!platforms && !count))
        return CL_INVALID_VALUE;
    if (count)
        *count = !misconfigured;
    if (misconfigured)
        return CL_PLATFORM_NOT_FOUND_KHR;
    if (platforms)
        platforms[0] = &the_platform;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, SIM_INFO_PARAMETERS)
{
    static const cl_name_version extensions[] = {
        {CL_MAKE_VERSION(1, 0, 0), "cl_khr_icd"},
        {CL_MAKE_VERSION(1, 0, 0), "cl_khr_throttle_hints"},
        {CL_MAKE_VERSION(1, 0, 0), "cl_khr_create_command_queue"}};
    if (platform && platform != &the_platform)
        return CL_INVALID_PLATFORM;
    switch (name) {
    case CL_PLATFORM_PROFILE:
        return SIM_ANSWER_TEXT("FULL_PROFILE");
    case CL_PLATFORM_VERSION:
        return SIM_ANSWER_TEXT("OpenCL 3.0 simgpu");
    case CL_PLATFORM_NUMERIC_VERSION:
        return SIM_ANSWER(cl_version, CL_MAKE_VERSION(3, 0, 0));
    case CL_PLATFORM_NAME:
        return SIM_ANSWER_TEXT(SIMGPU_PLATFORM_NAME);
    case CL_PLATFORM_VENDOR:
        return SIM_ANSWER_TEXT("hywait");
    case CL_PLATFORM_EXTENSIONS:
        return SIM_ANSWER_TEXT("cl_khr_icd cl_khr_throttle_hints cl_khr_create_command_queue");
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
        return SIM_ANSWER_BYTES(extensions, sizeof extensions);
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
        return SIM_ANSWER(cl_ulong, 0);
    case CL_PLATFORM_ICD_SUFFIX_KHR:
        return SIM_ANSWER_TEXT("SIMGPU");
    default:
        return CL_INVALID_VALUE;
    }
}

static void *find_function(const char *name)
{
    const struct {
        const char *name;
        void *address;
    } functions[] = {
        {"clIcdGetPlatformIDsKHR", (void *)list_platforms},
        {"clGetPlatformInfo", (void *)platform_info},
        {"clCreateCommandQueueWithPropertiesKHR",
         (void *)simgpu_dispatch()->clCreateCommandQueueWithProperties},
        {"clCreateBufferNV", (void *)sim_create_buffer_nv},
        {SIMGPU_GET_CONTROL, (void *)simgpu_control},
    };
    for (size_t i = 0; name && i < SIM_COUNT(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].address;
    return NULL;
}

static void *find_platform_function(cl_platform_id platform, const char *name)
{
    return platform == &the_platform ? find_function(name) : NULL;
}

static cl_int unload_compiler(cl_platform_id platform)
{
    return platform == &the_platform ? CL_SUCCESS : CL_INVALID_PLATFORM;
}

void sim_serve_platform(cl_icd_dispatch *table)
{
    /* A test that asked for a quirk must not run without it, so a bad word hides the platform. */
    const char *fault = sim_set_quirks(getenv(SIMGPU_VARIABLE));
    if (fault)
        fprintf(stderr, "%s: %s\n", SIMGPU_VARIABLE, fault);
    misconfigured = fault != NULL;
    the_platform.object = (struct sim_object){.dispatch = table, .kind = SIM_PLATFORM};
    table->clGetPlatformIDs = list_platforms;
    table->clGetPlatformInfo = platform_info;
    table->clGetExtensionFunctionAddress = find_function;
    table->clGetExtensionFunctionAddressForPlatform = find_platform_function;
    table->clUnloadPlatformCompiler = unload_compiler;
}
