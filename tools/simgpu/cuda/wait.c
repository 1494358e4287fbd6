/* What a wait covers, and the wait itself. Work that is enqueued meanwhile is never covered. */
#include "tools/simgpu/cuda/driver.h"

#include <stdlib.h>

/* What a synchronise or a query takes once the work has ended, as measured on an H100. */
#define COMPLETION_NS 1400

void cuda_add_work(struct cuda_work *work, cl_event command_or_null)
{
    if (!command_or_null || command_or_null->stage == SIM_SIGNALLED)
        return;
    work->commands = reallocarray(work->commands, work->count + 1, sizeof *work->commands);
    if (!work->commands)
        sim_abort("out of memory");
    work->commands[work->count++] = command_or_null;
    sim_hold(command_or_null);
}

void cuda_free_work(struct cuda_work *work)
{
    for (cl_uint i = 0; i < work->count; i++)
        sim_drop(work->commands[i]);
    free(work->commands);
}

static void add_queue(struct cuda_work *work, struct cuda_queue *queue)
{
    cuda_add_work(work, TAILQ_LAST(&queue->core.commands, sim_commands));
}

static struct cuda_work work_of_queues(struct cuda_timeline *timeline, bool only_blocking)
{
    struct cuda_work work = {0};
    for (struct cuda_queue *queue = LIST_FIRST(&timeline->queues); queue;
         queue = LIST_NEXT(queue, link))
        if (queue->blocking || !only_blocking)
            add_queue(&work, queue);
    return work;
}

struct cuda_work cuda_work_of_context(struct cuda_timeline *timeline)
{
    return work_of_queues(timeline, false);
}

struct cuda_work cuda_work_of_stream(CUstream stream)
{
    struct cuda_work work = {0};
    if (cuda_is_legacy(stream))
        return work_of_queues(stream->handle.timeline, true);
    add_queue(&work, stream->queue);
    return work;
}

struct cuda_work cuda_work_ahead_on(CUstream stream)
{
    struct cuda_work work = cuda_work_of_stream(stream);
    if (stream->queue->blocking && !cuda_is_legacy(stream))
        add_queue(&work, stream->handle.timeline->legacy->queue);
    return work;
}

bool cuda_context_sleeps(const struct cuda_timeline *timeline)
{
    return timeline->context->flags & CU_CTX_SCHED_BLOCKING_SYNC;
}

CUresult cuda_wait(struct cuda_timeline *timeline, struct cuda_work work, bool sleeping)
{
    int64_t since_ns = sim.now_ns;
    sleeping |= sim.quirks.sleep_wait;
    sim_hold(timeline);
    for (cl_uint i = 0; i < work.count; i++)
        while (work.commands[i]->stage != SIM_SIGNALLED)
            sim_pause(sleeping ? work.commands[i]->earliest_end_ns : 0, !sleeping);
    sim_charge(COMPLETION_NS);
    sim_count_wait(work.count > 0, sleeping, since_ns);
    cuda_free_work(&work);
    CUresult error = timeline->error;
    sim_drop(timeline);
    return error;
}

CUresult cuda_query(struct cuda_work work)
{
    sim.counters.queries++;
    cuda_free_work(&work);
    if (!work.count)
        sim_charge(COMPLETION_NS);
    return work.count ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
