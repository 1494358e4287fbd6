/* Copies and frees, which wait or not by the kinds of memory that they are given. */
#include "engine/cuda/copy_shapes.h"
#include "tools/dropin/cuda/waits.h"

/* The driver stages a smaller "Async" copy from pageable memory, and returns. */
#define SMALLEST_WAITING_UPLOAD (UINT64_C(4) << 20)

#define SMALL_COPY (UINT64_C(64) << 10)

enum memory {
    PAGEABLE, /* Or no memory at all. */
    PINNED,
    ON_DEVICE
};

struct copy {
    struct end {
        unsigned type; /* A CUmemorytype. */
        const void *address;
    } to, from;
    uint64_t bytes;
};

#define END_OF(side)                                                                 \
    {                                                                                \
        (side).type, (side).type == CU_MEMORYTYPE_HOST ? (side).host : (side).device \
    }

static bool get_attribute(const void *address, CUpointer_attribute attribute, void *value)
{
    return hywait__cu.cuPointerGetAttributes(1, &attribute, &value, (uintptr_t)address) ==
           CUDA_SUCCESS;
}

static enum memory memory_of(struct end end)
{
    unsigned type = 0;
    if (end.type == CU_MEMORYTYPE_ARRAY)
        return ON_DEVICE;
    get_attribute(end.address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type);
    return type == CU_MEMORYTYPE_DEVICE ? ON_DEVICE : type ? PINNED : PAGEABLE;
}

static bool is_async(const struct call *call)
{
    return call->wrapped->stream_at != NONE;
}

static bool waits(const struct call *call, const struct copy *copy)
{
    bool is_staged = is_async(call) && copy->bytes < SMALLEST_WAITING_UPLOAD;
    if (is_staged && copy->to.type == CU_MEMORYTYPE_DEVICE)
        return false;
    enum memory to = memory_of(copy->to);
    if ((to == ON_DEVICE && is_staged) || (to == PINNED && is_async(call)))
        return false;
    enum memory from = memory_of(copy->from);
    const struct end *host = to == ON_DEVICE ? &copy->from : &copy->to;
    return (to == ON_DEVICE) != (from == ON_DEVICE) && host->address &&
           !(from == PINNED && is_async(call));
}

static bool may_have_work_ahead(const struct cuda_stream *stream)
{
    return atomic_load_explicit(&stream->common.pending, memory_order_relaxed) ||
           (stream->kind == LEGACY_STREAM && stream->context->blocking_streams);
}

static CUresult copy_on(struct cuda_stream *stream, const struct call *call, struct copy copy)
{
    CUstream handle = call_stream(call);
    /* While the call blocks, a marker on any blocking stream would wait for it too. */
    if (stream && stream->kind == LEGACY_STREAM)
        command_count(stream);
    if (stream && may_have_work_ahead(stream) && waits(call, &copy) &&
        hywait__cu_check_capture(handle) == 0)
        return wait_for_stream(stream, &(struct own_call){call, NULL, true, copy.bytes});
    /* A copy that is known to reach the host has nothing left to do when this call returns. */
    bool has_ended = !is_async(call) &&
                     (copy.to.type == CU_MEMORYTYPE_HOST || copy.from.type == CU_MEMORYTYPE_HOST);
    /* Nor is a small one on an idle stream worth a sleep to anybody. */
    bool is_trivial = stream && copy.bytes < SMALL_COPY && copy.to.type == CU_MEMORYTYPE_HOST &&
                      !may_have_work_ahead(stream);
    if (is_trivial)
        command_count(stream);
    return has_ended || is_trivial ? command_enqueue(call, handle, &stream)
                                   : command_run(call, copy.bytes);
}

/* Any copy may block in the driver, and its stream be destroyed meanwhile, so the record is held.
 */
static CUresult run_copy(const struct call *call, struct copy copy)
{
    struct cuda_stream *stream =
        copy.bytes && !captures_are_open() ? stream_find_or_open(call_stream(call)) : NULL;
    if (stream)
        hywait__queue_retain(stream->common.queue);
    CUresult result = copy_on(stream, call, copy);
    if (stream)
        hywait__queue_release(stream->common.queue);
    return result;
}

static struct end end_at(const struct call *call, int index, unsigned type)
{
    return (struct end){type, call_pointer(call, index)};
}

static CUresult copy_linear(const struct call *call, unsigned to, unsigned from)
{
    return run_copy(call,
                    (struct copy){end_at(call, 0, to), end_at(call, 1, from), call_size(call)});
}

CUresult copy_unified(const struct call *call)
{
    return copy_linear(call, CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED);
}

CUresult copy_to_host(const struct call *call)
{
    return copy_linear(call, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE);
}

CUresult copy_to_device(const struct call *call)
{
    return copy_linear(call, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST);
}

CUresult copy_from_array(const struct call *call)
{
    return run_copy(call, (struct copy){end_at(call, 0, CU_MEMORYTYPE_HOST),
                                        {.type = CU_MEMORYTYPE_ARRAY},
                                        call_size(call)});
}

CUresult copy_to_array(const struct call *call)
{
    return run_copy(call, (struct copy){{.type = CU_MEMORYTYPE_ARRAY},
                                        end_at(call, 2, CU_MEMORYTYPE_HOST),
                                        call_size(call)});
}

CUresult copy_2d(const struct call *call)
{
    const struct copy_2d *copy = call_pointer(call, 0);
    return copy ? run_copy(call, (struct copy){END_OF(copy->to), END_OF(copy->from),
                                               copy->width * copy->height})
                : call_driver(call);
}

CUresult copy_3d(const struct call *call)
{
    const struct copy_3d *copy = call_pointer(call, 0);
    return copy ? run_copy(call, (struct copy){END_OF(copy->to), END_OF(copy->from),
                                               copy->width * copy->height * copy->depth})
                : call_driver(call);
}

static struct cuda_context *owner_of(const void *address)
{
    CUcontext owner = NULL;
    get_attribute(address, CU_POINTER_ATTRIBUTE_CONTEXT, (void *)&owner);
    return context_find(owner);
}

static bool is_pooled(const void *address)
{
    void *pool = NULL;
    get_attribute(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (void *)&pool);
    return pool;
}

/* A free waits for the memory's own context, and not at all if it is from a pool. */
CUresult free_memory(const struct call *call)
{
    const void *address = call_pointer(call, 0);
    struct cuda_context *owner = address && context_first() ? owner_of(address) : NULL;
    if (!owner)
        return call_driver(call);
    /* Another thread may be asleep in front of a copy of this memory. */
    context_pass_stream_gates(owner);
    return owner == context_current() && !is_pooled(address)
               ? wait_for_context(&(struct own_call){call, .transfers = true})
               : call_driver(call);
}
