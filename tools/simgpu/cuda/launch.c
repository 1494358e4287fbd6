/* Modules, and launches of the kernels of kernels.h, which are known by name. */
#include "tools/simgpu/cuda/driver.h"

#include <string.h>

#define MAX_PARAMETERS 4

struct CUmod_st {
    struct cuda_handle handle;
    SLIST_HEAD(, CUfunc_st) functions;
};

/* A pointer perhaps, and then 32-bit words. */
struct signature {
    const char *prefix;
    size_t pointers, words;
};

struct CUfunc_st {
    struct cuda_handle handle;
    SLIST_ENTRY(CUfunc_st) link;
    const struct signature *signature;
    char name[];
};

static const struct signature *signature_of(const char *name)
{
    static const struct signature signatures[] = {{"busy_scheduled", 1, 0}, {"busy", 1, 1},
                                                  {"transform", 1, 3},      {"failing", 1, 2},
                                                  {"empty", 0, 4},          {"", 0, 0}};
    const struct signature *signature = signatures;
    while (strncmp(name, signature->prefix, strlen(signature->prefix)) != 0)
        signature++;
    return signature;
}

static size_t count_of(const struct signature *signature)
{
    return signature->pointers + signature->words;
}

static size_t offset_of(const struct signature *signature, size_t index)
{
    return (index + (index ? signature->pointers : 0)) * sizeof(uint32_t);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    CHECK_VALUE(module && image);
    *module = cuda_create_handle(SIM_CUDA_MODULE, sizeof **module, timeline, NULL);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    CUDA_CALL;
    TRY(cuda_check_handle(module, SIM_CUDA_MODULE));
    while (!SLIST_EMPTY(&module->functions)) {
        CUfunction function = SLIST_FIRST(&module->functions);
        SLIST_REMOVE_HEAD(&module->functions, link);
        cuda_destroy_handle(function);
    }
    cuda_destroy_handle(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CUDA_CALL;
    CHECK_VALUE(function && name);
    TRY(cuda_check_handle(module, SIM_CUDA_MODULE));
    CUfunction found = SLIST_FIRST(&module->functions);
    while (found && strcmp(found->name, name) != 0)
        found = SLIST_NEXT(found, link);
    if (!found) {
        size_t size = strlen(name) + 1;
        found = cuda_create_handle(SIM_CUDA_FUNCTION, sizeof *found + size, module->handle.timeline,
                                   NULL);
        found->signature = signature_of(name);
        memcpy(found->name, name, size);
        SLIST_INSERT_HEAD(&module->functions, found, link);
    }
    *function = found;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    CUDA_CALL;
    CHECK_VALUE(name && function);
    TRY(cuda_check_handle(function, SIM_CUDA_FUNCTION));
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    CUDA_CALL;
    TRY(cuda_check_handle(function, SIM_CUDA_FUNCTION));
    CHECK_VALUE(offset && index < count_of(function->signature));
    *offset = offset_of(function->signature, index);
    if (size)
        *size = offset_of(function->signature, index + 1) - *offset;
    return CUDA_SUCCESS;
}

struct packed_arguments {
    CUdeviceptr pointer;
    cl_uint words[MAX_PARAMETERS - 1];
};

static CUresult pack_from_extra(struct packed_arguments *packed, size_t needed, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; *extra; extra += 2) {
        if ((uintptr_t)*extra == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            buffer = extra[1];
        else if ((uintptr_t)*extra == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            size = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK_VALUE(buffer && size && *size >= needed);
    memcpy(packed, buffer, needed);
    return CUDA_SUCCESS;
}

static CUresult pack(struct packed_arguments *packed, const struct signature *signature,
                     void **arguments, void **extra)
{
    size_t count = count_of(signature);
    CHECK_VALUE(!(arguments && extra) && (arguments || extra || !count));
    if (extra)
        return pack_from_extra(packed, offset_of(signature, count), extra);
    for (size_t i = 0; arguments && i < count; i++) {
        size_t offset = offset_of(signature, i);
        CHECK_VALUE(arguments[i]);
        memcpy((char *)packed + offset, arguments[i], offset_of(signature, i + 1) - offset);
    }
    return CUDA_SUCCESS;
}

static bool is_valid_shape(const CUlaunchConfig *config)
{
    double block = (double)config->blockDimX * config->blockDimY * config->blockDimZ;
    return config->gridDimX && config->gridDimY && config->gridDimZ && block >= 1 &&
           block <= SIM_MAX_GROUP;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    CUDA_CALL;
    CHECK_VALUE(config);
    CUstream stream = config->hStream;
    TRY(cuda_resolve(&stream));
    TRY(cuda_check_handle(function, SIM_CUDA_FUNCTION));
    if (function->handle.timeline != stream->handle.timeline)
        return CUDA_ERROR_INVALID_HANDLE;
    struct packed_arguments packed = {0};
    CHECK_VALUE(is_valid_shape(config));
    TRY(pack(&packed, function->signature, arguments, extra));
    char *memory = function->signature->pointers ? cuda_pointer(packed.pointer) : NULL;
    size_t room = cuda_room_at(memory);
    struct cuda_operation operation = {
        .command = {.kernel = {.words = (void *)memory,
                               .word_count = room / sizeof(cl_uint),
                               .item_count = (size_t)config->gridDimX * config->blockDimX,
                               .values = {packed.words[0], packed.words[1], packed.words[2]}}},
        /* With a stray pointer, that one byte is not mapped. */
        .mapped = {{memory, room ? room : function->signature->pointers}}};
    sim_cast_kernel(&operation.command, function->name);
    return cuda_submit(stream, &operation, false);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    const CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                                   block_z, shared_bytes, stream, NULL,    0};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}
