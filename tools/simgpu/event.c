/* The calls on events. */
#include "tools/simgpu/command.h"

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    SIM_CALL;
    if (!count || !events)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        if (!sim_is(events[i], SIM_EVENT))
            return CL_INVALID_EVENT;
        if (sim_context_of(events[i]) != events[0]->context)
            return CL_INVALID_CONTEXT;
    }
    sim_wait(count, events);
    for (cl_uint i = 0; i < count; i++)
        if (events[i]->command.outcome < 0)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return CL_SUCCESS;
}

static cl_int query_status(cl_event event)
{
    sim.counters.queries++;
    if (sim.quirks.blocking_query)
        sim_stall(event, !sim.quirks.sleep_wait);
    while (sim.quirks.running_query && event->stage == SIM_STARTED && event->start_ns <= sim.now_ns)
        sim_pause(0, !sim.quirks.sleep_wait);
    return sim_visible_status(event);
}

static cl_int event_info(cl_event event, cl_event_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(event, SIM_EVENT))
        return CL_INVALID_EVENT;
    switch (name) {
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return SIM_ANSWER(cl_int, query_status(event));
    case CL_EVENT_COMMAND_QUEUE:
        return SIM_ANSWER(cl_command_queue, event->queue);
    case CL_EVENT_CONTEXT:
        return SIM_ANSWER(cl_context, sim_context_of(event));
    case CL_EVENT_COMMAND_TYPE:
        return SIM_ANSWER(cl_command_type, event->type);
    case CL_EVENT_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, event->object.references);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(event, SIM_EVENT))
        return CL_INVALID_EVENT;
    if (!event->queue || !(event->queue->properties & CL_QUEUE_PROFILING_ENABLE) ||
        sim_visible_status(event) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (name < CL_PROFILING_COMMAND_QUEUED || name > CL_PROFILING_COMMAND_COMPLETE)
        return CL_INVALID_VALUE;
    const int64_t times_ns[] = {event->queued_ns, event->submitted_ns, event->start_ns,
                                event->end_ns, event->end_ns};
    return SIM_ANSWER(cl_ulong, (cl_ulong)times_ns[name - CL_PROFILING_COMMAND_QUEUED]);
}

static cl_event create_user_event(cl_context context, cl_int *error)
{
    SIM_CALL;
    if (!sim_is(context, SIM_CONTEXT))
        return sim_result(NULL, CL_INVALID_CONTEXT, error);
    return sim_result(sim_create_event(context, NULL, CL_COMMAND_USER), CL_SUCCESS, error);
}

static cl_int set_user_event(cl_event event, cl_int status)
{
    SIM_CALL;
    if (!sim_is(event, SIM_EVENT) || event->queue)
        return CL_INVALID_EVENT;
    if (status > CL_COMPLETE)
        return CL_INVALID_VALUE;
    if (event->stage != SIM_BLOCKED)
        return CL_INVALID_OPERATION;
    event->command.outcome = status;
    event->end_ns = sim.now_ns;
    sim_hold(event);
    sim_end_command(event);
    sim_drop(event);
    sim_disturb();
    return CL_SUCCESS;
}

static cl_int retain_event(cl_event event)
{
    return sim_retain(event, SIM_EVENT, CL_INVALID_EVENT);
}

static cl_int release_event(cl_event event)
{
    return sim_release(event, SIM_EVENT, CL_INVALID_EVENT);
}

void sim_serve_events(cl_icd_dispatch *table)
{
    table->clWaitForEvents = wait_for_events;
    table->clGetEventInfo = event_info;
    table->clGetEventProfilingInfo = profiling_info;
    table->clCreateUserEvent = create_user_event;
    table->clSetUserEventStatus = set_user_event;
    table->clRetainEvent = retain_event;
    table->clReleaseEvent = release_event;
}
