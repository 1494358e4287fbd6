/*
 * From operations to commands. A CUDA failure belongs to the context, so no command shows one: the
 * hooks here move it there, and keep the operation's own hooks from running after it.
 */
#include "tools/simgpu/cuda/driver.h"

#include <string.h>

struct enqueued {
    struct cuda_operation operation; /* First, for the operation's own hooks. */
    bool faulted;
    char staged_bytes[];
};

static bool is_mapped(const struct cuda_operation *operation)
{
    return cuda_room_at(operation->mapped[0].start) >= operation->mapped[0].size &&
           cuda_room_at(operation->mapped[1].start) >= operation->mapped[1].size;
}

static void run_hook(cl_event event, void (*hook)(cl_event))
{
    struct enqueued *enqueued = event->command.scratch;
    enqueued->faulted |= !is_mapped(&enqueued->operation);
    if (hook && !enqueued->faulted)
        hook(event);
    enqueued->faulted |= event->command.outcome < 0;
    event->command.outcome = CL_COMPLETE;
}

static void start_operation(cl_event event)
{
    const struct cuda_operation *operation = event->command.scratch;
    if (((struct cuda_timeline *)event->context)->error)
        event->command.duration_ns = 0;
    else
        run_hook(event, operation->command.on_start);
}

static void end_operation(cl_event event)
{
    struct cuda_timeline *timeline = (struct cuda_timeline *)event->context;
    const struct enqueued *enqueued = event->command.scratch;
    sim.awaited_callbacks -= enqueued->operation.needs_thread;
    if (timeline->error)
        return;
    if (enqueued->operation.command.outcome < 0) {
        cuda_fail(timeline, CUDA_ERROR_LAUNCH_FAILED, event->end_ns);
        return;
    }
    run_hook(event, enqueued->operation.command.on_end);
    if (enqueued->faulted)
        cuda_fail(timeline, CUDA_ERROR_ILLEGAL_ADDRESS, event->end_ns);
}

static struct sim_command command_for(const struct cuda_operation *operation)
{
    size_t staged_size = operation->staged_size;
    struct enqueued *enqueued = sim_allocate(sizeof *enqueued + staged_size);
    struct sim_command command = operation->command;
    enqueued->operation = *operation;
    if (staged_size)
        enqueued->operation.copy.from =
            memcpy(enqueued->staged_bytes, operation->copy.from, staged_size);
    command.outcome = CL_COMPLETE;
    command.on_start = start_operation;
    command.on_end = end_operation;
    command.scratch = enqueued;
    return command;
}

cl_event cuda_add_command(cl_command_queue queue, const struct cuda_operation *operation,
                          struct cuda_work *after)
{
    if (operation->awaits)
        cuda_add_work(after, operation->awaits->recorded);
    if (operation->needs_thread) {
        sim.awaited_callbacks++;
        sim_need_driver_thread();
    }
    const struct sim_command command = command_for(operation);
    const struct sim_request request = {.queue = queue,
                                        .type = CL_COMMAND_TASK,
                                        .wait_count = after->count,
                                        .wait_list = after->commands};
    cl_event event = sim_add_command(&request, &command);
    sim_unreference(event);
    if (operation->records) {
        cuda_replace(&operation->records->recorded, event);
        operation->records->captured.capture_id = 0;
    }
    return event;
}

/* Unlike an OpenCL queue's, this spin goes on behind work that only the host can release. */
static CUresult spin_for_room(CUstream stream)
{
    sim_hold(stream);
    while (stream->queue->core.pending >= sim.quirks.queue_depth)
        sim_pause(0, true);
    CUresult error = stream->handle.timeline->error;
    if (!error && !stream->handle.object.references)
        sim_abort("a CUDA stream was destroyed during a call that names it");
    sim_drop(stream);
    return error;
}

static void charge(const struct cuda_operation *operation)
{
    bool marker = operation->records || operation->awaits;
    sim_charge_enqueue(&(struct sim_request){.type = marker ? CL_COMMAND_MARKER : CL_COMMAND_TASK});
    sim.counters.events += operation->records != NULL;
}

CUresult cuda_submit(CUstream stream, const struct cuda_operation *operation, bool waits)
{
    struct cuda_timeline *timeline = stream->handle.timeline;
    TRY(cuda_check_legacy_use(stream));
    if (cuda_is_capturing(stream))
        return cuda_capture_operation(stream, operation);
    TRY(spin_for_room(stream));
    charge(operation);
    struct cuda_work ahead = cuda_work_ahead_on(stream);
    if (operation->launches)
        cuda_launch_nodes(operation->launches, timeline->graph_queue, &ahead);
    cl_event command = cuda_add_command(&stream->queue->core, operation, &ahead);
    cuda_free_work(&ahead);
    if (!waits)
        return CUDA_SUCCESS;
    struct cuda_work own = {0};
    cuda_add_work(&own, command);
    return cuda_wait(timeline, own, cuda_context_sleeps(timeline));
}
