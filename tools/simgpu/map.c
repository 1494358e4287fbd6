/* A map copies to the memory's mirror on the host, and an unmap copies back. */
#include "tools/simgpu/memory.h"

#include <stdlib.h>

#define WRITING (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)

static cl_int check_flags(cl_mem memory, cl_map_flags flags)
{
    if (flags > CL_MAP_WRITE_INVALIDATE_REGION)
        return CL_INVALID_VALUE;
    cl_mem_flags forbidding = CL_MEM_HOST_NO_ACCESS;
    if (flags & CL_MAP_READ)
        forbidding |= CL_MEM_HOST_WRITE_ONLY;
    if (flags & WRITING)
        forbidding |= CL_MEM_HOST_READ_ONLY;
    return memory->flags & forbidding ? CL_INVALID_OPERATION : CL_SUCCESS;
}

static struct sim_side mirror_side(struct sim_side device)
{
    cl_mem memory = device.memory;
    size_t offset = (size_t)(device.view.base - memory->data);
    struct sim_side host = device;
    if (memory->type != CL_MEM_OBJECT_BUFFER) {
        size_t pitch = device.view.row_pitch;
        offset = offset / pitch * memory->mirror_pitch + offset % pitch;
        host.view.row_pitch = memory->mirror_pitch;
    }
    host.view.base = sim_mirror_of(memory) + offset;
    host.view.on_host = true;
    return host;
}

static void *map(const struct sim_request *request, struct sim_side device, cl_map_flags flags,
                 cl_int *error)
{
    cl_int fault = sim_check_side(request, &device);
    if (fault || (fault = check_flags(device.memory, flags)))
        return sim_result(NULL, fault, error);
    struct sim_mapping mapping = {
        .device = device, .host = mirror_side(device), .written = flags == 0 || (flags & WRITING)};
    bool in_place = mapping.host.view.base == device.view.base;
    mapping.written &= !in_place;
    fault =
        in_place ? sim_enqueue_nothing(request) : sim_enqueue_copy(request, mapping.host, device);
    if (fault)
        return sim_result(NULL, fault, error);
    struct sim_mapping *kept = sim_duplicate(&mapping, sizeof mapping);
    LIST_INSERT_HEAD(&device.memory->mappings, kept, link);
    device.memory->map_count++;
    return sim_result(mapping.host.view.base, CL_SUCCESS, error);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                        size_t offset, size_t size, SIM_EVENT_PARAMETERS, cl_int *error)
{
    SIM_CALL;
    return map(SIM_REQUEST(CL_COMMAND_MAP_BUFFER, blocking), sim_buffer_span(buffer, offset, size),
               flags, error);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                       const size_t *origin, const size_t *region, size_t *row_pitch,
                       size_t *slice_pitch, SIM_EVENT_PARAMETERS, cl_int *error)
{
    SIM_CALL;
    if (!row_pitch)
        return sim_result(NULL, CL_INVALID_VALUE, error);
    void *host = map(SIM_REQUEST(CL_COMMAND_MAP_IMAGE, blocking),
                     sim_image_rect(image, origin, region), flags, error);
    if (host)
        *row_pitch = image->mirror_pitch;
    if (host && slice_pitch)
        *slice_pitch = 0;
    return host;
}

static cl_int unmap(cl_command_queue queue, cl_mem memory, void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    const struct sim_request *request = SIM_REQUEST(CL_COMMAND_UNMAP_MEM_OBJECT, false);
    if (!sim_is(memory, SIM_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    struct sim_mapping *mapping = LIST_FIRST(&memory->mappings);
    while (mapping && mapping->host.view.base != host)
        mapping = LIST_NEXT(mapping, link);
    cl_int error = mapping ? sim_check_side(request, &mapping->device) : CL_INVALID_VALUE;
    if (error)
        return error;
    LIST_REMOVE(mapping, link);
    memory->map_count--;
    error = mapping->written ? sim_enqueue_copy(request, mapping->device, mapping->host)
                             : sim_enqueue_nothing(request);
    free(mapping);
    return error;
}

void sim_serve_maps(cl_icd_dispatch *table)
{
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueMapImage = map_image;
    table->clEnqueueUnmapMemObject = unmap;
}
