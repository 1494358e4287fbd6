/* The symbols that loaders look for. */
#include "tools/simgpu/simgpu.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED cl_int clIcdGetPlatformIDsKHR(cl_uint num_entries, cl_platform_id *platforms,
                                       cl_uint *num_platforms)
{
    return simgpu_dispatch()->clGetPlatformIDs(num_entries, platforms, num_platforms);
}

EXPORTED cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name,
                                  size_t param_value_size, void *param_value,
                                  size_t *param_value_size_ret)
{
    return simgpu_dispatch()->clGetPlatformInfo(platform, param_name, param_value_size, param_value,
                                                param_value_size_ret);
}

EXPORTED void *clGetExtensionFunctionAddress(const char *func_name)
{
    return simgpu_dispatch()->clGetExtensionFunctionAddress(func_name);
}
