/*
 * Why this cannot hang. It sleeps on markers, and looks for unset user events only once those are
 * enqueued, so nothing that the program has yet to do is ahead of them. Each thread learns for
 * itself, so a driver's callback thread sleeps only if the driver blocks that thread too. And the
 * sleep has a deadline, after which the release is simply made.
 */
#include "tools/dropin/opencl/releases.h"

#include <errno.h>

#include "engine/internal.h"
#include "tools/dropin/accounts.h"
#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/opencl/waits.h"

#define USE_SLOTS 4096
#define HAS_PARTS 1                /* Added to a handle. Its sub-buffers put off the freeing. */
#define MAX_QUEUES 32              /* The release itself waits for any more. */
#define GRACE_NS (50 * HYWAIT__US) /* For a marker to follow the work ahead of it. */
#define PROOFS_NEEDED 2

struct release {
    cl_mem memory;
    uint64_t key;
    size_t queue_count, marker_count;
    struct layer_queue *queues[MAX_QUEUES];
    void *markers[MAX_QUEUES];
    cl_int result;
};

/* The objects that kernels have used. One that a collision pushes out is left to the driver. */
static _Atomic uintptr_t uses[USE_SLOTS];

static _Thread_local struct stalls stalls;
static _Thread_local int64_t longest_stall_ns;

static _Atomic uintptr_t *use_slot(uintptr_t handle)
{
    return &uses[hywait__mix(0, handle) % USE_SLOTS];
}

void release_note_use(uintptr_t handle)
{
    _Atomic uintptr_t *slot = use_slot(handle);
    if (atomic_load_explicit(slot, memory_order_relaxed) - handle > HAS_PARTS)
        atomic_store_explicit(slot, handle, memory_order_relaxed);
}

static cl_mem create_sub_buffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                                const void *region, cl_int *error)
{
    cl_mem part = hywait__cl.clCreateSubBuffer(whole, flags, type, region, error);
    if (part)
        *use_slot((uintptr_t)whole) = (uintptr_t)whole + HAS_PARTS;
    return part;
}

/* Whether this release frees memory that a kernel has used. A last release forgets the object. */
static bool frees_used_memory(cl_mem memory)
{
    uintptr_t handle = (uintptr_t)memory;
    uintptr_t noted = atomic_load_explicit(use_slot(handle), memory_order_relaxed);
    cl_uint references;
    cl_mem whole;
    if (!memory || noted - handle > HAS_PARTS ||
        !GET(clGetMemObjectInfo, memory, CL_MEM_REFERENCE_COUNT, references) || references != 1)
        return false;
    atomic_store_explicit(use_slot(handle), 0, memory_order_relaxed);
    return noted == handle && GET(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT, whole) &&
           !whole;
}

static void enqueue_markers(struct release *release)
{
    for (size_t i = 0; i < release->queue_count; i++) {
        const struct layer_queue *queue = release->queues[i];
        if (hywait__driver_mark(queue->stream.queue->driver, queue->handle, &release->markers[i],
                                NULL))
            return;
        release->marker_count++;
    }
}

static int find_marker(const void *argument, size_t index, struct hywait__target *target)
{
    const struct release *release = argument;
    *target = hywait__target_on(release->queues[index]->stream.queue, release->markers[index]);
    return 0;
}

/* True if they were all reached in time. */
static bool await_markers(const struct release *release, int64_t patience_ns)
{
    if (release->marker_count < release->queue_count || user_events_are_unset())
        return false;
    struct hywait__work work = command_work(COMMAND_MARKER, 0);
    for (size_t i = 0; i < release->marker_count; i++)
        hywait__queue_note(release->queues[i]->stream.queue, &work, release->markers[i]);
    struct hywait__request request;
    request_for_stream(&release->queues[0]->stream, &request);
    request.deadline_ns = hywait_after(patience_ns);
    const struct hywait__events list = {release->marker_count, release, find_marker};
    return hywait__wait_all(&list, &request, NULL) == 0;
}

/* Returns how long it took. */
static int64_t make_call(struct release *release)
{
    int64_t started_ns = hywait__now();
    release->result = hywait__cl.clReleaseMemObject(release->memory);
    return hywait__now() - started_ns;
}

/* Proof takes markers, which a release gets only once one like it was slow. */
static void probe(struct release *release)
{
    bool suspect = stall_is_suspected(&stalls, release->key);
    if (suspect)
        enqueue_markers(release);
    int64_t took_ns = make_call(release);
    if (took_ns < STALL_NS || (suspect && !await_markers(release, GRACE_NS))) {
        stall_forget(&stalls, release->key);
        return;
    }
    stall_learn(&stalls, release->key, suspect, PROOFS_NEEDED);
    longest_stall_ns = hywait__max(longest_stall_ns, took_ns);
    /* Releases come in bunches, and the next being quick is no evidence against this one. */
    for (size_t i = 0; i < release->queue_count; i++)
        release->queues[i]->may_stall_release = false;
}

static void sleep_in_front(struct release *release)
{
    int64_t booked_ns = account_begin_wait(), started_ns = hywait__now();
    enqueue_markers(release);
    bool reached = await_markers(release, HYWAIT__SECOND + 4 * longest_stall_ns);
    int64_t waited_ns = hywait__now() - started_ns, took_ns = make_call(release);
    end_wait(queue_hold(release->queues[0]), booked_ns);
    /* A release that is slow by itself may only have seemed to wait for brief work. */
    if (!reached || (took_ns >= STALL_NS && took_ns > 4 * waited_ns))
        stall_forget(&stalls, release->key);
}

/* A driver that is left alone shows here too whether it spins. */
static void measure(struct release *release, size_t size)
{
    struct hywait__driver *driver = release->queues[0]->stream.queue->driver;
    struct hywait__block block = {.own_work_ns = (int64_t)size};
    hywait__driver_begin_block(driver, &block);
    make_call(release);
    hywait__driver_end_block(driver, &block, release->result == CL_SUCCESS);
}

static bool can_mark(const struct release *release)
{
    for (size_t i = 0; i < release->queue_count; i++)
        if (queue_is_unsafe_to_mark(release->queues[i]))
            return false;
    return true;
}

static cl_int release_in_context(cl_mem memory, cl_context context, size_t size)
{
    struct release release = {.memory = memory,
                              .key = hywait__mix((uintptr_t)context, stall_size_class(size))};
    release.queue_count = queues_hold_busy(context, release.queues, MAX_QUEUES);
    if (!release.queue_count)
        return hywait__cl.clReleaseMemObject(memory);
    if (stream_is_left_alone(&release.queues[0]->stream) || !can_mark(&release))
        measure(&release, size);
    else
        (stall_is_expected(&stalls, release.key) ? sleep_in_front : probe)(&release);
    for (size_t i = 0; i < release.marker_count; i++)
        hywait__cl.clReleaseEvent(release.markers[i]);
    for (size_t i = 0; i < release.queue_count; i++)
        queue_drop(release.queues[i]);
    return release.result;
}

static cl_int release_memory(cl_mem memory)
{
    cl_context context;
    size_t size;
    if (!frees_used_memory(memory) || user_events_are_unset() ||
        !GET(clGetMemObjectInfo, memory, CL_MEM_CONTEXT, context) ||
        !GET(clGetMemObjectInfo, memory, CL_MEM_SIZE, size))
        return hywait__cl.clReleaseMemObject(memory);
    int program_errno = errno;
    cl_int result = release_in_context(memory, context, size);
    errno = program_errno;
    return result;
}

void intercept_releases(cl_icd_dispatch *table)
{
    table->clCreateSubBuffer = create_sub_buffer;
    table->clReleaseMemObject = release_memory;
}
