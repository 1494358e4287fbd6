/*
 * An OpenCL program that knows nothing of hywait. It launches a kernel and reads its result, 200
 * times over, or as many as its argument says.
 *
 *     cc plain.c -o plain -lOpenCL && hywait run --report -- ./plain
 */
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <err.h>
#include <stdlib.h>

#define LAUNCHES 200
#define TICKS 1000000

/* The simulated GPU knows a kernel of this name, and takes a nanosecond for each tick. */
static const char *source = "kernel void busy(global uint *out, uint ticks) {"
                            "    for (volatile uint i = 0; i < ticks; i++) {}"
                            "    out[0] = ticks;"
                            "}";

int main(int argc, char **argv)
{
    long launches = argc > 1 ? strtol(argv[1], NULL, 10) : LAUNCHES;
    if (launches < 1)
        errx(EXIT_FAILURE, "usage: plain [LAUNCHES]");

    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        errx(EXIT_FAILURE, "there is no OpenCL device");

    /* A step that fails leaves NULL, which the first launch then refuses. */
    cl_uint ticks = TICKS;
    size_t items = 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof ticks, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "busy", NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &out);
    clSetKernelArg(kernel, 1, sizeof ticks, &ticks);

    for (long i = 0; i < launches; i++) {
        cl_uint result = 0;
        cl_int code = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
        if (code == CL_SUCCESS)
            code =
                clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
        if (code != CL_SUCCESS || result != ticks)
            errx(EXIT_FAILURE, "launch %ld gave %u, with OpenCL code %d", i, result, code);
    }

    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseMemObject(out);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
