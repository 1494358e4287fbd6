/*
 * Whatever learns about kernels may know them by name. So that one workload teaches nothing about
 * the next, each kernel gets a name never used before in the process,
 * from programs built in batches.
 */
#include "tools/common/gpu/kernel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/os/os.h"
#include "tools/common/format.h"
#include "tools/simgpu/kernels.h"

#define NAMES_PER_PROGRAM 32
#define MAX_CONTEXTS 16
#define CALIBRATION_NS (10 * HYWAIT__MS)
#define CALIBRATION_RUNS 5

enum family {
    BUSY,
    SCHEDULED,
    FAMILIES
};

static const struct {
    const char *name, *parameters, *arguments;
} families[FAMILIES] = {
    [BUSY] = {"busy", "global uint *out, uint ticks", "out, ticks"},
    [SCHEDULED] = {"busy_scheduled", "global uint *schedule", "schedule"},
};

/* Keeps its context alive to the end of the process. */
static struct pool {
    struct bench_device device;
    cl_mem out;
    cl_program program;
    unsigned first_name, used[FAMILIES];
} pools[MAX_CONTEXTS];

static void build_batch(struct pool *pool)
{
    static unsigned names_built;
    char *source = NULL;
    size_t size;
    FILE *out = open_memstream(&source, &size);
    if (!out)
        bench_fail("no memory for the kernels' source");
    fputs(SIMGPU_KERNEL_SOURCE, out);
    for (unsigned name = names_built; name < names_built + NAMES_PER_PROGRAM; name++)
        for (size_t i = 0; i < FAMILIES; i++)
            fprintf(out, "kernel void %s_%u(%s) { %s(%s); }\n", families[i].name, name,
                    families[i].parameters, families[i].name, families[i].arguments);
    fclose(out);

    if (pool->program)
        clReleaseProgram(pool->program);
    cl_program program = bench_program(&pool->device, source, "");
    *pool = (struct pool){pool->device, pool->out, program, names_built, {0}};
    names_built += NAMES_PER_PROGRAM;
    free(source);
}

static struct pool *pool_of(const struct bench_device *device)
{
    for (struct pool *pool = pools; pool < pools + MAX_CONTEXTS; pool++) {
        if (!pool->device.context) {
            pool->device = *device;
            pool->out = bench_buffer(device, sizeof(cl_uint), NULL);
            build_batch(pool);
        }
        if (pool->device.context == device->context)
            return pool;
    }
    bench_fail("a method has kernels in at most %d contexts", MAX_CONTEXTS);
}

void bench_prepare_kernels(const struct bench_device *device)
{
    pool_of(device);
}

static cl_kernel create_kernel(const struct pool *pool, const char *name)
{
    cl_int code;
    cl_kernel kernel = clCreateKernel(pool->program, name, &code);
    bench_check_cl(code, "clCreateKernel");
    return kernel;
}

static cl_kernel create_on_memory(const struct pool *pool, const char *name, cl_mem memory)
{
    cl_kernel kernel = create_kernel(pool, name);
    bench_check_cl(clSetKernelArg(kernel, 0, sizeof memory, &memory), "clSetKernelArg");
    return kernel;
}

static cl_kernel take_kernel(struct pool *pool, enum family family, cl_mem memory)
{
    if (pool->used[family] == NAMES_PER_PROGRAM)
        build_batch(pool);
    char name[32];
    snprintf(name, sizeof name, "%s_%u", families[family].name,
             pool->first_name + pool->used[family]++);
    return create_on_memory(pool, name, memory);
}

cl_uint bench_ticks(const struct bench_device *device, int64_t duration_ns)
{
    double ticks = round((double)duration_ns * device->ticks_per_ns);
    if (ticks > UINT32_MAX)
        bench_fail("a kernel of %s is too long; lower --scale",
                   format_duration((double)duration_ns).text);
    return (cl_uint)ticks;
}

static void set_ticks(cl_kernel kernel, cl_uint ticks)
{
    bench_check_cl(clSetKernelArg(kernel, 1, sizeof ticks, &ticks), "clSetKernelArg");
}

static void set_duration(cl_kernel kernel, int64_t duration_ns)
{
    set_ticks(kernel, bench_ticks(&pools[0].device, duration_ns)); /* All are on one device. */
}

cl_kernel bench_kernel(const struct bench_device *device, int64_t duration_ns)
{
    struct pool *pool = pool_of(device);
    cl_kernel kernel = take_kernel(pool, BUSY, pool->out);
    set_duration(kernel, duration_ns);
    return kernel;
}

cl_kernel bench_named_kernel(const struct bench_device *device, const char *name,
                             int64_t duration_ns)
{
    const struct pool *pool = pool_of(device);
    cl_kernel kernel = create_on_memory(pool, name, pool->out);
    set_duration(kernel, duration_ns);
    return kernel;
}

cl_kernel bench_scheduled_kernel(const struct bench_device *device, cl_mem schedule)
{
    return take_kernel(pool_of(device), SCHEDULED, schedule);
}

cl_kernel bench_empty_kernel(const struct bench_device *device)
{
    return create_kernel(pool_of(device), "empty");
}

void bench_launch_items(cl_command_queue queue, hywait_queue *attached, cl_kernel kernel,
                        size_t items, cl_event *event)
{
    static const size_t one = 1; /* One size of group, as some drivers compile for each. */
    if (attached)
        bench_check(hywait_enqueue_kernel(attached, kernel, 1, NULL, &items, &one, 0, NULL, event),
                    "hywait_enqueue_kernel");
    else
        bench_check_cl(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &one, 0, NULL, event),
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

static int64_t least_round_trip_ns(cl_command_queue queue, cl_kernel kernel, cl_uint ticks)
{
    int64_t least_ns = INT64_MAX;
    set_ticks(kernel, ticks);
    for (int run = 0; run < CALIBRATION_RUNS; run++) {
        int64_t start_ns = hywait__now();
        bench_launch(queue, kernel, NULL);
        bench_check_cl(clFinish(queue), "clFinish");
        least_ns = hywait__min(least_ns, hywait__now() - start_ns);
    }
    return least_ns;
}

double bench_measure_ticks_per_ns(const struct bench_device *device)
{
    cl_command_queue queue = bench_queue(device, 0);
    cl_kernel kernel = bench_kernel(device, 0);
    int64_t empty_ns = least_round_trip_ns(queue, kernel, 0), busy_ns = 0;
    cl_uint ticks = 1024;
    while (busy_ns < CALIBRATION_NS && ticks <= UINT32_MAX / 4) {
        ticks *= 4;
        busy_ns = least_round_trip_ns(queue, kernel, ticks) - empty_ns;
    }
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
    return ticks / (double)hywait__max(busy_ns, 1);
}
