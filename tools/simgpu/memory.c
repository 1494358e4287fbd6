/* Creating buffers, and what all memory objects share. */
#include "tools/simgpu/memory.h"

#include <stdlib.h>
#include <string.h>

#define ACCESS_FLAGS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS_FLAGS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER_FLAGS (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)
#define LOCATION_HOST_NV 1

static void clean_up_memory(void *object)
{
    cl_mem memory = object;
    for (struct sim_mapping *mapping = LIST_FIRST(&memory->mappings), *next; mapping;
         mapping = next) {
        next = LIST_NEXT(mapping, link);
        free(mapping);
    }
    if (memory->whole) {
        memory->whole->parts--;
        return;
    }
    if (memory->mirror == memory->data)
        sim.host_buffers--;
    else if (!(memory->flags & CL_MEM_USE_HOST_PTR))
        free(memory->mirror);
    free(memory->data);
}

static bool are_valid(cl_mem_flags flags)
{
    cl_mem_flags known = ACCESS_FLAGS | HOST_ACCESS_FLAGS | HOST_POINTER_FLAGS;
    return !(flags & ~known) && __builtin_popcountll(flags & ACCESS_FLAGS) <= 1 &&
           __builtin_popcountll(flags & HOST_ACCESS_FLAGS) <= 1 &&
           (!(flags & CL_MEM_USE_HOST_PTR) || (flags & HOST_POINTER_FLAGS) == CL_MEM_USE_HOST_PTR);
}

cl_mem sim_create_memory(cl_context context, cl_mem_object_type type, cl_mem_flags flags,
                         size_t size, void *host, cl_int *error)
{
    if (!sim_is(context, SIM_CONTEXT))
        return sim_result(NULL, CL_INVALID_CONTEXT, error);
    if (!are_valid(flags))
        return sim_result(NULL, CL_INVALID_VALUE, error);
    if (size == 0 || size > SIM_MAX_ALLOCATION)
        return sim_result(NULL, CL_INVALID_BUFFER_SIZE, error);
    if (!host != !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
        return sim_result(NULL, CL_INVALID_HOST_PTR, error);
    char *data = calloc(1, size);
    if (!data)
        return sim_result(NULL, CL_MEM_OBJECT_ALLOCATION_FAILURE, error);
    cl_mem memory = sim_create(SIM_MEMORY, sizeof *memory, context, clean_up_memory);
    memory->context = context;
    memory->type = type;
    memory->flags = flags;
    memory->size = size;
    memory->data = data;
    memory->mirror = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    return sim_result(memory, CL_SUCCESS, error);
}

char *sim_mirror_of(cl_mem memory)
{
    cl_mem whole = memory->whole ? memory->whole : memory;
    if (!whole->mirror)
        whole->mirror = sim_allocate(whole->size);
    return whole->mirror + memory->offset;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *error)
{
    SIM_CALL;
    cl_mem buffer = sim_create_memory(context, CL_MEM_OBJECT_BUFFER, flags, size, host, error);
    if (buffer && host)
        memcpy(buffer->data, host, size);
    return buffer;
}

cl_mem sim_create_buffer_nv(cl_context context, cl_mem_flags flags, cl_bitfield nv_flags,
                            size_t size, void *host, cl_int *error)
{
    cl_mem buffer = create_buffer(context, flags, size, host, error);
    SIM_CALL;
    if (buffer && !buffer->mirror && (nv_flags & LOCATION_HOST_NV)) {
        buffer->mirror = buffer->data;
        sim.host_buffers++;
    }
    return buffer;
}

static cl_mem create_buffer_with_list(cl_context context, const cl_mem_properties *list,
                                      cl_mem_flags flags, size_t size, void *host, cl_int *error)
{
    if (list && list[0])
        return sim_result(NULL, CL_INVALID_PROPERTY, error);
    return create_buffer(context, flags, size, host, error);
}

static cl_mem_flags inherit(cl_mem_flags flags, cl_mem whole, cl_mem_flags group)
{
    return (flags & group ? flags : whole->flags) & group;
}

static cl_mem create_sub_buffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                                const void *description, cl_int *error)
{
    SIM_CALL;
    const cl_buffer_region *region = description;
    if (!sim_is(whole, SIM_MEMORY) || whole->type != CL_MEM_OBJECT_BUFFER || whole->whole)
        return sim_result(NULL, CL_INVALID_MEM_OBJECT, error);
    if (!are_valid(flags) || (flags & HOST_POINTER_FLAGS) || type != CL_BUFFER_CREATE_TYPE_REGION ||
        !region || region->origin > whole->size || region->size > whole->size - region->origin)
        return sim_result(NULL, CL_INVALID_VALUE, error);
    if (region->size == 0)
        return sim_result(NULL, CL_INVALID_BUFFER_SIZE, error);
    if (region->origin % SIM_ALIGNMENT)
        return sim_result(NULL, CL_MISALIGNED_SUB_BUFFER_OFFSET, error);
    cl_mem part = sim_create(SIM_MEMORY, sizeof *part, whole, clean_up_memory);
    part->context = whole->context;
    part->type = CL_MEM_OBJECT_BUFFER;
    part->flags = inherit(flags, whole, ACCESS_FLAGS) | inherit(flags, whole, HOST_ACCESS_FLAGS) |
                  inherit(flags, whole, HOST_POINTER_FLAGS);
    part->size = region->size;
    part->data = whole->data + region->origin;
    part->whole = whole;
    whole->parts++;
    part->offset = region->origin;
    return sim_result(part, CL_SUCCESS, error);
}

static cl_int memory_info(cl_mem memory, cl_mem_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(memory, SIM_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_MEM_TYPE:
        return SIM_ANSWER(cl_mem_object_type, memory->type);
    case CL_MEM_FLAGS:
        return SIM_ANSWER(cl_mem_flags, memory->flags);
    case CL_MEM_SIZE:
        return SIM_ANSWER(size_t, memory->size);
    case CL_MEM_HOST_PTR:
        return SIM_ANSWER(void *,
                          memory->flags &CL_MEM_USE_HOST_PTR ? sim_mirror_of(memory) : NULL);
    case CL_MEM_MAP_COUNT:
        return SIM_ANSWER(cl_uint, memory->map_count);
    case CL_MEM_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, memory->object.references);
    case CL_MEM_CONTEXT:
        return SIM_ANSWER(cl_context, memory->context);
    case CL_MEM_ASSOCIATED_MEMOBJECT:
        return SIM_ANSWER(cl_mem, memory->whole);
    case CL_MEM_OFFSET:
        return SIM_ANSWER(size_t, memory->offset);
    case CL_MEM_USES_SVM_POINTER:
        return SIM_ANSWER(cl_bool, CL_FALSE);
    case CL_MEM_PROPERTIES:
        return SIM_ANSWER_BYTES(NULL, 0);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int add_destructor(cl_mem memory, void (*call)(cl_mem, void *), void *data)
{
    SIM_CALL;
    if (!sim_is(memory, SIM_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    return sim_add_destructor(memory, (sim_destructor_fn)call, data);
}

static cl_int retain_memory(cl_mem memory)
{
    return sim_retain(memory, SIM_MEMORY, CL_INVALID_MEM_OBJECT);
}

static cl_int release_memory(cl_mem memory)
{
    if (sim.quirks.spin_release && sim_is(memory, SIM_MEMORY)) {
        SIM_CALL;
        if (memory->object.references == 1 && memory->used && !memory->whole && !memory->parts)
            sim_stall_context(memory->context);
    }
    return sim_release(memory, SIM_MEMORY, CL_INVALID_MEM_OBJECT);
}

void sim_serve_memory(cl_icd_dispatch *table)
{
    table->clCreateBuffer = create_buffer;
    table->clCreateBufferWithProperties = create_buffer_with_list;
    table->clCreateSubBuffer = create_sub_buffer;
    table->clGetMemObjectInfo = memory_info;
    table->clSetMemObjectDestructorCallback = add_destructor;
    table->clRetainMemObject = retain_memory;
    table->clReleaseMemObject = release_memory;
}
