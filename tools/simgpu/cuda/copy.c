/* Copies and memsets, and which of them wait. */
#include "engine/cuda/copy_shapes.h"
#include "tools/simgpu/cuda/driver.h"

#include <string.h>

/* NVIDIA's returns at once from pageable memory at 1 MiB, and waits at 64 MiB. */
#define LONGEST_STAGED_COPY ((size_t)1 << 20)

enum {
    SYNCHRONOUS = 1,
    TO_DEVICE = 2,
    FROM_DEVICE = 4
};

static struct sim_command transfer(size_t size, void (*run)(cl_event))
{
    return (struct sim_command){.duration_ns = sim.costs.command_ns +
                                               (int64_t)size * HYWAIT__US / sim.costs.bytes_per_us,
                                .on_end = run};
}

static void run_copy(cl_event event)
{
    const struct cuda_operation *operation = event->command.scratch;
    memmove(operation->copy.to, operation->copy.from, operation->copy.size);
}

/* Pageable memory leaves the span empty. */
static CUresult check_side(const void *pointer, size_t size, bool on_device, struct cuda_span *span)
{
    size_t room = cuda_room_at(pointer);
    CHECK_VALUE(pointer && (room ? size <= room : !on_device && size <= SIM_MAX_ALLOCATION));
    if (room)
        *span = (struct cuda_span){(char *)pointer, size};
    return CUDA_SUCCESS;
}

static CUresult copy(void *to, const void *from, size_t size, CUstream stream, unsigned how)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    if (!size)
        return CUDA_SUCCESS;
    struct cuda_operation operation = {.copy = {to, from, size}};
    TRY(check_side(to, size, how & TO_DEVICE, &operation.mapped[0]));
    TRY(check_side(from, size, how & FROM_DEVICE, &operation.mapped[1]));
    operation.command = transfer(size, run_copy);
    unsigned to_type = cuda_memory_type(to), from_type = cuda_memory_type(from);
    if (how & SYNCHRONOUS) {
        TRY(cuda_check_stream_wait(stream));
        return cuda_submit(stream, &operation,
                           to_type != CU_MEMORYTYPE_DEVICE || from_type != CU_MEMORYTYPE_DEVICE);
    }
    bool waits = !to_type || (!from_type && size > LONGEST_STAGED_COPY);
    operation.staged_size = !from_type && !waits ? size : 0;
    return cuda_submit(stream, &operation, waits);
}

static void run_fill(cl_event event)
{
    const struct cuda_operation *operation = event->command.scratch;
    const char *pattern = (const char *)&operation->fill.word;
    for (size_t i = 0; i < operation->mapped[0].size; i++)
        operation->mapped[0].start[i] = pattern[i % sizeof operation->fill.word];
}

static CUresult fill(CUdeviceptr to, uint32_t word, size_t count, size_t width, CUstream stream)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    if (!count)
        return CUDA_SUCCESS;
    CHECK_VALUE(to % width == 0 && count <= cuda_room_at(cuda_pointer(to)) / width);
    const struct cuda_operation operation = {.command = transfer(count * width, run_fill),
                                             .mapped = {{cuda_pointer(to), count * width}},
                                             .fill = {word}};
    return cuda_submit(stream, &operation, false);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return fill(to, value * UINT32_C(0x01010101), count, sizeof value, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return fill(to, value, count, sizeof value, stream);
}

#define MEMSETS(name, suffix, type)                                        \
    CUresult name##suffix(CUdeviceptr to, type value, size_t count)        \
    {                                                                      \
        return name##Async(to, value, count, CU_STREAM_LEGACY);            \
    }                                                                      \
    CUresult name##suffix##_ptds(CUdeviceptr to, type value, size_t count) \
    {                                                                      \
        return name##Async(to, value, count, CU_STREAM_PER_THREAD);        \
    }
MEMSETS(cuMemsetD8, _v2, unsigned char)
MEMSETS(cuMemsetD32, _v2, unsigned)

#define COPY(stream, how) \
    copy(cuda_pointer((uintptr_t)to), cuda_pointer((uintptr_t)from), size, stream, how)
#define COPIES(name, suffix, to_type, from_type, sides)                                    \
    CUresult name##suffix(to_type to, from_type from, size_t size)                         \
    {                                                                                      \
        return COPY(CU_STREAM_LEGACY, SYNCHRONOUS | (sides));                              \
    }                                                                                      \
    CUresult name##suffix##_ptds(to_type to, from_type from, size_t size)                  \
    {                                                                                      \
        return COPY(CU_STREAM_PER_THREAD, SYNCHRONOUS | (sides));                          \
    }                                                                                      \
    CUresult name##Async##suffix(to_type to, from_type from, size_t size, CUstream stream) \
    {                                                                                      \
        return COPY(stream, sides);                                                        \
    }
COPIES(cuMemcpy, , CUdeviceptr, CUdeviceptr, 0)
COPIES(cuMemcpyDtoH, _v2, void *, CUdeviceptr, FROM_DEVICE)
COPIES(cuMemcpyHtoD, _v2, CUdeviceptr, const void *, TO_DEVICE)
COPIES(cuMemcpyDtoD, _v2, CUdeviceptr, CUdeviceptr, TO_DEVICE | FROM_DEVICE)

#define START_OF(side) ((side).type == CU_MEMORYTYPE_HOST ? (side).host : (side).device)
#define IS_PACKED(side, width) \
    ((side).type != CU_MEMORYTYPE_ARRAY && !(side).x && !(side).y && (side).pitch == (width))

/* Of the 2D and 3D copies, only those with no offset and no gap are simulated. */
static CUresult copy_2D(const void *described, CUstream stream, unsigned how)
{
    const struct copy_2d *shape = described;
    CHECK_VALUE(shape);
    if (!IS_PACKED(shape->to, shape->width) || !IS_PACKED(shape->from, shape->width))
        return CUDA_ERROR_NOT_SUPPORTED;
    return copy((void *)START_OF(shape->to), START_OF(shape->from), shape->width * shape->height,
                stream, how);
}

static CUresult copy_3D(const void *described, CUstream stream, unsigned how)
{
    const struct copy_3d *shape = described;
    CHECK_VALUE(shape);
    if (!IS_PACKED(shape->to, shape->width) || !IS_PACKED(shape->from, shape->width) ||
        shape->to.z || shape->from.z || shape->to.height != shape->height ||
        shape->from.height != shape->height)
        return CUDA_ERROR_NOT_SUPPORTED;
    return copy((void *)START_OF(shape->to), START_OF(shape->from),
                shape->width * shape->height * shape->depth, stream, how);
}

#define SHAPED_COPIES(kind)                                                            \
    CUresult cuMemcpy##kind##_v2(const CUDA_MEMCPY##kind *shape)                       \
    {                                                                                  \
        return copy_##kind(shape, CU_STREAM_LEGACY, SYNCHRONOUS);                      \
    }                                                                                  \
    CUresult cuMemcpy##kind##_v2_ptds(const CUDA_MEMCPY##kind *shape)                  \
    {                                                                                  \
        return copy_##kind(shape, CU_STREAM_PER_THREAD, SYNCHRONOUS);                  \
    }                                                                                  \
    CUresult cuMemcpy##kind##Async_v2(const CUDA_MEMCPY##kind *shape, CUstream stream) \
    {                                                                                  \
        return copy_##kind(shape, stream, 0);                                          \
    }
SHAPED_COPIES(2D)
SHAPED_COPIES(3D)
