/* Following kernel objects and their arguments, and noting their launches. */
#include <stdlib.h>

#include "tools/dropin/kernel_family.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/queues.h"
#include "tools/dropin/opencl/releases.h"

#define LONGEST_NAME 1024

/* OpenCL lets one thread at a time set a kernel's arguments. */
struct kernel {
    atomic_uint references;
    const struct kernel_family *family;
    struct arguments arguments;
};

static struct hywait__map kernels;
static const char *unknown_name;

static inline struct kernel *find_kernel(cl_kernel handle)
{
    return hywait__map_get(&kernels, handle);
}

static struct kernel *claim_record(cl_kernel handle)
{
    struct kernel *kernel = find_kernel(handle); /* Stale, if it was released beneath the layer. */
    if (kernel || !(kernel = malloc(sizeof *kernel)) || hywait__map_put(&kernels, handle, kernel))
        return kernel;
    free(kernel);
    return NULL;
}

/* Without memory the kernel stays unknown, and its launches are noted under one name. */
static struct kernel *track(cl_kernel handle)
{
    char name[LONGEST_NAME] = "";
    if (!handle || hywait__cl.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, sizeof name - 1,
                                              name, NULL) != CL_SUCCESS)
        return NULL;
    struct kernel_family *family = kernel_family_named(name);
    struct kernel *kernel = family ? claim_record(handle) : NULL;
    if (kernel) {
        kernel->references = 1;
        kernel->family = family;
        kernel->arguments = (struct arguments){.history = family->history};
    }
    return kernel;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    cl_kernel handle = hywait__cl.clCreateKernel(program, name, error);
    track(handle);
    return handle;
}

static cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *handles, cl_uint *count)
{
    cl_uint own_count = 0;
    if (handles && !count)
        count = &own_count;
    cl_int result = hywait__cl.clCreateKernelsInProgram(program, room, handles, count);
    for (cl_uint i = 0; result == CL_SUCCESS && handles && i < *count && i < room; i++)
        track(handles[i]);
    return result;
}

static cl_kernel clone_kernel(cl_kernel source, cl_int *error)
{
    cl_kernel handle = hywait__cl.clCloneKernel(source, error);
    struct kernel *clone = track(handle), *original = find_kernel(source);
    if (clone && original)
        clone->arguments = original->arguments;
    return handle;
}

static cl_int retain_kernel(cl_kernel handle)
{
    struct kernel *kernel = find_kernel(handle);
    if (kernel)
        atomic_fetch_add(&kernel->references, 1);
    return hywait__cl.clRetainKernel(handle);
}

static cl_int release_kernel(cl_kernel handle)
{
    /* The record goes first: the driver may give the address to another thread at once. */
    struct kernel *kernel = find_kernel(handle);
    if (kernel && atomic_fetch_sub(&kernel->references, 1) == 1)
        free(hywait__map_remove(&kernels, handle));
    return hywait__cl.clReleaseKernel(handle);
}

static cl_int set_argument(cl_kernel handle, cl_uint index, size_t size, const void *value)
{
    cl_int result = hywait__cl.clSetKernelArg(handle, index, size, value);
    struct kernel *kernel = find_kernel(handle);
    if (kernel && result == CL_SUCCESS && index < ARGUMENTS_MAX)
        arguments_set(&kernel->arguments, index, size, value);
    return result;
}

static void note_launch(struct layer_queue *queue, cl_kernel handle, cl_uint dimensions,
                        const size_t *global_size, const size_t *local_size, const cl_event *event)
{
    if (queue_skips_note(queue))
        return;
    struct kernel *kernel = find_kernel(handle);
    struct argument_digest digest = {0};
    if (kernel) {
        digest = arguments_digest(&kernel->arguments);
        for (uint64_t left = kernel->arguments.handles; left; left &= left - 1)
            release_note_use(kernel->arguments.values[__builtin_ctzll(left)]);
    }
    struct hywait__work work =
        hywait__kernel_work(kernel ? kernel->family->name : unknown_name, digest.steady, dimensions,
                            global_size, local_size);
    work.measures[1] = digest.measure;
    queue_note_launch(queue, &work, kernel ? kernel->family->policy : NULL, event);
}

static cl_int launch(cl_command_queue handle, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global_size, const size_t *local_size,
                     cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    struct layer_queue *queue = queue_enter(handle);
    cl_int result = hywait__cl.clEnqueueNDRangeKernel(
        handle, kernel, dimensions, offset, global_size, local_size, wait_count, wait_list, event);
    if (queue && result == CL_SUCCESS)
        note_launch(queue, kernel, dimensions, global_size, local_size, event);
    return result;
}

static cl_int launch_task(cl_command_queue handle, cl_kernel kernel, cl_uint wait_count,
                          const cl_event *wait_list, cl_event *event)
{
    struct layer_queue *queue = queue_enter(handle);
    cl_int result = hywait__cl.clEnqueueTask(handle, kernel, wait_count, wait_list, event);
    if (queue && result == CL_SUCCESS)
        note_launch(queue, kernel, 0, NULL, NULL, event);
    return result;
}

void intercept_kernels(cl_icd_dispatch *table)
{
    unknown_name = hywait__intern("(unknown kernel)");
    table->clCreateKernel = create_kernel;
    table->clCreateKernelsInProgram = create_kernels;
    table->clCloneKernel = clone_kernel;
    table->clRetainKernel = retain_kernel;
    table->clReleaseKernel = release_kernel;
    table->clSetKernelArg = set_argument;
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueTask = launch_task;
}
