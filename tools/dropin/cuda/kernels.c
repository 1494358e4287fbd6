/* Launches, and what the estimator is told of them. */
#include <dlfcn.h>
#include <stdlib.h>

#include "tools/dropin/cuda/commands.h"
#include "tools/dropin/kernel_family.h"

#define PARAMETERS 32 /* Later ones are not looked at. */

/* Threads that fill one in at once write the same values. */
struct kernel {
    atomic_uint generation;
    struct kernel_family *_Atomic family;
    _Atomic uint32_t narrow, wide; /* A bit for each parameter of four bytes, and of eight. */
};

static struct kernel_calls calls_by_kind[2];
static struct hywait__map kernels;
static struct hywait__lock lock;
static atomic_uint generation = 1; /* An unloaded kernel's handle may be given to another. */

struct kernel_calls kernels_look_up(void *driver)
{
    return (struct kernel_calls){
        (__typeof__(cuFuncGetName) *)dlsym(driver, "cuKernelGetName"),
        (__typeof__(cuFuncGetParamInfo) *)dlsym(driver, "cuKernelGetParamInfo")};
}

void kernels_start(struct kernel_calls looked_up)
{
    calls_by_kind[0] =
        (struct kernel_calls){hywait__cu.cuFuncGetName, hywait__cu.cuFuncGetParamInfo};
    calls_by_kind[1] = looked_up;
}

void kernels_forget(void)
{
    generation++;
}

CUresult unload_kernels(const struct call *call)
{
    kernels_forget();
    CUresult result = call_driver(call);
    kernels_forget();
    return result;
}

static void describe(struct kernel *kernel, CUfunction function)
{
    unsigned described = generation;
    const char *name = NULL;
    const struct kernel_calls *calls = calls_by_kind;
    if (!calls->name || calls->name(&name, function) != CUDA_SUCCESS) {
        calls++;
        if (!calls->name || calls->name(&name, function) != CUDA_SUCCESS)
            name = NULL;
    }
    uint32_t narrow = 0, wide = 0;
    size_t offset, size;
    for (unsigned i = 0; name && calls->parameter && i < PARAMETERS &&
                         calls->parameter(function, i, &offset, &size) == CUDA_SUCCESS;
         i++) {
        narrow |= (uint32_t)(size == sizeof(uint32_t)) << i;
        wide |= (uint32_t)(size == sizeof(uint64_t)) << i;
    }
    kernel->family = kernel_family_named(name ? name : "(kernel)");
    kernel->narrow = narrow;
    kernel->wide = wide;
    kernel->generation = described;
}

/* NULL without memory. */
static struct kernel *kernel_of(CUfunction function)
{
    struct kernel *kernel = hywait__map_get(&kernels, function);
    if (!kernel) {
        hywait__lock(&lock);
        kernel = hywait__map_get(&kernels, function);
        if (!kernel && (kernel = calloc(1, sizeof *kernel)) &&
            !hywait__map_put(&kernels, function, kernel)) {
            free(kernel);
            kernel = NULL;
        }
        hywait__unlock(&lock);
    }
    if (kernel && kernel->generation != generation)
        describe(kernel, function);
    return kernel;
}

static struct argument_digest digest_of(const struct kernel *kernel, struct kernel_family *family,
                                        void *const *values)
{
    struct arguments arguments; /* Only the values that are set are read. */
    arguments.scalars = arguments.handles = arguments.integers = 0;
    arguments.history = family->history;
    atomic_init(&arguments.launches, 0);
    uint32_t wide = kernel->wide;
    for (uint32_t left = kernel->narrow | wide; left; left &= left - 1) {
        unsigned index = (unsigned)__builtin_ctz(left);
        arguments_set(&arguments, index, wide >> index & 1 ? sizeof(uint64_t) : sizeof(uint32_t),
                      values[index]);
    }
    return arguments_digest(&arguments);
}

static void note_launch(struct cuda_stream *stream, CUfunction function,
                        const CUlaunchConfig *config, void *const *values)
{
    const struct kernel *kernel = kernel_of(function);
    struct kernel_family *family = kernel ? kernel->family : NULL;
    if (!family)
        return;
    struct argument_digest digest =
        values ? digest_of(kernel, family, values) : (struct argument_digest){0};
    const size_t block[] = {config->blockDimX, config->blockDimY, config->blockDimZ};
    const size_t threads[] = {config->gridDimX * block[0], config->gridDimY * block[1],
                              config->gridDimZ * block[2]};
    /* The handle tells apart templates whose long names begin alike. */
    struct hywait__work work =
        hywait__kernel_work(family->name, digest.steady ^ (uintptr_t)function, 3, threads, block);
    work.measures[1] = digest.measure;
    atomic_store_explicit(&stream->last_policy, family->policy, memory_order_relaxed);
    command_note(stream, &work, family->policy, NULL);
}

static inline CUresult launch(const struct call *call, CUfunction function,
                              const CUlaunchConfig *config, void *const *values)
{
    uint64_t grid =
        config->gridDimX + ((uint64_t)config->gridDimY << 24) + ((uint64_t)config->gridDimZ << 44);
    struct cuda_stream *stream;
    CUresult result =
        command_enqueue_or_batch(call, stream_meant(config->hStream, call->wrapped->per_thread),
                                 (uintptr_t)function + grid, &stream);
    if (stream)
        note_launch(stream, function, config, values);
    return result;
}

HYWAIT__HOT CUresult launch_kernel(const struct call *call)
{
    const uintptr_t *words = call->words;
    const CUlaunchConfig config = {(unsigned)words[1],
                                   (unsigned)words[2],
                                   (unsigned)words[3],
                                   (unsigned)words[4],
                                   (unsigned)words[5],
                                   (unsigned)words[6],
                                   .hStream = call_pointer(call, 8)};
    return launch(call, call_pointer(call, 0), &config, call_pointer(call, 9));
}

HYWAIT__HOT CUresult launch_configured(const struct call *call)
{
    const CUlaunchConfig *config = call_pointer(call, 0);
    return config ? launch(call, call_pointer(call, 1), config, call_pointer(call, 2))
                  : call_driver(call);
}

CUresult launch_graph(const struct call *call)
{
    struct cuda_stream *stream;
    CUresult result = command_enqueue(call, call_stream(call), &stream);
    const struct hywait__work work = {call->wrapped->work_name, call->words[0], {1, 0}, true};
    if (stream)
        command_note(stream, &work, NULL, NULL);
    return result;
}
