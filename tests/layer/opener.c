/*
 * layer_opener [LOADER]...: lists the platforms of each loader in turn, waits three times on the
 * first, and closes it. With no argument it uses the loader that it is linked to.
 */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(name) ((__typeof__(&(name)))dlsym(loader, #name))

static void use(void *loader)
{
    cl_platform_id platforms[8];
    cl_device_id device;
    cl_uint count = 0;
    CALL(clGetPlatformIDs)(8, platforms, &count);
    for (cl_uint i = 0; i < count; i++) {
        char name[128];
        CALL(clGetPlatformInfo)(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        puts(name);
    }
    if (!count || CALL(clGetDeviceIDs)(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        exit(EXIT_FAILURE);
    static cl_context context;
    context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CALL(clCreateCommandQueue)(context, device, 0, NULL);
    for (int i = 0; i < 3; i++)
        if (CALL(clFinish)(queue) != CL_SUCCESS)
            exit(EXIT_FAILURE);
    CALL(clReleaseCommandQueue)(queue);
    const char *vendors = getenv("OCL_ICD_VENDORS");
    printf("OCL_ICD_VENDORS=%s\n", vendors ? vendors : "");
}

int main(int argc, char **argv)
{
    if (argc == 1)
        use(RTLD_DEFAULT);
    for (int i = 1; i < argc; i++) {
        void *loader = dlopen(argv[i], RTLD_NOW);
        if (!loader)
            return EXIT_FAILURE;
        use(loader);
        dlclose(loader);
    }
    return EXIT_SUCCESS;
}
