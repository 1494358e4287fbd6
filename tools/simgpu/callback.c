/* Event callbacks: prompt, late, or lost. */
#include "tools/simgpu/command.h"

#include <stdlib.h>

/* Even late callbacks are prompt for work this short, as on NVIDIA: a probe would be fooled. */
#define SHORT_WORK_NS (50 * HYWAIT__US)

struct sim_callback {
    STAILQ_ENTRY(sim_callback) link;
    TAILQ_ENTRY(sim_callback) in_undelivered;
    cl_event event;
    cl_int status;
    void (*call)(cl_event event, cl_int status, void *data);
    void *data;
};

/* Those that the driver's thread owes, until they have returned. */
static TAILQ_HEAD(, sim_callback) undelivered = TAILQ_HEAD_INITIALIZER(undelivered);
static size_t threads_awaiting;

static void forget(struct sim_callback *callback)
{
    sim.awaited_callbacks -= callback->event->queue != NULL;
    sim_drop(callback->event);
    free(callback);
}

static void deliver(void *argument)
{
    struct sim_callback *callback = argument;
    cl_event event = callback->event;
    sim_lock();
    sim_synchronise(event->end_order);
    cl_int status = event->command.outcome < 0 ? event->command.outcome : callback->status;
    sim_unlock();
    callback->call(event, status, callback->data);
    sim_lock();
    if (callback->in_undelivered.tqe_prev)
        TAILQ_REMOVE(&undelivered, callback, in_undelivered);
    if (threads_awaiting)
        sim_disturb();
    forget(callback);
    sim_unlock();
}

static void schedule(struct sim_callback *callback, enum sim_agenda agenda, int64_t when_ns)
{
    if (callback->event->command.outcome < 0 && sim.quirks.mute_failures) {
        forget(callback);
        return;
    }
    if (agenda == SIM_CALLBACKS)
        TAILQ_INSERT_TAIL(&undelivered, callback, in_undelivered);
    sim_schedule(agenda, when_ns, deliver, callback);
}

static bool has_undelivered(cl_context context, uint64_t end_order)
{
    struct sim_callback *callback = TAILQ_FIRST(&undelivered);
    while (callback &&
           (callback->event->context != context || callback->event->end_order > end_order))
        callback = TAILQ_NEXT(callback, in_undelivered);
    return callback != NULL;
}

void sim_await_callbacks(cl_context context, uint64_t end_order)
{
    threads_awaiting++;
    while (!sim_in_callback() && has_undelivered(context, end_order))
        sim_pause(0, false);
    threads_awaiting--;
}

static int64_t due_ns(cl_event event, int64_t signalled_ns)
{
    int64_t tick_ns = sim.costs.callback_tick_ns;
    if (sim.quirks.prompt_callbacks || !event->queue || tick_ns <= 0 ||
        signalled_ns - event->queued_ns < SHORT_WORK_NS)
        return signalled_ns;
    return (signalled_ns / tick_ns + 1) * tick_ns;
}

void sim_schedule_callbacks(cl_event event, int64_t signalled_ns)
{
    if (!event->queue && !STAILQ_EMPTY(&event->callbacks))
        sim_need_driver_thread();
    while (!STAILQ_EMPTY(&event->callbacks)) {
        struct sim_callback *callback = STAILQ_FIRST(&event->callbacks);
        STAILQ_REMOVE_HEAD(&event->callbacks, link);
        schedule(callback, SIM_CALLBACKS, due_ns(event, signalled_ns));
    }
}

/* Callbacks for the earlier states also come at the end: the specification sets no deadline. */
static cl_int set_callback(cl_event event, cl_int status, void (*call)(cl_event, cl_int, void *),
                           void *data)
{
    SIM_CALL;
    if (!sim_is(event, SIM_EVENT) || !sim_context_of(event))
        return CL_INVALID_EVENT;
    if (!call || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    struct sim_callback *callback = sim_allocate(sizeof *callback);
    *callback = (struct sim_callback){.event = event, .status = status, .call = call, .data = data};
    sim_hold(event);
    sim.counters.callbacks++;
    sim.awaited_callbacks += event->queue != NULL;
    if (event->stage == SIM_SIGNALLED) {
        schedule(callback, SIM_ON_RETURN, 0);
    } else {
        STAILQ_INSERT_TAIL(&event->callbacks, callback, link);
        sim_need_driver_thread();
    }
    return CL_SUCCESS;
}

void sim_serve_callbacks(cl_icd_dispatch *table)
{
    table->clSetEventCallback = set_callback;
}
