#include "job.h"

#include <err.h>
#include <stdlib.h>

#define MAX_PLATFORMS 16

static const char *source = "kernel void square(global uint *out, uint first) {"
                            "    uint number = first + get_global_id(0);"
                            "    out[get_global_id(0)] = number * number;"
                            "}";

int check_hywait(int result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "hywait: %s", hywait_last_error());
    return result;
}

int check_system(int result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static void check_cl(cl_int code, const char *what)
{
    if (code != CL_SUCCESS)
        errx(EXIT_FAILURE, "%s failed with OpenCL error %d", what, code);
}

cl_uint list_devices(cl_device_id *devices, cl_uint capacity)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    cl_uint count = 0;
    check_cl(clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count), "finding a platform");
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS && count < capacity; i++) {
        cl_uint found = 0;
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, capacity - count, devices + count, &found);
        count += found;
    }
    if (count == 0)
        errx(EXIT_FAILURE, "there is no OpenCL device");
    return count < capacity ? count : capacity;
}

void job_open(struct job *job, cl_device_id device)
{
    cl_int code;
    job->context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check_cl(code, "clCreateContext");
    job->queue = clCreateCommandQueueWithProperties(job->context, device, NULL, &code);
    check_cl(code, "clCreateCommandQueueWithProperties");
    job->buffer = clCreateBuffer(job->context, CL_MEM_WRITE_ONLY, sizeof job->squares, NULL, &code);
    check_cl(code, "clCreateBuffer");
    cl_program program = clCreateProgramWithSource(job->context, 1, &source, NULL, &code);
    check_cl(code, "clCreateProgramWithSource");
    check_cl(clBuildProgram(program, 1, &device, "", NULL, NULL), "clBuildProgram");
    job->kernel = clCreateKernel(program, "square", &code);
    check_cl(code, "clCreateKernel");
    clReleaseProgram(program);
    check_cl(clSetKernelArg(job->kernel, 0, sizeof job->buffer, &job->buffer), "clSetKernelArg");
    check_hywait(hywait_attach(job->queue, NULL, &job->attached));
}

void job_close(struct job *job)
{
    hywait_detach(job->attached);
    clReleaseKernel(job->kernel);
    clReleaseMemObject(job->buffer);
    clReleaseCommandQueue(job->queue);
    clReleaseContext(job->context);
}

void job_start(struct job *job, cl_uint first, hywait_port *port, uint64_t user_data)
{
    size_t size = JOB_SIZE;
    cl_event read;
    job->first = first;
    check_cl(clSetKernelArg(job->kernel, 1, sizeof first, &first), "clSetKernelArg");
    check_hywait(
        hywait_enqueue_kernel(job->attached, job->kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
    check_cl(clEnqueueReadBuffer(job->queue, job->buffer, CL_FALSE, 0, sizeof job->squares,
                                 job->squares, 0, NULL, &read),
             "clEnqueueReadBuffer");
    check_hywait(hywait_name_work(job->attached, read, "read", sizeof job->squares));
    check_hywait(hywait_port_add(port, read, user_data, NULL));
    clReleaseEvent(read); /* The port has its own reference. */
}

void job_check(const struct job *job, cl_int status)
{
    check_cl(status, "the job");
    for (cl_uint i = 0; i < JOB_SIZE; i++)
        if (job->squares[i] != (job->first + i) * (job->first + i))
            errx(EXIT_FAILURE, "the square of %u came back as %u", job->first + i, job->squares[i]);
}
