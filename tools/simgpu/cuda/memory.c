/* Device memory and pinned host memory. Both are the process's own, in one space of addresses. */
#include "tools/simgpu/cuda/driver.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 256
#define HOST_ALLOC_FLAGS 7
#define HOST_REGISTER_FLAGS 15

enum origin {
    DEVICE,
    HOST_ALLOCATED,
    HOST_REGISTERED
};

struct block {
    LIST_ENTRY(block) link;
    char *start;
    size_t size;
    enum origin origin;
    const struct cuda_timeline *timeline;
};

static LIST_HEAD(, block) blocks;

static struct block *find_overlap(const void *pointer, size_t size)
{
    uintptr_t start = (uintptr_t)pointer;
    struct block *block = pointer ? LIST_FIRST(&blocks) : NULL;
    while (block && start - (uintptr_t)block->start >= block->size &&
           (uintptr_t)block->start - start >= size)
        block = LIST_NEXT(block, link);
    return block;
}

unsigned cuda_memory_type(const void *pointer)
{
    const struct block *block = find_overlap(pointer, 1);
    return !block ? 0 : block->origin == DEVICE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

size_t cuda_room_at(const void *pointer)
{
    const struct block *block = find_overlap(pointer, 1);
    return block ? block->size - (size_t)((const char *)pointer - block->start) : 0;
}

static void discard(struct block *block)
{
    LIST_REMOVE(block, link);
    if (block->origin != HOST_REGISTERED)
        free(block->start);
    free(block);
    sim.counters.live_objects--;
}

void cuda_free_memory_of(const struct cuda_timeline *timeline)
{
    for (struct block *block = LIST_FIRST(&blocks), *next = NULL; block; block = next) {
        next = LIST_NEXT(block, link);
        if (block->timeline == timeline)
            discard(block);
    }
}

/* It allocates the memory too, unless that is being registered. */
static CUresult add_block(void **pointer, size_t size, enum origin origin, bool valid_arguments)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    CHECK_VALUE(valid_arguments && pointer && size);
    TRY(cuda_check_unsafe_call());
    if (origin == HOST_REGISTERED) {
        if (find_overlap(*pointer, size))
            return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    } else {
        if (size > SIM_MAX_ALLOCATION || posix_memalign(pointer, ALIGNMENT, size) != 0)
            return CUDA_ERROR_OUT_OF_MEMORY;
        memset(*pointer, 0, size);
    }
    struct block *block = sim_allocate(sizeof *block);
    *block =
        (struct block){.start = *pointer, .size = size, .origin = origin, .timeline = timeline};
    LIST_INSERT_HEAD(&blocks, block, link);
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

/* It first waits for all that the memory's context has been given. */
static CUresult remove_block(void *pointer, enum origin origin, CUresult unknown)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    if (!pointer)
        return origin == HOST_REGISTERED ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    struct block *block = find_overlap(pointer, 1);
    if (!block || block->start != pointer || block->origin != origin)
        return unknown;
    TRY(cuda_check_unsafe_call());
    timeline = block->timeline->context->timeline;
    TRY(cuda_wait(timeline, cuda_work_of_context(timeline), cuda_context_sleeps(timeline)));
    if (find_overlap(pointer, 1) != block) /* Another thread freed it meanwhile. */
        return unknown;
    discard(block);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    void *pointer = NULL;
    TRY(add_block(&pointer, size, DEVICE, address != NULL));
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return add_block(pointer, size, HOST_ALLOCATED, flags <= HOST_ALLOC_FLAGS);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    return add_block(&pointer, size, HOST_REGISTERED, pointer && flags <= HOST_REGISTER_FLAGS);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    return remove_block(cuda_pointer(address), DEVICE, CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemFreeHost(void *pointer)
{
    return remove_block(pointer, HOST_ALLOCATED, CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemHostUnregister(void *pointer)
{
    return remove_block(pointer, HOST_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    CUDA_CALL;
    CHECK_VALUE(address && !flags && cuda_memory_type(pointer) == CU_MEMORYTYPE_HOST);
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}

/* Pageable memory gets zeros. */
static CUresult describe(void *value, CUpointer_attribute attribute, const void *pointer)
{
    const struct block *block = find_overlap(pointer, 1);
    CHECK_VALUE(value);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = block ? block->timeline->context : NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = cuda_memory_type(pointer);
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = false;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)value = NULL;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    CUDA_CALL;
    CHECK_VALUE(cuda_memory_type(cuda_pointer(address)));
    return describe(value, attribute, cuda_pointer(address));
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    CUDA_CALL;
    CHECK_VALUE(count && attributes && values);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(values[i], attributes[i], cuda_pointer(address)));
    return CUDA_SUCCESS;
}
