/* What both examples need. Each function ends the program if it meets an error. */
#ifndef DEVICE_H
#define DEVICE_H

#include <hywait/hywait.h>

#include <err.h>

static inline int check(int result)
{
    if (result < 0)
        errx(1, "hywait: %s", hywait_last_error());
    return result;
}

static inline void check_cl(cl_int code, const char *what)
{
    if (code != CL_SUCCESS)
        errx(1, "%s failed with OpenCL error %d", what, code);
}

/* A GPU if there is one. */
static inline cl_device_id find_device(void)
{
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    check_cl(clGetPlatformIDs(16, platforms, &count), "clGetPlatformIDs");
    for (size_t type = 0; type < 2; type++)
        for (cl_uint i = 0; i < count && i < 16; i++)
            if (clGetDeviceIDs(platforms[i], types[type], 1, &device, NULL) == CL_SUCCESS)
                return device;
    errx(1, "no OpenCL device was found");
}

#endif
