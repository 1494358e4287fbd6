/*
 * A loader without layers that finds drivers as CUDA's does: OCL_ICD_FILENAMES, then the folder
 * OCL_ICD_VENDORS, unsorted. With MOCK_LOADER_REVERSES it follows a rule that no other loader does.
 */
#pragma GCC visibility push(default)
#include <CL/cl_icd.h>
#pragma GCC visibility pop

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER(handle) (*(const cl_icd_dispatch **)(handle))

static cl_platform_id found[8];
static cl_uint found_count;

static void add_driver(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    clIcdGetPlatformIDsKHR_fn list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    if (list && found_count < 8 && list(1, &found[found_count], NULL) == CL_SUCCESS)
        found_count++;
}

static void find_drivers(void)
{
    const char *named = getenv("OCL_ICD_FILENAMES"), *vendors = getenv("OCL_ICD_VENDORS");
    for (char *rest = named ? strdupa(named) : NULL; rest;)
        add_driver(strsep(&rest, ":"));
    char text[4096];
    glob_t files = {0};
    snprintf(text, sizeof text, "%s*.icd", vendors ? vendors : "/etc/OpenCL/vendors/");
    glob(text, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        if (file && fscanf(file, "%4095[^\n]", text) == 1)
            add_driver(text);
        if (file)
            fclose(file);
    }
    globfree(&files);
}

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    if (!found_count)
        find_drivers();
    for (cl_uint i = 0; i < found_count && i < num_entries; i++)
        platforms[i] = found[getenv("MOCK_LOADER_REVERSES") ? found_count - 1 - i : i];
    if (num_platforms)
        *num_platforms = found_count;
    return found_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name,
                         size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    return DRIVER(platform)->clGetPlatformInfo(platform, param_name, param_value_size, param_value,
                                               param_value_size_ret);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    return DRIVER(device)->clGetDeviceInfo(device, param_name, param_value_size, param_value,
                                           param_value_size_ret);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries,
                      cl_device_id *devices, cl_uint *num_devices)
{
    return DRIVER(platform)->clGetDeviceIDs(platform, device_type, num_entries, devices,
                                            num_devices);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices,
                           const cl_device_id *devices,
                           void (*pfn_notify)(const char *, const void *, size_t, void *),
                           void *user_data, cl_int *errcode_ret)
{
    return DRIVER(*devices)->clCreateContext(properties, num_devices, devices, pfn_notify,
                                             user_data, errcode_ret);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *errcode_ret)
{
    return DRIVER(context)->clCreateCommandQueue(context, device, properties, errcode_ret);
}

cl_int clFinish(cl_command_queue command_queue)
{
    return DRIVER(command_queue)->clFinish(command_queue);
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue)
{
    return DRIVER(command_queue)->clReleaseCommandQueue(command_queue);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *func_name)
{
    return DRIVER(platform)->clGetExtensionFunctionAddressForPlatform(platform, func_name);
}
