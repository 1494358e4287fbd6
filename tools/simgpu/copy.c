/* Every transfer is a copy, or a fill, of a box of bytes. */
#include "tools/simgpu/memory.h"

#include <string.h>

#define LONGEST_PATTERN 128

static const size_t no_origin[3];

struct sim_view sim_packed_view(void *base, const size_t *region)
{
    return (struct sim_view){base, region[0], region[0] * region[1], false};
}

static char *row_of(struct sim_view view, size_t row, const size_t *region)
{
    return view.base + row / region[1] * view.slice_pitch + row % region[1] * view.row_pitch;
}

void sim_copy_rect(struct sim_view to, struct sim_view from, const size_t *region)
{
    for (size_t row = 0; row < region[1] * region[2]; row++)
        memmove(row_of(to, row, region), row_of(from, row, region), region[0]);
}

/* In floating point, so that no argument can make it wrap. */
static double offset_of(struct sim_view view, double x, double y, double z)
{
    return x + y * (double)view.row_pitch + z * (double)view.slice_pitch;
}

static struct sim_side describe(char *base, size_t size, const size_t *origin, const size_t *region,
                                size_t row_pitch, size_t slice_pitch)
{
    const struct sim_side invalid = {.error = CL_INVALID_VALUE};
    if (!base || !origin || !region || !region[0] || !region[1] || !region[2])
        return invalid;
    struct sim_view view = {.row_pitch = row_pitch ? row_pitch : region[0]};
    view.slice_pitch = slice_pitch ? slice_pitch : view.row_pitch * region[1];
    double start = offset_of(view, (double)origin[0], (double)origin[1], (double)origin[2]);
    double span = offset_of(view, (double)region[0], (double)region[1] - 1, (double)region[2] - 1);
    if (view.row_pitch < region[0] || view.slice_pitch / view.row_pitch < region[1] ||
        start + span > (double)size)
        return invalid;
    view.base = base + (size_t)start;
    return (struct sim_side){.view = view, .region = {region[0], region[1], region[2]}};
}

struct sim_side sim_memory_rect(cl_mem memory, const size_t *origin, const size_t *region,
                                size_t row_pitch, size_t slice_pitch)
{
    struct sim_side side =
        describe(memory->data, memory->size, origin, region, row_pitch, slice_pitch);
    side.memory = memory;
    return side;
}

struct sim_side sim_buffer_rect(cl_mem buffer, const size_t *origin, const size_t *region,
                                size_t row_pitch, size_t slice_pitch)
{
    if (!sim_is(buffer, SIM_MEMORY) || buffer->type != CL_MEM_OBJECT_BUFFER)
        return (struct sim_side){.error = CL_INVALID_MEM_OBJECT};
    return sim_memory_rect(buffer, origin, region, row_pitch, slice_pitch);
}

struct sim_side sim_buffer_span(cl_mem buffer, size_t offset, size_t size)
{
    return sim_buffer_rect(buffer, (size_t[]){offset, 0, 0}, (size_t[]){size, 1, 1}, 0, 0);
}

struct sim_side sim_host_rect(const void *host, const size_t *origin, const size_t *region,
                              size_t row_pitch, size_t slice_pitch)
{
    struct sim_side side =
        describe((char *)host, PTRDIFF_MAX, origin, region, row_pitch, slice_pitch);
    side.view.on_host = true;
    return side;
}

struct sim_side sim_host_span(const void *host, size_t size)
{
    return sim_host_rect(host, no_origin, (size_t[]){size, 1, 1}, 0, 0);
}

cl_int sim_check_side(const struct sim_request *request, const struct sim_side *side)
{
    cl_int error = sim_check_request(request);
    if (!error && side->memory && side->memory->context != request->queue->context)
        return CL_INVALID_CONTEXT;
    return error ? error : side->error;
}

static size_t size_of(const size_t *region)
{
    return region[0] * region[1] * region[2];
}

static void run_copy(cl_event event)
{
    struct sim_command *command = &event->command;
    struct sim_view to = command->copy.to;
    /* An earlier read may have been meant to fill the memory that this copy takes from. */
    if (sim.quirks.publish_in_wait && command->copy.from.on_host)
        sim_synchronise(event->end_order - 1);
    if (sim.quirks.publish_in_wait && to.on_host) {
        command->scratch = sim_allocate(size_of(command->copy.region));
        to = sim_packed_view(command->scratch, command->copy.region);
        sim_publish_later(event);
    }
    sim_copy_rect(to, command->copy.from, command->copy.region);
}

static struct sim_command transfer_to(const struct sim_side *to, void (*run)(cl_event))
{
    int64_t size = (int64_t)size_of(to->region);
    return (struct sim_command){
        .duration_ns = sim.costs.command_ns + size * HYWAIT__US / sim.costs.bytes_per_us,
        .held = {to->memory},
        .on_end = run,
        .copy = {.to = to->view, .region = {to->region[0], to->region[1], to->region[2]}}};
}

static bool spans_overlap(const struct sim_side *a, const struct sim_side *b)
{
    uintptr_t first = (uintptr_t)a->view.base, second = (uintptr_t)b->view.base;
    return size_of(a->region) == a->region[0] &&
           (first < second ? second - first : first - second) < a->region[0];
}

static bool host_may_not(const struct sim_side *device, const struct sim_side *host,
                         cl_mem_flags forbidding)
{
    return host->view.on_host && !host->memory && device->memory &&
           (device->memory->flags & (forbidding | CL_MEM_HOST_NO_ACCESS));
}

cl_int sim_enqueue_copy(const struct sim_request *request, struct sim_side to, struct sim_side from)
{
    /* The device's side first: the host's may have been described from it. */
    cl_int error = sim_check_side(request, to.view.on_host ? &from : &to);
    if (error || (error = sim_check_side(request, to.view.on_host ? &to : &from)))
        return error;
    if (host_may_not(&from, &to, CL_MEM_HOST_WRITE_ONLY) ||
        host_may_not(&to, &from, CL_MEM_HOST_READ_ONLY))
        return CL_INVALID_OPERATION;
    if (spans_overlap(&to, &from))
        return CL_MEM_COPY_OVERLAP;
    struct sim_command command = transfer_to(&to, run_copy);
    command.held[1] = from.memory;
    command.copy.from = from.view;
    command.touches_host = to.view.on_host || from.view.on_host;
    return sim_enqueue(request, &command);
}

/* The scratch holds the pattern, and the source's row pitch its size. */
static void run_fill(cl_event event)
{
    const struct sim_command *command = &event->command;
    const size_t *region = command->copy.region;
    size_t pattern_size = command->copy.from.row_pitch;
    for (size_t row = 0; row < region[1] * region[2]; row++) {
        char *start = memcpy(row_of(command->copy.to, row, region), command->scratch, pattern_size);
        for (size_t done = pattern_size; done < region[0]; done *= 2)
            memcpy(start + done, start, done < region[0] - done ? done : region[0] - done);
    }
}

cl_int sim_enqueue_fill(const struct sim_request *request, struct sim_side to, const void *pattern,
                        size_t pattern_size)
{
    cl_int error = sim_check_side(request, &to);
    if (error)
        return error;
    uintptr_t offset = (uintptr_t)to.view.base - (uintptr_t)(to.memory ? to.memory->data : NULL);
    if (!pattern || pattern_size > LONGEST_PATTERN || __builtin_popcountll(pattern_size) != 1 ||
        ((offset | to.region[0]) & (pattern_size - 1)))
        return CL_INVALID_VALUE;
    struct sim_command command = transfer_to(&to, run_fill);
    command.scratch = sim_duplicate(pattern, pattern_size);
    command.copy.from.row_pitch = pattern_size;
    return sim_enqueue(request, &command);
}
