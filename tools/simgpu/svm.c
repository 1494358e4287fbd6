/* Coarse-grained shared virtual memory. */
#include "tools/simgpu/memory.h"

#include <stdlib.h>
#include <string.h>

struct sim_svm {
    LIST_ENTRY(sim_svm) link;
    char *base;
    size_t size;
};

static struct sim_svm *find(cl_context context, const void *pointer)
{
    struct sim_svm *svm = LIST_FIRST(&context->svm);
    while (svm && (uintptr_t)pointer - (uintptr_t)svm->base >= svm->size)
        svm = LIST_NEXT(svm, link);
    return svm;
}

size_t sim_svm_room(cl_context context, const void *pointer)
{
    const struct sim_svm *svm = find(context, pointer);
    return svm ? svm->size - (size_t)((const char *)pointer - svm->base) : 0;
}

static void *allocate(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    SIM_CALL;
    void *base = NULL;
    if (!sim_is(context, SIM_CONTEXT) || !size || size > SIM_MAX_ALLOCATION ||
        (flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)) ||
        posix_memalign(&base, alignment > SIM_ALIGNMENT ? alignment : SIM_ALIGNMENT, size) != 0)
        return NULL;
    struct sim_svm *svm = sim_allocate(sizeof *svm);
    *svm = (struct sim_svm){.base = memset(base, 0, size), .size = size};
    LIST_INSERT_HEAD(&context->svm, svm, link);
    sim_hold(context);
    sim.counters.live_objects++;
    return base;
}

static void discard(cl_context context, void *pointer)
{
    struct sim_svm *svm = find(context, pointer);
    if (!svm)
        return;
    LIST_REMOVE(svm, link);
    free(svm->base);
    free(svm);
    sim.counters.live_objects--;
    sim_drop(context);
}

static void free_now(cl_context context, void *pointer)
{
    SIM_CALL;
    if (sim_is(context, SIM_CONTEXT))
        discard(context, pointer);
}

static void run_free(cl_event event)
{
    void **pointers = event->command.scratch;
    for (size_t i = 0; i < event->command.pointer_count; i++)
        discard(event->context, pointers[i]);
}

static cl_int enqueue_free(cl_command_queue queue, cl_uint count, void **pointers,
                           void (*own_free)(cl_command_queue, cl_uint, void **, void *),
                           SIM_IGNORED void *data, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    const struct sim_request *request = SIM_REQUEST(CL_COMMAND_SVM_FREE, false);
    cl_int error = sim_check_request(request);
    if (error || !count != !pointers)
        return error ? error : CL_INVALID_VALUE;
    if (own_free)
        return CL_INVALID_OPERATION;
    struct sim_command command = {.on_end = run_free, .pointer_count = count};
    command.scratch = count ? sim_duplicate(pointers, count * sizeof *pointers) : NULL;
    return sim_enqueue(request, &command);
}

static struct sim_side side_at(cl_command_queue queue, const void *pointer, size_t size)
{
    struct sim_side side = sim_host_span(pointer, size);
    size_t room = sim_is(queue, SIM_QUEUE) ? sim_svm_room(queue->context, pointer) : 0;
    side.view.on_host = room == 0;
    if (room && size > room)
        side.error = CL_INVALID_VALUE;
    return side;
}

static cl_int copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                   size_t size, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_SVM_MEMCPY, blocking), side_at(queue, to, size),
                            side_at(queue, from, size));
}

static cl_int fill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size,
                   size_t size, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return sim_enqueue_fill(SIM_REQUEST(CL_COMMAND_SVM_MEMFILL, false), side_at(queue, to, size),
                            pattern, pattern_size);
}

static cl_int map(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *pointer,
                  size_t size, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    if (!pointer || !size || flags > CL_MAP_WRITE_INVALIDATE_REGION)
        return CL_INVALID_VALUE;
    return sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_SVM_MAP, blocking));
}

static cl_int unmap(cl_command_queue queue, void *pointer, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return pointer ? sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_SVM_UNMAP, false))
                   : CL_INVALID_VALUE;
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const void **pointers,
                      SIM_IGNORED const size_t *sizes, SIM_IGNORED cl_mem_migration_flags flags,
                      SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    return count && pointers ? sim_enqueue_nothing(SIM_REQUEST(CL_COMMAND_SVM_MIGRATE_MEM, false))
                             : CL_INVALID_VALUE;
}

void sim_serve_svm(cl_icd_dispatch *table)
{
    table->clSVMAlloc = allocate;
    table->clSVMFree = free_now;
    table->clEnqueueSVMFree = enqueue_free;
    table->clEnqueueSVMMemcpy = copy;
    table->clEnqueueSVMMemFill = fill;
    table->clEnqueueSVMMap = map;
    table->clEnqueueSVMUnmap = unmap;
    table->clEnqueueSVMMigrateMem = migrate;
}
