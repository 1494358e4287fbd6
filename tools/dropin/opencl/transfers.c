/* The calls that have a blocking flag: packing each into a transfer, and making it from there. */
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/transfer.h"

#define ORDERING cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define COMMON_MEMBERS \
    .wait_count = wait_count, .wait_list = wait_list, .event = event, .blocking = blocking

static cl_int enqueue_buffer(struct transfer *t, cl_bool blocking, cl_event *event)
{
    if (t->kind == COMMAND_READ)
        return hywait__cl.clEnqueueReadBuffer(t->queue, t->memory, blocking, t->offset, t->size,
                                              t->host, t->wait_count, t->wait_list, event);
    if (t->kind == COMMAND_WRITE)
        return hywait__cl.clEnqueueWriteBuffer(t->queue, t->memory, blocking, t->offset, t->size,
                                               t->host, t->wait_count, t->wait_list, event);
    cl_int result = CL_SUCCESS;
    t->host = hywait__cl.clEnqueueMapBuffer(t->queue, t->memory, blocking, t->map_flags, t->offset,
                                            t->size, t->wait_count, t->wait_list, event, &result);
    return result;
}

static cl_int enqueue_rect(struct transfer *t, cl_bool blocking, cl_event *event)
{
    if (t->kind == COMMAND_READ)
        return hywait__cl.clEnqueueReadBufferRect(
            t->queue, t->memory, blocking, t->origin, t->host_origin, t->region, t->pitches.row,
            t->pitches.slice, t->host_pitches.row, t->host_pitches.slice, t->host, t->wait_count,
            t->wait_list, event);
    return hywait__cl.clEnqueueWriteBufferRect(
        t->queue, t->memory, blocking, t->origin, t->host_origin, t->region, t->pitches.row,
        t->pitches.slice, t->host_pitches.row, t->host_pitches.slice, t->host, t->wait_count,
        t->wait_list, event);
}

static cl_int enqueue_image(struct transfer *t, cl_bool blocking, cl_event *event)
{
    if (t->kind == COMMAND_READ)
        return hywait__cl.clEnqueueReadImage(t->queue, t->memory, blocking, t->origin, t->region,
                                             t->host_pitches.row, t->host_pitches.slice, t->host,
                                             t->wait_count, t->wait_list, event);
    if (t->kind == COMMAND_WRITE)
        return hywait__cl.clEnqueueWriteImage(t->queue, t->memory, blocking, t->origin, t->region,
                                              t->host_pitches.row, t->host_pitches.slice, t->host,
                                              t->wait_count, t->wait_list, event);
    cl_int result = CL_SUCCESS;
    t->host = hywait__cl.clEnqueueMapImage(t->queue, t->memory, blocking, t->map_flags, t->origin,
                                           t->region, t->mapped_row_pitch, t->mapped_slice_pitch,
                                           t->wait_count, t->wait_list, event, &result);
    return result;
}

static cl_int enqueue_svm(struct transfer *t, cl_bool blocking, cl_event *event)
{
    if (t->kind == COMMAND_MAP)
        return hywait__cl.clEnqueueSVMMap(t->queue, blocking, t->map_flags, t->host, t->size,
                                          t->wait_count, t->wait_list, event);
    return hywait__cl.clEnqueueSVMMemcpy(t->queue, blocking, t->host, t->source, t->size,
                                         t->wait_count, t->wait_list, event);
}

static void *run_map(struct transfer *transfer, cl_int *error)
{
    cl_int result = transfer_run(transfer);
    if (error)
        *error = result;
    return result == CL_SUCCESS ? transfer->host : NULL;
}

/* A read and a write differ only in the constness of their pointer. */
#define DEFINE_DIRECTION(verb, Verb, direction, pointer_type)                                      \
    static cl_int verb##_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,           \
                                size_t offset, size_t size, pointer_type host, ORDERING)           \
    {                                                                                              \
        if (transfer_is_trivial(queue, blocking, size, wait_count))                                \
            return hywait__cl.clEnqueue##Verb##Buffer(queue, buffer, blocking, offset, size, host, \
                                                      0, wait_list, event);                        \
        struct transfer transfer = {enqueue_buffer, direction,    SHAPE_BUFFER,     queue,         \
                                    buffer,         (void *)host, .offset = offset, .size = size,  \
                                    COMMON_MEMBERS};                                               \
        return transfer_run(&transfer);                                                            \
    }                                                                                              \
    static cl_int verb##_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,             \
                              const size_t *origin, const size_t *host_origin,                     \
                              const size_t *region, size_t row, size_t slice, size_t host_row,     \
                              size_t host_slice, pointer_type host, ORDERING)                      \
    {                                                                                              \
        struct transfer transfer = {enqueue_rect,                                                  \
                                    direction,                                                     \
                                    SHAPE_RECT,                                                    \
                                    queue,                                                         \
                                    buffer,                                                        \
                                    (void *)host,                                                  \
                                    .origin = origin,                                              \
                                    .host_origin = host_origin,                                    \
                                    .region = region,                                              \
                                    .pitches = {row, slice},                                       \
                                    .host_pitches = {host_row, host_slice},                        \
                                    COMMON_MEMBERS};                                               \
        return transfer_run(&transfer);                                                            \
    }                                                                                              \
    static cl_int verb##_image(cl_command_queue queue, cl_mem image, cl_bool blocking,             \
                               const size_t *origin, const size_t *region, size_t row,             \
                               size_t slice, pointer_type host, ORDERING)                          \
    {                                                                                              \
        struct transfer transfer = {enqueue_image,                                                 \
                                    direction,                                                     \
                                    SHAPE_IMAGE,                                                   \
                                    queue,                                                         \
                                    image,                                                         \
                                    (void *)host,                                                  \
                                    .origin = origin,                                              \
                                    .region = region,                                              \
                                    .host_pitches = {row, slice},                                  \
                                    COMMON_MEMBERS};                                               \
        return transfer_run(&transfer);                                                            \
    }

DEFINE_DIRECTION(read, Read, COMMAND_READ, void *)
DEFINE_DIRECTION(write, Write, COMMAND_WRITE, const void *)

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                        size_t offset, size_t size, ORDERING, cl_int *error)
{
    struct transfer transfer = {enqueue_buffer, COMMAND_MAP,        SHAPE_BUFFER,     queue,
                                buffer,         .map_flags = flags, .offset = offset, .size = size,
                                COMMON_MEMBERS};
    return run_map(&transfer, error);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                       const size_t *origin, const size_t *region, size_t *row, size_t *slice,
                       ORDERING, cl_int *error)
{
    struct transfer transfer = {enqueue_image,
                                COMMAND_MAP,
                                SHAPE_IMAGE,
                                queue,
                                image,
                                .map_flags = flags,
                                .origin = origin,
                                .region = region,
                                .mapped_row_pitch = row,
                                .mapped_slice_pitch = slice,
                                COMMON_MEMBERS};
    return run_map(&transfer, error);
}

static cl_int map_svm(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *pointer,
                      size_t size, ORDERING)
{
    struct transfer transfer = {enqueue_svm,     COMMAND_MAP,        SHAPE_SVM,    queue,
                                .host = pointer, .map_flags = flags, .size = size, COMMON_MEMBERS};
    return transfer_run(&transfer);
}

static cl_int copy_svm(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                       size_t size, ORDERING)
{
    struct transfer transfer = {enqueue_svm, COMMAND_COPY,   SHAPE_SVM,    queue,
                                .host = to,  .source = from, .size = size, COMMON_MEMBERS};
    return transfer_run(&transfer);
}

void intercept_transfers(cl_icd_dispatch *table)
{
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueReadBufferRect = read_rect;
    table->clEnqueueWriteBufferRect = write_rect;
    table->clEnqueueReadImage = read_image;
    table->clEnqueueWriteImage = write_image;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueMapImage = map_image;
    table->clEnqueueSVMMap = map_svm;
    table->clEnqueueSVMMemcpy = copy_svm;
}
