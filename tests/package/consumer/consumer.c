/* Someone else's program: it runs a kernel on a CPU device, and waits for it through hywait. */
#include <hywait/hywait.h>

#include <stdio.h>

static cl_device_id find_cpu(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16 && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    return device;
}

int main(void)
{
    const char *source = "__kernel void answer(__global int *out) { *out = 42; }";
    cl_device_id device = find_cpu();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue handle = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "answer", NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &out);

    hywait_queue *queue;
    cl_event event;
    size_t items = 1;
    if (hywait_attach(handle, "balanced", &queue) ||
        hywait_enqueue_kernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event) ||
        hywait_wait(event, HYWAIT_FOREVER, NULL, NULL)) {
        fprintf(stderr, "%s\n", hywait_last_error());
        return 1;
    }
    hywait_detach(queue);

    cl_int answer = 0;
    clEnqueueReadBuffer(handle, out, CL_TRUE, 0, sizeof answer, &answer, 0, NULL, NULL);
    return answer != 42;
}
