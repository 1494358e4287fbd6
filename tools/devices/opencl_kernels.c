/*
 * Whatever learns about kernels may know them by name. So that one workload teaches nothing about
 * the next, each kernel gets a name never used before in the process,
 * from programs built in batches.
 */
#include "tools/devices/opencl.h"

#include <stdio.h>
#include <stdlib.h>

#include "tools/simgpu/kernels.h"

#define NAMES_PER_PROGRAM 32
#define MAX_CONTEXTS 16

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
        opencl.clReleaseProgram(pool->program);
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

void opencl_prepare_kernels(const struct bench_device *device)
{
    pool_of(device);
}

static cl_kernel create_kernel(const struct pool *pool, const char *name)
{
    cl_int code;
    cl_kernel kernel = opencl.clCreateKernel(pool->program, name, &code);
    bench_check_cl(code, "clCreateKernel");
    return kernel;
}

static cl_kernel create_on_memory(const struct pool *pool, const char *name, cl_mem memory)
{
    cl_kernel kernel = create_kernel(pool, name);
    bench_check_cl(opencl.clSetKernelArg(kernel, 0, sizeof memory, &memory), "clSetKernelArg");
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

static cl_kernel with_ticks(cl_kernel kernel, cl_uint ticks)
{
    bench_check_cl(opencl.clSetKernelArg(kernel, 1, sizeof ticks, &ticks), "clSetKernelArg");
    return kernel;
}

void *opencl_busy_kernel(const struct bench_device *device, uint32_t ticks)
{
    struct pool *pool = pool_of(device);
    return with_ticks(take_kernel(pool, BUSY, pool->out), ticks);
}

cl_kernel bench_named_kernel(const struct bench_device *device, const char *name,
                             int64_t duration_ns)
{
    const struct pool *pool = pool_of(device);
    return with_ticks(create_on_memory(pool, name, pool->out), bench_ticks(device, duration_ns));
}

void *opencl_scheduled_kernel(const struct bench_device *device, void *schedule)
{
    return take_kernel(pool_of(device), SCHEDULED, schedule);
}

void *opencl_empty_kernel(const struct bench_device *device)
{
    return create_kernel(pool_of(device), "empty");
}
