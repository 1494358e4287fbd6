/* What differs between devices: the memory that a mailbox uses, and how its kernel is built. */
#include "engine/opencl/mailbox/mailbox.h"
#include "engine/opencl/source.h"
#include "engine/os/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVIDIA_LOCATION_HOST 1 /* CL_MEM_LOCATION_HOST_NV, of cl_nv_create_buffer. */
#define WIRE_ALIGNMENT 128

typedef cl_mem(CL_API_CALL *create_buffer_nv_fn)(cl_context, cl_mem_flags, cl_bitfield, size_t,
                                                 void *, cl_int *);

struct device {
    cl_device_id id;
    cl_context context;
    create_buffer_nv_fn create_buffer_nv; /* NULL if SVM will serve. */
};

static const char kernel_header[] = {
#include "mailbox_cl.inc"
    '\0'};

const char *hywait_mailbox_source(void)
{
    return kernel_header;
}

static bool has_svm_atomics(cl_device_id device)
{
    const cl_device_svm_capabilities needed =
        CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;
    cl_device_svm_capabilities offered = 0; /* Devices before OpenCL 2.0 refuse the question. */
    hywait__cl.clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof offered, &offered, NULL);
    return (offered & needed) == needed;
}

static create_buffer_nv_fn find_create_buffer_nv(cl_device_id device)
{
    cl_platform_id platform = NULL;
    hywait__cl.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    if (!platform)
        return NULL;
    return (create_buffer_nv_fn)hywait__cl.clGetExtensionFunctionAddressForPlatform(
        platform, "clCreateBufferNV");
}

static int examine_device(const hywait_queue *queue, struct device *device)
{
    *device = (struct device){0};
    cl_int code = hywait__cl.clGetCommandQueueInfo(queue->stream, CL_QUEUE_DEVICE,
                                                   sizeof device->id, &device->id, NULL);
    if (code == CL_SUCCESS)
        code = hywait__cl.clGetCommandQueueInfo(queue->stream, CL_QUEUE_CONTEXT,
                                                sizeof device->context, &device->context, NULL);
    if (code != CL_SUCCESS)
        return hywait__fail_cl(code, "clGetCommandQueueInfo");
    if (has_svm_atomics(device->id))
        return 0;
    device->create_buffer_nv = find_create_buffer_nv(device->id);
    if (!device->create_buffer_nv)
        return hywait__fail(ENOTSUP, "mailboxes are unsupported on this device: it has neither "
                                     "fine-grained SVM atomics nor NVIDIA's host-located buffers");
    return 0;
}

/* SVM atomics need OpenCL C 2.0 or later, which no compiler chooses by itself. */
static const char *language_option(const struct device *device)
{
    char version[256] = "";
    if (device->create_buffer_nv)
        return "";
    hywait__cl.clGetDeviceInfo(device->id, CL_DEVICE_VERSION, sizeof version, version, NULL);
    return strncmp(version, "OpenCL 2.", 9) == 0 ? "-cl-std=CL2.0" : "-cl-std=CL3.0";
}

static int fail_with_log(cl_program program, cl_device_id device)
{
    size_t size = 0;
    hywait__cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        hywait__cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    hywait__describe_error(CL_BUILD_PROGRAM_FAILURE, "the kernel does not compile: %s",
                           log ? log : "no memory for the log");
    free(log);
    return -ENOEXEC;
}

static int compile(cl_program program, const struct device *device, const char *options)
{
    char *all_options;
    if (asprintf(&all_options, "%s %s", language_option(device), options) < 0)
        return hywait__fail(ENOMEM, "no memory for the build options");
    cl_int code = hywait__cl.clBuildProgram(program, 1, &device->id, all_options, NULL, NULL);
    free(all_options);
    if (code == CL_BUILD_PROGRAM_FAILURE)
        return fail_with_log(program, device->id);
    return code == CL_SUCCESS ? 0 : hywait__fail_cl(code, "clBuildProgram");
}

int hywait_mailbox_build(hywait_queue *queue, const char *source, const char *options,
                         cl_program *program)
{
    if (!queue || !source || !program)
        return hywait__fail(EINVAL, "hywait_mailbox_build needs a queue, a source and a result");
    *program = NULL;
    struct device device;
    int error = hywait__queue_acquire_of(queue, &hywait__opencl);
    if (error)
        return error;
    error = examine_device(queue, &device);
    hywait__queue_release(queue);
    if (error)
        return error;

    cl_int code;
    const char *parts[] = {kernel_header, "#line 1\n", source};
    cl_program built = hywait__cl.clCreateProgramWithSource(device.context, 3, parts, NULL, &code);
    if (!built)
        return hywait__fail_cl(code, "clCreateProgramWithSource");
    error = compile(built, &device, options ? options : "");
    if (error)
        hywait__cl.clReleaseProgram(built);
    else
        *program = built;
    return error;
}

static int allocate_svm(struct hywait__shared *shared)
{
    shared->wire = hywait__cl.clSVMAlloc(
        shared->context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
        shared->size, WIRE_ALIGNMENT);
    return shared->wire ? 0 : hywait__fail(ENOMEM, "clSVMAlloc gave no memory for the mailbox");
}

/* OpenCL leaves a kernel's use of a mapped buffer undefined, so opening a mailbox tests it. */
static int allocate_host_buffer(hywait_queue *queue, const struct device *device,
                                int64_t deadline_ns, struct hywait__shared *shared)
{
    /* The map would wait for earlier work too, but with no deadline. */
    int error = queue->in_order ? hywait_finish(queue, deadline_ns, NULL) : 0;
    if (error)
        return error;
    cl_int code;
    shared->buffer = device->create_buffer_nv(shared->context, CL_MEM_READ_WRITE,
                                              NVIDIA_LOCATION_HOST, shared->size, NULL, &code);
    if (!shared->buffer)
        return hywait__fail_cl(code, "clCreateBufferNV");
    shared->wire = hywait__cl.clEnqueueMapBuffer(queue->stream, shared->buffer, CL_TRUE,
                                                 CL_MAP_READ | CL_MAP_WRITE, 0, shared->size, 0,
                                                 NULL, NULL, &code);
    if (shared->wire)
        return 0;
    hywait__cl.clReleaseMemObject(shared->buffer);
    return hywait__fail_cl(code, "clEnqueueMapBuffer");
}

int hywait__shared_create(hywait_queue *queue, uint32_t slots, int64_t deadline_ns,
                          struct hywait__shared *shared)
{
    struct device device;
    int error = examine_device(queue, &device);
    if (error)
        return error;
    *shared = (struct hywait__shared){
        .context = device.context, .size = sizeof(hywait_wire) + slots * sizeof(hywait__wire_slot)};
    error = device.create_buffer_nv ? allocate_host_buffer(queue, &device, deadline_ns, shared)
                                    : allocate_svm(shared);
    if (error)
        return error;
    memset(shared->wire, 0, shared->size);
    atomic_store(&shared->wire->slot_count, slots);
    return 0;
}

int hywait__shared_bind(const struct hywait__shared *shared, cl_kernel kernel)
{
    cl_int code = shared->buffer
                      ? hywait__cl.clSetKernelArg(kernel, 0, sizeof shared->buffer, &shared->buffer)
                      : hywait__cl.clSetKernelArgSVMPointer(kernel, 0, shared->wire);
    return code == CL_SUCCESS ? 0 : hywait__fail_cl(code, "passing the wire as argument 0");
}

void hywait__shared_destroy(struct hywait__shared *shared, cl_command_queue queue, cl_event user)
{
    void *wire = shared->wire;
    cl_uint users = user ? 1 : 0;
    const cl_event *after = user ? &user : NULL;
    if (shared->buffer) {
        hywait__cl.clEnqueueUnmapMemObject(queue, shared->buffer, wire, users, after, NULL);
        hywait__cl.clReleaseMemObject(shared->buffer);
    } else if (user) {
        hywait__cl.clEnqueueSVMFree(queue, 1, &wire, NULL, NULL, users, after, NULL);
    } else {
        hywait__cl.clSVMFree(shared->context, wire);
    }
    hywait__cl.clFlush(queue);
}
