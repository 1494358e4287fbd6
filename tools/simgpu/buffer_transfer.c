/* Reading, writing, copying and filling buffers. */
#include "tools/simgpu/memory.h"

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_READ_BUFFER, blocking),
                            sim_host_span(host, size), sim_buffer_span(buffer, offset, size));
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, const void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_WRITE_BUFFER, blocking),
                            sim_buffer_span(buffer, offset, size), sim_host_span(host, size));
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                          size_t to_offset, size_t size, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_COPY_BUFFER, false),
                            sim_buffer_span(to, to_offset, size),
                            sim_buffer_span(from, from_offset, size));
}

static cl_int read_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                        const size_t *origin, const size_t *host_origin, const size_t *region,
                        size_t row, size_t slice, size_t host_row, size_t host_slice, void *host,
                        SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_READ_BUFFER_RECT, blocking),
                            sim_host_rect(host, host_origin, region, host_row, host_slice),
                            sim_buffer_rect(buffer, origin, region, row, slice));
}

static cl_int write_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                         const size_t *origin, const size_t *host_origin, const size_t *region,
                         size_t row, size_t slice, size_t host_row, size_t host_slice,
                         const void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_WRITE_BUFFER_RECT, blocking),
                            sim_buffer_rect(buffer, origin, region, row, slice),
                            sim_host_rect(host, host_origin, region, host_row, host_slice));
}

static cl_int copy_rect(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                        const size_t *to_origin, const size_t *region, size_t from_row,
                        size_t from_slice, size_t to_row, size_t to_slice, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_COPY_BUFFER_RECT, false),
                            sim_buffer_rect(to, to_origin, region, to_row, to_slice),
                            sim_buffer_rect(from, from_origin, region, from_row, from_slice));
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                          size_t pattern_size, size_t offset, size_t size, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_fill(SIM_REQUEST(CL_COMMAND_FILL_BUFFER, false),
                            sim_buffer_span(buffer, offset, size), pattern, pattern_size);
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *objects,
                      SIM_IGNORED cl_mem_migration_flags flags, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    if (!count || !objects)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++)
        if (!sim_is(objects[i], SIM_MEMORY))
            return CL_INVALID_MEM_OBJECT;
    return sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_MIGRATE_MEM_OBJECTS, false));
}

void sim_serve_buffer_transfers(cl_icd_dispatch *table)
{
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueCopyBuffer = copy_buffer;
    table->clEnqueueReadBufferRect = read_rect;
    table->clEnqueueWriteBufferRect = write_rect;
    table->clEnqueueCopyBufferRect = copy_rect;
    table->clEnqueueFillBuffer = fill_buffer;
    table->clEnqueueMigrateMemObjects = migrate;
}
