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

/* Each entry: the result, the call, the handle that leads to the driver, parameters, arguments. */
#define FORWARD(type, call, handle, parameters, arguments) \
    type call parameters                                   \
    {                                                      \
        return DRIVER(handle)->call arguments;             \
    }

/* clang-format off */
FORWARD(cl_int, clGetPlatformInfo, p, (cl_platform_id p, cl_uint n, size_t s, void *v, size_t *r),
        (p, n, s, v, r))
FORWARD(cl_int, clGetDeviceInfo, d, (cl_device_id d, cl_uint n, size_t s, void *v, size_t *r),
        (d, n, s, v, r))
FORWARD(cl_int, clGetDeviceIDs, p,
        (cl_platform_id p, cl_device_type t, cl_uint n, cl_device_id *d, cl_uint *r),
        (p, t, n, d, r))
FORWARD(cl_context, clCreateContext, d[0],
        (const cl_context_properties *p, cl_uint n, const cl_device_id *d,
         void (*f)(const char *, const void *, size_t, void *), void *u, cl_int *e),
        (p, n, d, f, u, e))
FORWARD(cl_command_queue, clCreateCommandQueue, c,
        (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int *e), (c, d, p, e))
FORWARD(cl_int, clFinish, q, (cl_command_queue q), (q))
FORWARD(cl_int, clReleaseCommandQueue, q, (cl_command_queue q), (q))
FORWARD(void *, clGetExtensionFunctionAddressForPlatform, p, (cl_platform_id p, const char *n),
        (p, n))
/* clang-format on */
