#include "tools/devices/opencl.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/simgpu/simgpu.h"

#define MAX_PLATFORMS 16
#define EMPTY_ARGUMENTS 4

cl_icd_dispatch opencl;

static bool load(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!loader)
        return false;
#define FIND(name) opencl.name = (__typeof__(opencl.name))dlsym(loader, #name)
    FIND(clBuildProgram);
    FIND(clCreateBuffer);
    FIND(clCreateCommandQueue);
    FIND(clCreateCommandQueueWithProperties);
    FIND(clCreateContext);
    FIND(clCreateImage);
    FIND(clCreateKernel);
    FIND(clCreateProgramWithSource);
    FIND(clCreateUserEvent);
    FIND(clEnqueueBarrierWithWaitList);
    FIND(clEnqueueMapBuffer);
    FIND(clEnqueueMarkerWithWaitList);
    FIND(clEnqueueNDRangeKernel);
    FIND(clEnqueueReadBuffer);
    FIND(clEnqueueReadImage);
    FIND(clEnqueueUnmapMemObject);
    FIND(clEnqueueWriteBuffer);
    FIND(clFinish);
    FIND(clFlush);
    FIND(clGetDeviceIDs);
    FIND(clGetDeviceInfo);
    FIND(clGetEventInfo);
    FIND(clGetEventProfilingInfo);
    FIND(clGetExtensionFunctionAddressForPlatform);
    FIND(clGetPlatformIDs);
    FIND(clGetPlatformInfo);
    FIND(clGetProgramBuildInfo);
    FIND(clReleaseCommandQueue);
    FIND(clReleaseEvent);
    FIND(clReleaseKernel);
    FIND(clReleaseMemObject);
    FIND(clReleaseProgram);
    FIND(clSetEventCallback);
    FIND(clSetKernelArg);
    FIND(clSetUserEventStatus);
    FIND(clWaitForEvents);
#undef FIND
    return true;
}

struct device_list {
    size_t count;
    cl_device_id ids[BENCH_MAX_DEVICES];
};

static struct device_list list_devices(void)
{
    struct device_list list = {0};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (!load() || opencl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return list;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS; i++) {
        cl_uint room = (cl_uint)(BENCH_MAX_DEVICES - list.count), found = 0;
        if (opencl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, list.ids + list.count,
                                  &found) == CL_SUCCESS)
            list.count += found < room ? found : room;
    }
    return list;
}

static cl_platform_id platform_of(cl_device_id id)
{
    cl_platform_id platform = NULL;
    bench_check_cl(opencl.clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL),
                   "clGetDeviceInfo");
    return platform;
}

static char *device_text(cl_device_id id, cl_device_info what)
{
    size_t size = 0;
    bench_check_cl(opencl.clGetDeviceInfo(id, what, 0, NULL, &size), "clGetDeviceInfo");
    char *text = bench_allocate(size + 1, 1);
    bench_check_cl(opencl.clGetDeviceInfo(id, what, size, text, NULL), "clGetDeviceInfo");
    return text;
}

static const struct simgpu_control *simulator_of(cl_platform_id platform)
{
    simgpu_get_control_fn get =
        (simgpu_get_control_fn)opencl.clGetExtensionFunctionAddressForPlatform(platform,
                                                                               SIMGPU_GET_CONTROL);
    return get ? get() : NULL;
}

static struct bench_choice describe(cl_device_id id, size_t index)
{
    struct bench_choice choice = {.api = BENCH_OPENCL, .index = index};
    char *name = device_text(id, CL_DEVICE_NAME),
         *extensions = device_text(id, CL_DEVICE_EXTENSIONS);
    snprintf(choice.name, sizeof choice.name, "%s", name);
    text_make_printable(choice.name);
    opencl.clGetPlatformInfo(platform_of(id), CL_PLATFORM_NAME, sizeof choice.driver - 1,
                             choice.driver, NULL);
    text_make_printable(choice.driver);

    cl_device_type type = 0;
    bench_check_cl(opencl.clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL),
                   "clGetDeviceInfo");
    choice.simulated = simulator_of(platform_of(id));
    choice.is_cpu = type & CL_DEVICE_TYPE_CPU;
    choice.is_gpu = (type & CL_DEVICE_TYPE_GPU) && !choice.is_cpu && !choice.simulated;
    if (choice.simulated || strstr(extensions, "cl_nv_pragma_unroll"))
        choice.ticks_per_ns = 1;
    free(extensions);
    free(name);
    return choice;
}

static size_t list(struct bench_choice devices[BENCH_MAX_DEVICES])
{
    const struct device_list found = list_devices();
    for (size_t i = 0; i < found.count; i++)
        devices[i] = describe(found.ids[i], i);
    return found.count;
}

static bool use_simulator(void)
{
    /* ocl-icd reads the first variable, and the loaders of Khronos and CUDA read the second. */
    char path[PATH_MAX];
    return find_module(MODULE_SIMGPU, path) && setenv("OCL_ICD_VENDORS", path, 1) == 0 &&
           setenv("OCL_ICD_FILENAMES", path, 1) == 0;
}

struct bench_device bench_reopen_device(const struct bench_device *device)
{
    struct bench_device opened = *device;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)device->platform, 0};
    cl_int code;
    opened.context = opencl.clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
    bench_check_cl(code, "clCreateContext");
    return opened;
}

static struct bench_device open_device(const struct bench_choice *choice,
                                       enum bench_scheduling scheduling)
{
    (void)scheduling;
    cl_device_id id = list_devices().ids[choice->index];
    struct bench_device device =
        bench_reopen_device(&(struct bench_device){.platform = platform_of(id), .id = id});
    device.simulator = simulator_of(device.platform);
    opencl_prepare_kernels(&device);
    return device;
}

static int is_layer(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, MODULE_LAYER) != NULL;
}

static bool under_drop_in(void)
{
    return dl_iterate_phdr(is_layer, NULL);
}

static const char *library(void)
{
    Dl_info found;
    return dladdr((void *)opencl.clGetPlatformIDs, &found) ? found.dli_fname : "";
}

cl_command_queue bench_queue(const struct bench_device *device,
                             cl_command_queue_properties properties)
{
    cl_int code;
    cl_command_queue queue =
        opencl.clCreateCommandQueue(device->context, device->id, properties, &code);
    bench_check_cl(code, "clCreateCommandQueue");
    return queue;
}

cl_mem bench_buffer(const struct bench_device *device, size_t size, const void *contents_or_null)
{
    cl_int code;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (contents_or_null ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem buffer =
        opencl.clCreateBuffer(device->context, flags, size, (void *)contents_or_null, &code);
    bench_check_cl(code, "clCreateBuffer");
    return buffer;
}

cl_program bench_program(const struct bench_device *device, const char *source, const char *flags)
{
    cl_int code;
    cl_program program = opencl.clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
    bench_check_cl(code, "clCreateProgramWithSource");
    code = opencl.clBuildProgram(program, 1, &device->id, flags, NULL, NULL);
    if (code != CL_SUCCESS) {
        static char log[1 << 16];
        opencl.clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log,
                                     NULL);
        bench_fail("clBuildProgram failed with OpenCL error %d: %s", code, log);
    }
    return program;
}

bool bench_is_final(cl_event event)
{
    cl_int status = CL_QUEUED;
    bench_check_cl(opencl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                         &status, NULL),
                   "clGetEventInfo");
    return status <= CL_COMPLETE;
}

void bench_launch_items(cl_command_queue queue, hywait_queue *attached, cl_kernel kernel,
                        size_t items, cl_event *event)
{
    static const size_t one = 1; /* One size of group, as some drivers compile for each. */
    if (attached)
        bench_check(hywait_enqueue_kernel(attached, kernel, 1, NULL, &items, &one, 0, NULL, event),
                    "hywait_enqueue_kernel");
    else
        bench_check_cl(
            opencl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &one, 0, NULL, event),
            "clEnqueueNDRangeKernel");
}

void bench_launch(cl_command_queue queue, cl_kernel kernel, cl_event *event)
{
    bench_launch_items(queue, NULL, kernel, 1, event);
}

void bench_launch_attached(hywait_queue *queue, cl_kernel kernel, cl_event *event)
{
    bench_launch_items(NULL, queue, kernel, 1, event);
}

static void *create_buffer(const struct bench_device *device, size_t size)
{
    return bench_buffer(device, size, NULL);
}

static void release_buffer(void *buffer)
{
    opencl.clReleaseMemObject(buffer);
}

static void set_arguments(void *kernel, uint32_t value)
{
    for (cl_uint index = 0; index < EMPTY_ARGUMENTS; index++)
        bench_check_cl(opencl.clSetKernelArg(kernel, index, sizeof value, &value),
                       "clSetKernelArg");
}

static void release_kernel(void *kernel)
{
    opencl.clReleaseKernel(kernel);
}

static struct bench_stream open_stream(const struct bench_device *device, enum bench_events events,
                                       const char *policy)
{
    struct bench_stream stream = {
        device->api, .handle = bench_queue(
                         device, events == BENCH_TIMED_EVENTS ? CL_QUEUE_PROFILING_ENABLE : 0)};
    if (policy)
        bench_check(hywait_attach(stream.handle, policy, &stream.attached), "hywait_attach");
    return stream;
}

static void close_stream(struct bench_stream *stream)
{
    if (stream->has_event)
        opencl.clReleaseEvent(stream->event);
    if (stream->attached)
        hywait_detach(stream->attached);
    opencl.clReleaseCommandQueue(stream->handle);
}

static void launch(struct bench_stream *stream, void *kernel, size_t items, unsigned flags)
{
    cl_event event = NULL;
    if (stream->has_event)
        opencl.clReleaseEvent(stream->event);
    stream->has_event = flags & BENCH_WITH_EVENT;
    bench_launch_items(stream->handle, flags & BENCH_UNSEEN ? NULL : stream->attached, kernel,
                       items, stream->has_event ? &event : NULL);
    stream->event = event;
}

static void flush(struct bench_stream *stream)
{
    bench_check_cl(opencl.clFlush(stream->handle), "clFlush");
}

static void write_buffer(struct bench_stream *stream, void *buffer, const void *data, size_t size)
{
    bench_check_cl(
        opencl.clEnqueueWriteBuffer(stream->handle, buffer, CL_TRUE, 0, size, data, 0, NULL, NULL),
        "clEnqueueWriteBuffer");
}

static void read_buffer(struct bench_stream *stream, void *buffer, void *data, size_t size)
{
    bench_check_cl(
        opencl.clEnqueueReadBuffer(stream->handle, buffer, CL_TRUE, 0, size, data, 0, NULL, NULL),
        "clEnqueueReadBuffer");
}

static void wait_in_driver(struct bench_stream *stream)
{
    cl_event event = stream->event;
    if (event)
        bench_check_cl(opencl.clWaitForEvents(1, &event), "clWaitForEvents");
    else
        bench_check_cl(opencl.clFinish(stream->handle), "clFinish");
}

static void wait_in_library(struct bench_stream *stream)
{
    cl_int status = CL_COMPLETE;
    bench_check(stream->event ? hywait_wait(stream->event, HYWAIT_FOREVER, NULL, &status)
                              : hywait_finish(stream->attached, HYWAIT_FOREVER, NULL),
                "hywait's wait");
    bench_check_cl(status, "the kernel");
}

static bool is_done(struct bench_stream *stream)
{
    return bench_is_final(stream->event);
}

static cl_ulong timestamp_ns(cl_event event, cl_profiling_info moment)
{
    cl_ulong time_ns = 0;
    bench_check_cl(opencl.clGetEventProfilingInfo(event, moment, sizeof time_ns, &time_ns, NULL),
                   "clGetEventProfilingInfo");
    return time_ns;
}

static double device_ns(struct bench_stream *stream)
{
    return (double)(timestamp_ns(stream->event, CL_PROFILING_COMMAND_END) -
                    timestamp_ns(stream->event, CL_PROFILING_COMMAND_START));
}

static void CL_CALLBACK announce(cl_event event, cl_int status, void *completions)
{
    (void)event;
    (void)status;
    atomic_fetch_add((_Atomic uint32_t *)completions, 1);
    hywait__futex_wake(completions);
}

static void call_back(struct bench_stream *stream, _Atomic uint32_t *word)
{
    bench_check_cl(opencl.clSetEventCallback(stream->event, CL_COMPLETE, announce, (void *)word),
                   "clSetEventCallback");
}

const struct bench_api bench_opencl = {
    .name = "OpenCL",
    .list = list,
    .use_simulator = use_simulator,
    .open = open_device,
    .under_drop_in = under_drop_in,
    .library = library,
    .create_buffer = create_buffer,
    .release_buffer = release_buffer,
    .busy_kernel = opencl_busy_kernel,
    .scheduled_kernel = opencl_scheduled_kernel,
    .empty_kernel = opencl_empty_kernel,
    .set_arguments = set_arguments,
    .release_kernel = release_kernel,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .launch = launch,
    .flush = flush,
    .write = write_buffer,
    .read = read_buffer,
    .wait = wait_in_driver,
    .wait_in_library = wait_in_library,
    .is_done = is_done,
    .device_ns = device_ns,
    .call_back = call_back,
};
