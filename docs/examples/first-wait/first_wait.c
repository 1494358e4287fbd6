/*
 * Runs a kernel a hundred times, waiting for each through hywait, and prints what the waits cost.
 *
 *     cc first_wait.c -o first_wait $(pkg-config --cflags --libs hywait) && ./first_wait [POLICY]
 */
#include <hywait/hywait.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LAUNCHES 100
#define TICKS 1000000

/* The simulated GPU knows a kernel of this name, and takes a nanosecond for each tick. */
static const char *source = "kernel void busy(global uint *out, uint ticks) {"
                            "    for (volatile uint i = 0; i < ticks; i++) {}"
                            "    out[0] = ticks;"
                            "}";

static void run(cl_command_queue cl_queue, cl_kernel kernel, const char *policy)
{
    hywait_queue *queue;
    size_t items = 1;
    if (hywait_attach(cl_queue, policy, &queue) != 0)
        errx(EXIT_FAILURE, "%s", hywait_last_error());

    for (int i = 0; i < LAUNCHES; i++)
        if (hywait_enqueue_kernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL) != 0 ||
            hywait_finish(queue, HYWAIT_FOREVER, NULL) != 0)
            errx(EXIT_FAILURE, "%s", hywait_last_error());

    struct hywait_stats stats = {.size = sizeof stats};
    hywait_queue_stats(queue, &stats);
    printf("%" PRIu64 " waits: %.1f ms asleep, %.1f ms spinning, %.1f ms in the driver's wait\n",
           stats.waits, (double)stats.slept_ns / 1e6, (double)stats.spun_ns / 1e6,
           (double)stats.native_ns / 1e6);
    hywait_detach(queue);
}

/* The rest is plain OpenCL. A step that fails leaves NULL, which hywait then refuses. */
int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        errx(EXIT_FAILURE, "there is no OpenCL device");

    cl_uint ticks = TICKS, result = 0;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue cl_queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof result, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "busy", NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &out);
    clSetKernelArg(kernel, 1, sizeof ticks, &ticks);

    run(cl_queue, kernel, argc > 1 ? argv[1] : "balanced");

    clEnqueueReadBuffer(cl_queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseMemObject(out);
    clReleaseCommandQueue(cl_queue);
    clReleaseContext(context);
    return result == ticks ? EXIT_SUCCESS : EXIT_FAILURE;
}
