/* Commands that never block: each keeps its place at the gate, and goes on the timeline. */
#include "tools/dropin/opencl/commands.h"

#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/queues.h"

static const char *names[COMMAND_KINDS] = {"(read)", "(write)", "(map)",    "(copy)",
                                           "(fill)", "(unmap)", "(marker)", "(command)"};

struct hywait__work command_work(enum command_kind kind, uint64_t size)
{
    return hywait__sized_work(names[kind], size);
}

static cl_int noted(cl_int result, struct layer_queue *queue, enum command_kind kind, uint64_t size,
                    const cl_event *event)
{
    if (queue && result == CL_SUCCESS) {
        struct hywait__work work = command_work(kind, size);
        queue_note_launch(queue, &work, NULL, event);
    }
    return result;
}

#define UNPACK(...) __VA_ARGS__

/* Each entry: the call, its kind and size, and what lies between its queue and its wait list. */
/* clang-format off */
#define COMMANDS(X) \
    X(CopyBuffer, COPY, size, \
      (cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size), \
      (from, to, from_at, to_at, size)) \
    X(CopyBufferRect, COPY, region_size(region), \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at, const size_t *region, \
       size_t from_row, size_t from_slice, size_t to_row, size_t to_slice), \
      (from, to, from_at, to_at, region, from_row, from_slice, to_row, to_slice)) \
    X(CopyImage, COPY, region_size(region), \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at, const size_t *region), \
      (from, to, from_at, to_at, region)) \
    X(CopyImageToBuffer, COPY, region_size(region), \
      (cl_mem from, cl_mem to, const size_t *from_at, const size_t *region, size_t to_at), \
      (from, to, from_at, region, to_at)) \
    X(CopyBufferToImage, COPY, region_size(region), \
      (cl_mem from, cl_mem to, size_t from_at, const size_t *to_at, const size_t *region), \
      (from, to, from_at, to_at, region)) \
    X(FillBuffer, FILL, size, \
      (cl_mem buffer, const void *pattern, size_t pattern_size, size_t at, size_t size), \
      (buffer, pattern, pattern_size, at, size)) \
    X(FillImage, FILL, region_size(region), \
      (cl_mem image, const void *colour, const size_t *at, const size_t *region), \
      (image, colour, at, region)) \
    X(SVMMemFill, FILL, size, \
      (void *pointer, const void *pattern, size_t pattern_size, size_t size), \
      (pointer, pattern, pattern_size, size)) \
    X(UnmapMemObject, UNMAP, 0, (cl_mem memory, void *pointer), (memory, pointer)) \
    X(SVMUnmap, UNMAP, 0, (void *pointer), (pointer)) \
    X(MigrateMemObjects, COPY, 0, \
      (cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags), \
      (count, objects, flags)) \
    X(SVMMigrateMem, COPY, 0, \
      (cl_uint count, const void **pointers, const size_t *sizes, cl_mem_migration_flags flags), \
      (count, pointers, sizes, flags)) \
    X(SVMFree, OTHER, 0, \
      (cl_uint count, void **pointers, void (*release)(cl_command_queue, cl_uint, void **, void *), \
       void *data), \
      (count, pointers, release, data)) \
    X(NativeKernel, OTHER, 0, \
      (void (*run)(void *), void *data, size_t size, cl_uint count, const cl_mem *objects, \
       const void **places), \
      (run, data, size, count, objects, places)) \
    X(AcquireGLObjects, OTHER, 0, (cl_uint count, const cl_mem *objects), (count, objects)) \
    X(ReleaseGLObjects, OTHER, 0, (cl_uint count, const cl_mem *objects), (count, objects)) \
    X(AcquireEGLObjectsKHR, OTHER, 0, (cl_uint count, const cl_mem *objects), (count, objects)) \
    X(ReleaseEGLObjectsKHR, OTHER, 0, (cl_uint count, const cl_mem *objects), (count, objects))
/* clang-format on */

/* The size is worked out only once the driver has found the arguments sound. */
#define DEFINE(call, kind, size, parameters, arguments)                                         \
    static cl_int enqueue##call(cl_command_queue handle, UNPACK parameters, cl_uint wait_count, \
                                const cl_event *wait_list, cl_event *event)                     \
    {                                                                                           \
        struct layer_queue *queue = queue_enter(handle);                                        \
        cl_int result =                                                                         \
            hywait__cl.clEnqueue##call(handle, UNPACK arguments, wait_count, wait_list, event); \
        return result ? result : noted(result, queue, COMMAND_##kind, size, event);             \
    }
COMMANDS(DEFINE)

static cl_int enqueue_marker(cl_command_queue handle, cl_uint wait_count, const cl_event *wait_list,
                             cl_event *event)
{
    struct layer_queue *queue = queue_enter(handle);
    return noted(hywait__cl.clEnqueueMarkerWithWaitList(handle, wait_count, wait_list, event),
                 queue, COMMAND_MARKER, 0, event);
}

static cl_int enqueue_barrier(cl_command_queue handle, cl_uint wait_count,
                              const cl_event *wait_list, cl_event *event)
{
    struct layer_queue *queue = queue_enter(handle);
    return noted(hywait__cl.clEnqueueBarrierWithWaitList(handle, wait_count, wait_list, event),
                 queue, COMMAND_MARKER, 0, event);
}

static cl_int enqueue_old_marker(cl_command_queue handle, cl_event *event)
{
    struct layer_queue *queue = queue_enter(handle);
    return noted(hywait__cl.clEnqueueMarker(handle, event), queue, COMMAND_MARKER, 0, event);
}

static cl_int enqueue_old_barrier(cl_command_queue handle)
{
    struct layer_queue *queue = queue_enter(handle);
    return noted(hywait__cl.clEnqueueBarrier(handle), queue, COMMAND_MARKER, 0, NULL);
}

static cl_int enqueue_old_wait(cl_command_queue handle, cl_uint count, const cl_event *events)
{
    struct layer_queue *queue = queue_enter(handle);
    return noted(hywait__cl.clEnqueueWaitForEvents(handle, count, events), queue, COMMAND_MARKER, 0,
                 NULL);
}

void intercept_commands(cl_icd_dispatch *table)
{
    for (enum command_kind kind = 0; kind < COMMAND_KINDS; kind++)
        names[kind] = hywait__intern(names[kind]);
#define INSTALL(call, ...) table->clEnqueue##call = enqueue##call;
    COMMANDS(INSTALL)
    table->clEnqueueMarkerWithWaitList = enqueue_marker;
    table->clEnqueueBarrierWithWaitList = enqueue_barrier;
    table->clEnqueueMarker = enqueue_old_marker;
    table->clEnqueueBarrier = enqueue_old_barrier;
    table->clEnqueueWaitForEvents = enqueue_old_wait;
}
