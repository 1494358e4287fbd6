/*
 * hywait-platforms LOADER: lists the platforms and devices that a loader gives, and then says
 * whether the layer is in place. It links no loader, so it sees what any program would.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/opencl/cl.h"
#include "tools/dropin/opencl/front/platforms.h"

#define MAX_LISTED 256
#define CALL(name) ((__typeof__(&(name)))find(#name))

static void *loader;

static void *find(const char *name)
{
    void *function = loader ? dlsym(loader, name) : NULL;
    if (!function) {
        printf("%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return function;
}

static void list_platform(cl_platform_id platform)
{
    char name[512] = "", version[512] = "";
    CALL(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    CALL(clGetPlatformInfo)(platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    printf("%s (%s):", name, version);

    cl_device_id devices[MAX_LISTED];
    cl_uint count = 0;
    CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, MAX_LISTED, devices, &count);
    for (cl_uint i = 0; i < count && i < MAX_LISTED; i++) {
        CALL(clGetDeviceInfo)(devices[i], CL_DEVICE_NAME, sizeof name - 1, name, NULL);
        printf(" [%s]", name);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s LOADER\n", argv[0]);
        return EXIT_FAILURE;
    }
    (void)!freopen("/dev/null", "w",
                   stderr); /* The program will get the drivers' remarks itself. */
    loader = dlopen(argv[1], RTLD_LAZY);
    cl_platform_id platforms[MAX_LISTED];
    cl_uint count = 0;
    CALL(clGetPlatformIDs)(MAX_LISTED, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_LISTED; i++)
        list_platform(platforms[i]);

    __typeof__(&clGetExtensionFunctionAddressForPlatform) find_extension =
        dlsym(loader, "clGetExtensionFunctionAddressForPlatform");
    if (count && find_extension && find_extension(platforms[0], HYWAIT__BENEATH_LAYER))
        fputs(PLATFORMS_LAYERED, stdout);
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* Drivers can be slow to shut down. */
}
