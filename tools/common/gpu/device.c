#include "tools/common/gpu/device.h"

#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/child.h"
#include "tools/common/gpu/kernel.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/simgpu/simgpu.h"

#define MAX_PLATFORMS 16
#define MAX_DEVICES 64
#define PROBE_TIMEOUT_NS (60 * HYWAIT__SECOND)

struct device_list {
    size_t count;
    cl_device_id ids[MAX_DEVICES];
};

static struct device_list list_devices(void)
{
    struct device_list list = {0};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return list;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS; i++) {
        cl_uint room = (cl_uint)(MAX_DEVICES - list.count), found = 0;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, list.ids + list.count, &found) ==
            CL_SUCCESS)
            list.count += found < room ? found : room;
    }
    return list;
}

static cl_platform_id platform_of(cl_device_id id)
{
    cl_platform_id platform = NULL;
    bench_check_cl(clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL),
                   "clGetDeviceInfo");
    return platform;
}

static char *device_text(cl_device_id id, cl_device_info what)
{
    size_t size = 0;
    bench_check_cl(clGetDeviceInfo(id, what, 0, NULL, &size), "clGetDeviceInfo");
    char *text = bench_allocate(size + 1, 1);
    bench_check_cl(clGetDeviceInfo(id, what, size, text, NULL), "clGetDeviceInfo");
    return text;
}

static struct bench_choice describe(const struct device_list *list, size_t index)
{
    cl_device_id id = list->ids[index];
    struct bench_choice choice = {.index = index, .ticks_per_ns = 1};
    char *name = device_text(id, CL_DEVICE_NAME);
    snprintf(choice.name, sizeof choice.name, "%s", name);
    text_make_printable(choice.name);
    free(name);

    cl_device_type type = 0;
    bench_check_cl(clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL),
                   "clGetDeviceInfo");
    choice.simulated = simgpu_control_of(platform_of(id));
    choice.is_gpu = (type & CL_DEVICE_TYPE_GPU) && !choice.simulated;
    return choice;
}

static bool fits(const struct bench_choice *choice, const char *selector)
{
    if (!selector)
        return choice->is_gpu;
    if (selector[strspn(selector, "0123456789")] == '\0')
        return *selector && strtoull(selector, NULL, 10) == choice->index;
    return strcasestr(choice->name, selector);
}

static void calibrate(struct bench_choice *choice, cl_device_id id)
{
    char *extensions = device_text(id, CL_DEVICE_EXTENSIONS);
    if (!choice->simulated && !strstr(extensions, "cl_nv_pragma_unroll")) {
        struct bench_device device = bench_open_device(choice);
        choice->ticks_per_ns = bench_measure_ticks_per_ns(&device);
    }
    free(extensions);
}

/* The probes leave the name empty if they find nothing. */
static void probe_installed(const void *selector, void *result)
{
    const struct device_list list = list_devices();
    for (size_t i = 0; i < list.count; i++) {
        struct bench_choice choice = describe(&list, i);
        if (fits(&choice, selector)) {
            calibrate(&choice, list.ids[i]);
            *(struct bench_choice *)result = choice;
            return;
        }
    }
    if (!selector)
        return;
    char shown[BENCH_NAME_SIZE];
    snprintf(shown, sizeof shown, "%s", (const char *)selector);
    error(0, 0, "no device fits '%s'. This host has:", text_make_printable(shown));
    for (size_t i = 0; i < list.count; i++)
        fprintf(stderr, "  %-8zu  %s\n", i, describe(&list, i).name);
    fputs("  " BENCH_SIMULATED "       the simulated GPU\n"
          "  " BENCH_SIMULATED_TIME "  the same, in simulated time\n",
          stderr);
}

static void probe_simulated(const void *unused, void *result)
{
    (void)unused;
    if (!bench_use_simgpu(NULL))
        return;
    const struct device_list list = list_devices();
    struct bench_choice *choice = result;
    if (!list.count) {
        error(0, 0, "the simulated GPU did not load; check " SIMGPU_VARIABLE);
        return;
    }
    *choice = describe(&list, 0);
    choice->own_driver = true;
}

static bool probe(void (*look)(const void *, void *), const char *selector,
                  struct bench_choice *choice)
{
    int result = child_call(look, selector, choice, sizeof *choice, PROBE_TIMEOUT_NS);
    if (result)
        error(0, 0, "an OpenCL driver %s while its devices were examined",
              result == -ETIMEDOUT ? "hung" : "failed");
    return !result;
}

bool bench_choose_device(const char *selector, struct bench_choice *choice)
{
    bool simulated_time = selector && strcasecmp(selector, BENCH_SIMULATED_TIME) == 0;
    bool simulated = simulated_time || (selector && strcasecmp(selector, BENCH_SIMULATED) == 0);
    *choice = (struct bench_choice){0};
    if (!simulated && !probe(probe_installed, selector, choice))
        return false;
    if ((simulated || (!selector && !choice->name[0])) && !probe(probe_simulated, NULL, choice))
        return false;
    choice->simulated_time = simulated_time;
    return choice->name[0];
}

bool bench_use_simgpu(const char *habits)
{
    /* ocl-icd reads the first variable, and the loaders of Khronos and CUDA read the second. */
    char path[PATH_MAX];
    return find_module(MODULE_SIMGPU, path) && setenv("OCL_ICD_VENDORS", path, 1) == 0 &&
           setenv("OCL_ICD_FILENAMES", path, 1) == 0 &&
           (!habits || setenv(SIMGPU_VARIABLE, habits, 1) == 0);
}

struct bench_device bench_reopen_device(const struct bench_device *device)
{
    struct bench_device opened = *device;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)device->platform, 0};
    cl_int code;
    opened.context = clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
    bench_check_cl(code, "clCreateContext");
    return opened;
}

struct bench_device bench_open_device(const struct bench_choice *choice)
{
    const struct device_list list = list_devices();
    if (choice->index >= list.count ||
        (!choice->own_driver && strcmp(describe(&list, choice->index).name, choice->name) != 0))
        bench_fail("this process does not see the device that was chosen");
    cl_device_id id = list.ids[choice->index];
    return bench_reopen_device(&(struct bench_device){
        .platform = platform_of(id),
        .id = id,
        .simulated = describe(&list, choice->index).simulated,
        .ticks_per_ns = choice->ticks_per_ns,
    });
}

cl_command_queue bench_queue(const struct bench_device *device,
                             cl_command_queue_properties properties)
{
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(device->context, device->id, properties, &code);
    bench_check_cl(code, "clCreateCommandQueue");
    return queue;
}

cl_mem bench_buffer(const struct bench_device *device, size_t size, const void *contents_or_null)
{
    cl_int code;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (contents_or_null ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem buffer = clCreateBuffer(device->context, flags, size, (void *)contents_or_null, &code);
    bench_check_cl(code, "clCreateBuffer");
    return buffer;
}

cl_program bench_program(const struct bench_device *device, const char *source, const char *flags)
{
    cl_int code;
    cl_program program = clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
    bench_check_cl(code, "clCreateProgramWithSource");
    code = clBuildProgram(program, 1, &device->id, flags, NULL, NULL);
    if (code != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        bench_fail("clBuildProgram failed with OpenCL error %d: %s", code, log);
    }
    return program;
}

bool bench_is_final(cl_event event)
{
    cl_int status = CL_QUEUED;
    bench_check_cl(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL),
        "clGetEventInfo");
    return status <= CL_COMPLETE;
}
