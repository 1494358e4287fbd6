/* The order in which commands start, end and are signalled. */
#include "tools/simgpu/memory.h"

#include <stdlib.h>

#define DRAIN_NS (50 * HYWAIT__US)

struct sim_dependent {
    STAILQ_ENTRY(sim_dependent) link;
    cl_event event;
    bool listed; /* In its wait list, so that a failure passes on. */
};

static bool is_in_order(cl_command_queue queue)
{
    return !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

static bool is_marker(cl_command_type type)
{
    return type == CL_COMMAND_MARKER || type == CL_COMMAND_BARRIER;
}

static void clean_up_event(void *object)
{
    free(((cl_event)object)->command.scratch);
}

cl_event sim_create_event(cl_context context, cl_command_queue queue, cl_command_type type)
{
    static uint64_t serial;
    cl_event event =
        sim_create(SIM_EVENT, sizeof *event, queue ? (void *)queue : context, clean_up_event);
    event->context = context;
    event->queue = queue;
    event->type = type;
    event->serial = context->last_serial = ++serial;
    event->queued_ns = sim.now_ns;
    event->closes_batch = !queue || !sim.quirks.batch || !is_in_order(queue);
    STAILQ_INIT(&event->dependents);
    STAILQ_INIT(&event->callbacks);
    return event;
}

cl_context sim_context_of(cl_event event)
{
    return sim_is(event->queue, SIM_QUEUE) ? event->queue->context : event->context;
}

static bool waiters_do_half_of(cl_event event)
{
    return sim.quirks.cpu_device && event->type == CL_COMMAND_NDRANGE_KERNEL;
}

void sim_count_waiter(cl_context context, bool entering)
{
    bool first_or_last = entering ? context->waiters++ == 0 : --context->waiters == 0;
    if (!first_or_last || !sim.quirks.cpu_device)
        return;
    for (cl_event event = LIST_FIRST(&context->running); event;
         event = LIST_NEXT(event, in_running)) {
        int64_t left_ns = event->end_ns - hywait__max(sim.now_ns, event->start_ns);
        if (left_ns > 0 && waiters_do_half_of(event)) {
            event->end_ns += entering ? -left_ns / 2 : left_ns;
            sim_reschedule(event, event->end_ns);
        }
    }
}

static void start(cl_event event)
{
    struct sim_command *command = &event->command;
    event->start_ns = hywait__max(event->start_ns, event->queue->idle_until_ns);
    if (sim.quirks.sticky_failure && event->queue->failed && is_marker(event->type))
        command->outcome = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (command->on_start && command->outcome == CL_COMPLETE)
        command->on_start(event);
    if (command->outcome == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        command->duration_ns = 0;
    if (sim.quirks.shared_device && command->duration_ns > 0) {
        cl_device_id device = event->queue->device;
        event->start_ns = hywait__max(event->start_ns, device->free_ns);
        device->free_ns = event->start_ns + command->duration_ns;
    }
    event->end_ns = command->open_ended ? SIM_NEVER : event->start_ns + command->duration_ns;
    if (waiters_do_half_of(event) && !event->context->waiters)
        event->end_ns += command->duration_ns;
    event->stage = SIM_STARTED;
    event->queue->running++;
    LIST_INSERT_HEAD(&event->context->running, event, in_running);
    sim_schedule(SIM_DEVICE, event->end_ns, sim_end_command, event);
}

void sim_end_early(cl_event event, int64_t when_ns)
{
    if (event->stage != SIM_STARTED || when_ns >= event->end_ns)
        return;
    event->end_ns = hywait__max(when_ns, event->start_ns);
    sim_reschedule(event, event->end_ns);
}

static void unblock(cl_event event, int64_t when_ns)
{
    event->start_ns = hywait__max(event->start_ns, when_ns);
    if (--event->blockers == 0)
        start(event);
}

static void submit(cl_event event)
{
    /* Real time is not charged for the enqueue, so it is added here: round trips then agree. */
    int64_t delay_ns = sim.costs.launch_ns + (sim.simulated ? 0 : sim.costs.enqueue_ns);
    event->submitted_ns = sim.now_ns;
    unblock(event, sim.now_ns + delay_ns);
}

static void signal_event(cl_event event, int64_t when_ns)
{
    event->stage = SIM_SIGNALLED;
    sim_schedule_callbacks(event, when_ns);
    if (event->queue) {
        TAILQ_REMOVE(&event->queue->commands, event, in_queue);
        sim_drop(event);
    }
}

static void signal_batch(cl_event last, int64_t when_ns)
{
    cl_command_queue queue = last->queue;
    while (queue && is_in_order(queue) && TAILQ_FIRST(&queue->commands) != last)
        signal_event(TAILQ_FIRST(&queue->commands), when_ns);
    signal_event(last, when_ns);
}

static void close_batch_at(cl_event event)
{
    if (!event || event->closes_batch)
        return;
    event->closes_batch = true;
    if (event->stage == SIM_ENDED)
        signal_batch(event, sim.now_ns);
    sim_disturb();
}

static void inherit_failure(cl_event event, cl_event listed)
{
    if (listed->command.outcome < 0)
        event->command.outcome = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

static void release_dependents(cl_event event)
{
    while (!STAILQ_EMPTY(&event->dependents)) {
        struct sim_dependent *dependent = STAILQ_FIRST(&event->dependents);
        STAILQ_REMOVE_HEAD(&event->dependents, link);
        if (dependent->listed)
            inherit_failure(dependent->event, event);
        unblock(dependent->event, event->end_ns);
        free(dependent);
    }
}

static void leave_queue(cl_event event)
{
    cl_command_queue queue = event->queue;
    queue->pending--;
    queue->running--;
    LIST_REMOVE(event, in_running);
    queue->last_end_order = event->end_order;
    if (queue->barrier == event)
        queue->barrier = NULL;
    if (event->drains)
        queue->idle_until_ns = event->end_ns + DRAIN_NS;
    if (event->command.outcome < 0) {
        queue->failed = true;
        if (is_marker(event->type))
            queue->failed_marker_order = event->end_order;
    }
}

void sim_end_command(void *ended)
{
    static uint64_t end_order;
    cl_event event = ended;
    struct sim_command *command = &event->command;
    event->stage = SIM_ENDED;
    event->end_order = ++end_order;
    if (command->on_end && command->outcome == CL_COMPLETE)
        command->on_end(event);
    sim_drop(command->held[0]);
    sim_drop(command->held[1]);
    sim.counters.busy_ns += command->duration_ns;
    if (command->duration_ns)
        sim.counters.last_end_ns = event->end_ns;
    if (event->queue)
        leave_queue(event);
    release_dependents(event);
    if (event->closes_batch)
        signal_batch(event, event->end_ns);
}

static void depend(cl_event event, cl_event earlier, bool listed)
{
    if (!earlier)
        return;
    if (earlier->stage >= SIM_ENDED) {
        if (listed)
            inherit_failure(event, earlier);
        return;
    }
    struct sim_dependent *dependent = sim_allocate(sizeof *dependent);
    *dependent = (struct sim_dependent){.event = event, .listed = listed};
    STAILQ_INSERT_TAIL(&earlier->dependents, dependent, link);
    event->blockers++;
    event->earliest_end_ns = hywait__max(event->earliest_end_ns, earlier->earliest_end_ns);
}

static void depend_on_queue(cl_event event)
{
    cl_command_queue queue = event->queue;
    if (!event->covers_queue) {
        depend(event, queue->barrier, false);
        return;
    }
    for (cl_event earlier = TAILQ_LAST(&queue->commands, sim_commands); earlier;
         earlier = TAILQ_PREV(earlier, sim_commands, in_queue)) {
        depend(event, earlier, false);
        if (earlier->covers_queue)
            break;
    }
}

/* A batch ends wherever work crosses between queues, or it could wait for itself. */
static void depend_on_list(cl_event event, const struct sim_request *request)
{
    for (cl_uint i = 0; i < request->wait_count; i++) {
        cl_event listed = request->wait_list[i];
        if (listed->queue != event->queue) {
            close_batch_at(listed);
            close_batch_at(TAILQ_LAST(&event->queue->commands, sim_commands));
        }
        depend(event, listed, true);
    }
}

void sim_charge_enqueue(const struct sim_request *request)
{
    bool marker = is_marker(request->type);
    sim.counters.commands++;
    sim.counters.markers += marker;
    sim.counters.events += request->event != NULL;
    sim_charge_cold_start(marker);
    sim_charge(marker ? sim.costs.marker_ns : sim.costs.enqueue_ns);
    if (request->event && !marker)
        sim_charge(sim.costs.event_ns);
}

cl_event sim_add_command(const struct sim_request *request, const struct sim_command *command)
{
    cl_command_queue queue = request->queue;
    cl_event event = sim_create_event(queue->context, queue, request->type);
    sim_hold(event); /* Until it is signalled. */
    for (size_t i = 0; i < SIM_COUNT(command->held); i++) {
        sim_hold(command->held[i]);
        if (command->held[i])
            command->held[i]->used = true;
    }
    event->command = *command;
    event->blockers = 1; /* Until it is submitted. */
    event->earliest_end_ns = sim.now_ns;
    event->covers_queue = is_in_order(queue) || (is_marker(request->type) && !request->wait_count);
    depend_on_list(event, request);
    depend_on_queue(event);
    if (!request->wait_count) /* Else a failure could cut it short. */
        event->earliest_end_ns += command->duration_ns;
    TAILQ_INSERT_TAIL(&queue->commands, event, in_queue);
    queue->pending++;
    if (request->type == CL_COMMAND_BARRIER)
        queue->barrier = event;
    if (!sim.quirks.lazy)
        submit(event);
    else if (!queue->first_unflushed)
        queue->first_unflushed = event;
    return event;
}

cl_int sim_check_request(const struct sim_request *request)
{
    if (!sim_is(request->queue, SIM_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if (!request->wait_count != !request->wait_list)
        return CL_INVALID_EVENT_WAIT_LIST;
    for (cl_uint i = 0; i < request->wait_count; i++) {
        if (!sim_is(request->wait_list[i], SIM_EVENT))
            return CL_INVALID_EVENT_WAIT_LIST;
        if (sim_context_of(request->wait_list[i]) != request->queue->context)
            return CL_INVALID_CONTEXT;
    }
    return CL_SUCCESS;
}

cl_int sim_enqueue(const struct sim_request *request, const struct sim_command *command)
{
    sim_charge_enqueue(request);
    sim_stall_for_room(request->queue);
    cl_event event = sim_add_command(request, command);
    cl_int result = CL_SUCCESS;
    if (request->blocking) {
        sim_wait(1, &event);
        if (event->command.outcome < 0)
            result = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    } else if (command->touches_host && sim.quirks.spin_enqueue) {
        sim_stall(event, true);
    }
    if (request->event && result == CL_SUCCESS)
        *request->event = event;
    else
        sim_unreference(event);
    return result;
}

cl_int sim_enqueue_nothing(const struct sim_request *request)
{
    cl_int error = sim_check_request(request);
    return error ? error : sim_enqueue(request, &(struct sim_command){0});
}

void sim_flush(cl_command_queue queue)
{
    if (!queue || !queue->first_unflushed)
        return;
    for (cl_event event = queue->first_unflushed; event; event = TAILQ_NEXT(event, in_queue))
        submit(event);
    queue->first_unflushed = NULL;
    TAILQ_LAST(&queue->commands, sim_commands)->closes_batch = true;
    sim_disturb();
}
