/*
 * The driver remains the judge of a call, and the source of its error code. These checks only say
 * whether it may be put off: one that fails them is made at once.
 */
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/transfer.h"

static bool fits(size_t offset, size_t size, size_t limit)
{
    return size > 0 && size <= limit && offset <= limit - size;
}

static bool wait_list_is_valid(const struct transfer *transfer, cl_context context)
{
    if ((transfer->wait_count == 0) != (transfer->wait_list == NULL))
        return false;
    for (cl_uint i = 0; i < transfer->wait_count; i++) {
        cl_context own;
        if (!GET(clGetEventInfo, transfer->wait_list[i], CL_EVENT_CONTEXT, own) || own != context)
            return false;
    }
    return true;
}

static bool map_flags_are_valid(cl_map_flags flags)
{
    return flags == CL_MAP_WRITE_INVALIDATE_REGION ||
           !(flags & ~(cl_map_flags)(CL_MAP_READ | CL_MAP_WRITE));
}

static bool host_has_access(const struct transfer *transfer, cl_mem_flags flags)
{
    bool reads = transfer->kind == COMMAND_READ || (transfer->map_flags & CL_MAP_READ);
    bool writes = transfer->kind == COMMAND_WRITE || transfer->map_flags > CL_MAP_READ;
    return !(flags & CL_MEM_HOST_NO_ACCESS) && !(reads && (flags & CL_MEM_HOST_WRITE_ONLY)) &&
           !(writes && (flags & CL_MEM_HOST_READ_ONLY));
}

/* Fills in the pitches that were left 0. */
static bool resolve_pitches(struct pitches *pitches, size_t width, size_t height)
{
    pitches->row = pitches->row ? pitches->row : width;
    pitches->slice = pitches->slice ? pitches->slice : pitches->row * height;
    return width > 0 && pitches->row >= width && pitches->slice >= pitches->row * height;
}

static bool rect_fits(const struct transfer *transfer, size_t limit)
{
    const size_t *origin = transfer->origin, *region = transfer->region;
    struct pitches device = transfer->pitches, host = transfer->host_pitches;
    if (!origin || !transfer->host_origin || !region_size(region) ||
        !resolve_pitches(&device, region[0], region[1]) ||
        !resolve_pitches(&host, region[0], region[1]))
        return false;
    return device.slice % device.row == 0 && host.slice % host.row == 0 &&
           fits(origin[2] * device.slice + origin[1] * device.row + origin[0],
                (region[2] - 1) * device.slice + (region[1] - 1) * device.row + region[0], limit);
}

static bool image_fits(const struct transfer *transfer, cl_mem_object_type type)
{
    cl_image_info extents[3] = {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH};
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        extents[type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : 2] = CL_IMAGE_ARRAY_SIZE;
    size_t pixel_size, extent;
    if (!transfer->origin || !transfer->region ||
        !GET(clGetImageInfo, transfer->memory, CL_IMAGE_ELEMENT_SIZE, pixel_size))
        return false;
    for (size_t i = 0; i < 3; i++)
        if (!GET(clGetImageInfo, transfer->memory, extents[i], extent) ||
            !fits(transfer->origin[i], transfer->region[i], extent ? extent : 1))
            return false;
    struct pitches host = transfer->host_pitches;
    size_t rows = type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : transfer->region[1];
    return (transfer->kind != COMMAND_MAP || transfer->mapped_row_pitch) &&
           resolve_pitches(&host, transfer->region[0] * pixel_size, rows);
}

static bool memory_is_valid(const struct transfer *transfer, cl_context context)
{
    cl_mem memory = transfer->memory;
    cl_context own;
    cl_mem_flags flags;
    cl_mem_object_type type;
    size_t size;
    if (!GET(clGetMemObjectInfo, memory, CL_MEM_CONTEXT, own) || own != context ||
        !GET(clGetMemObjectInfo, memory, CL_MEM_FLAGS, flags) ||
        !host_has_access(transfer, flags) || !GET(clGetMemObjectInfo, memory, CL_MEM_TYPE, type) ||
        !GET(clGetMemObjectInfo, memory, CL_MEM_SIZE, size) ||
        (!transfer->host && transfer->kind != COMMAND_MAP) ||
        (transfer->shape == SHAPE_IMAGE) == (type == CL_MEM_OBJECT_BUFFER))
        return false;
    if (transfer->shape == SHAPE_IMAGE)
        return image_fits(transfer, type);
    return transfer->shape == SHAPE_RECT ? rect_fits(transfer, size)
                                         : fits(transfer->offset, transfer->size, size);
}

static bool svm_is_valid(const struct transfer *transfer)
{
    uintptr_t to = (uintptr_t)transfer->host, from = (uintptr_t)transfer->source;
    if (!to || !transfer->size)
        return false;
    return transfer->kind == COMMAND_MAP ||
           (from && (to > from ? to - from : from - to) >= transfer->size);
}

bool transfer_looks_valid(const struct transfer *transfer)
{
    cl_context context;
    return GET(clGetCommandQueueInfo, transfer->queue, CL_QUEUE_CONTEXT, context) &&
           wait_list_is_valid(transfer, context) && map_flags_are_valid(transfer->map_flags) &&
           (transfer->shape == SHAPE_SVM ? svm_is_valid(transfer)
                                         : memory_is_valid(transfer, context));
}
