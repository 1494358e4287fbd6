/* The driver's own waits, and what the host gets to see without one. */
#include "tools/simgpu/memory.h"

static STAILQ_HEAD(, _cl_event) unpublished = STAILQ_HEAD_INITIALIZER(unpublished);
static uint64_t synchronised_order;

/* The command's scratch holds what it read, for the host's memory. */
void sim_publish_later(cl_event event)
{
    sim_hold(event);
    sim_hold(event->command.held[1]); /* A map's bytes go to its buffer's mirror. */
    STAILQ_INSERT_TAIL(&unpublished, event, in_unpublished);
}

void sim_synchronise(uint64_t end_order)
{
    if (end_order > synchronised_order)
        synchronised_order = end_order;
    while (!STAILQ_EMPTY(&unpublished) && STAILQ_FIRST(&unpublished)->end_order <= end_order) {
        cl_event event = STAILQ_FIRST(&unpublished);
        struct sim_command *command = &event->command;
        STAILQ_REMOVE_HEAD(&unpublished, in_unpublished);
        sim_copy_rect(command->copy.to, sim_packed_view(command->scratch, command->copy.region),
                      command->copy.region);
        sim_drop(command->held[1]);
        sim_drop(event);
    }
}

cl_int sim_visible_status(cl_event event)
{
    bool hidden = sim.quirks.status_in_wait && event->queue;
    if (event->stage == SIM_SIGNALLED && (!hidden || event->end_order <= synchronised_order))
        return event->command.outcome;
    if (event->queue && !event->submitted_ns)
        return CL_QUEUED;
    bool running = event->stage != SIM_BLOCKED && event->start_ns <= sim.now_ns;
    return running && !hidden ? CL_RUNNING : CL_SUBMITTED;
}

static void block_on(cl_event event)
{
    sim_hold(event);
    if (event->stage != SIM_SIGNALLED) {
        sim_count_waiter(event->context, true);
        while (event->stage != SIM_SIGNALLED)
            sim_pause(event->earliest_end_ns, !sim.quirks.sleep_wait);
        sim_count_waiter(event->context, false);
    }
    sim_synchronise(event->end_order);
    sim_drop(event);
}

static void end_wait(cl_context context, cl_command_queue queue, uint64_t end_order)
{
    if (queue && end_order > queue->waited_order)
        queue->waited_order = end_order;
    if (sim.quirks.ordered_callbacks)
        sim_await_callbacks(context, end_order);
}

void sim_count_wait(bool blocked, bool sleeping, int64_t since_ns)
{
    sim.counters.waits++;
    sim.counters.blocked += blocked;
    if (blocked && sleeping)
        sim_charge_sleep(since_ns);
    if (!blocked)
        sim_charge_cold_wait();
}

void sim_wait(size_t count, const cl_event *events)
{
    int64_t since_ns = sim.now_ns;
    bool blocked = false;
    for (size_t i = 0; i < count; i++) {
        sim_flush(events[i]->queue);
        blocked |= events[i]->stage != SIM_SIGNALLED;
    }
    for (size_t i = count; i-- > 0;) { /* The last tends to end last: one sleep does for all. */
        cl_event event = events[i];
        sim_hold(event);
        block_on(event);
        end_wait(event->context, event->queue, event->end_order);
        sim_drop(event);
    }
    sim_count_wait(blocked, sim.quirks.sleep_wait, since_ns);
}

void sim_drain(cl_command_queue queue)
{
    cl_event last = TAILQ_LAST(&queue->commands, sim_commands);
    uint64_t last_serial = last ? last->serial : 0;
    sim_hold(queue);
    sim_flush(queue);
    if (last)
        block_on(last);
    while (!TAILQ_EMPTY(&queue->commands) && TAILQ_FIRST(&queue->commands)->serial < last_serial)
        block_on(TAILQ_FIRST(&queue->commands));
    sim_synchronise(queue->last_end_order);
    sim_drop(queue);
}

cl_int sim_finish(cl_command_queue queue)
{
    int64_t since_ns = sim.now_ns;
    bool blocked = !TAILQ_EMPTY(&queue->commands);
    uint64_t waited_order = queue->waited_order;
    sim_hold(queue);
    sim_drain(queue);
    bool failed = sim.quirks.sticky_failure && queue->failed_marker_order > waited_order;
    end_wait(queue->context, queue, queue->last_end_order);
    sim_count_wait(blocked, sim.quirks.sleep_wait, since_ns);
    sim_drop(queue);
    return failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}

void sim_stall_for_room(cl_command_queue queue)
{
    size_t depth = sim.quirks.queue_depth;
    if (!depth || queue->pending < depth)
        return;
    sim_flush(queue);
    while (queue->pending >= depth && queue->running)
        sim_pause(0, true);
}

void sim_stall(cl_event event, bool spinning)
{
    sim_flush(event->queue);
    sim_hold(event);
    while (event->stage != SIM_SIGNALLED && event->queue && event->queue->running)
        sim_pause(0, spinning);
    sim_drop(event);
}

static bool is_working_up_to(cl_context context, uint64_t serial)
{
    cl_event event = LIST_FIRST(&context->running);
    while (event && event->serial > serial)
        event = LIST_NEXT(event, in_running);
    return event != NULL;
}

void sim_stall_context(cl_context context)
{
    uint64_t serial = context->last_serial;
    while (is_working_up_to(context, serial))
        sim_pause(0, true);
}
