/* The start of a watch: finding its work on the timeline, and forecasting the end. */
#include "engine/core/watch.h"

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/trace/trace.h"

#include <errno.h>

static const char unnamed[] = "(unnamed)";

/* Takes over a reference to the queue. */
static void start(struct hywait__watch *watch, hywait_queue *queue, struct hywait__driver *driver,
                  const struct hywait__terms *terms)
{
    int64_t now_ns = hywait__now();
    *watch = (struct hywait__watch){
        .status = CL_QUEUED,
        .queue = queue,
        .driver = driver,
        .override = terms->override,
        .closing = terms->closing,
        .transfers = terms->transfers,
        .chain = {.name = unnamed, .started_ns = now_ns},
        .forecast = {.started_ns = now_ns, .surprise = 1},
        .began_ns = now_ns,
        .first_wait_ns = now_ns,
        .closing_ns = -1,
    };
    const struct hywait__spec *override = terms->override;
    watch->polling_works =
        override && override->polling_works ? override->polling_works : queue->polling_works;
}

/* How long the device stays busy behind the chain, counted up to the chain's own length. */
static int64_t backlog_behind(struct hywait__ledger *ledger, const struct hywait__watch *watch)
{
    const struct hywait__command *last = &ledger->timeline.last;
    if (!watch->queue->in_order || last->totals.commands <= watch->chain.totals.commands ||
        last->work.name == unnamed || watch->forecast.surprise > 0.2F)
        return 0;
    struct hywait__job behind = hywait__timeline_behind(&ledger->timeline, &watch->chain);
    double own_ns = hywait_forecast_time(&watch->forecast, 0.1);
    double behind_ns = last->chain_name == watch->chain.name
                           ? own_ns * behind.features[0] / watch->chain.job.features[0]
                           : (double)hywait__expected_ns(&ledger->estimator, &behind);
    return (int64_t)(behind_ns < own_ns ? behind_ns : own_ns);
}

static void forecast(struct hywait__ledger *ledger, struct hywait__watch *watch)
{
    watch->learns = true;
    watch->usual_closing_ns =
        (int64_t)hywait__estimate(&ledger->estimator, &watch->chain.job, &watch->forecast);
    watch->forecast.started_ns = watch->chain.started_ns;
    watch->expected_ns = (int64_t)hywait_forecast_time(&watch->forecast, 0.5);
    HYWAIT__TRACE(estimate, watch);
}

static void await(struct hywait__ledger *ledger, struct hywait__watch *watch,
                  const struct hywait__command *command, bool alone)
{
    watch->on_timeline = true;
    watch->chain = hywait__timeline_await(&ledger->timeline, command, alone);
    /* What the closing call takes is learned with the job, and depends on the call. */
    watch->chain.job.variant += watch->transfers;
    forecast(ledger, watch);
    watch->backlog_ns = backlog_behind(ledger, watch);
}

static struct hywait__command *add_unnamed(struct hywait__ledger *ledger,
                                           struct hywait__watch *watch,
                                           const struct hywait__terms *terms, uint64_t kind)
{
    uint64_t variant = hywait__mix(hywait__mix(kind, (uintptr_t)terms->call_site), 0);
    struct hywait__work work = {.name = unnamed, .variant = variant, .measures = {1}};
    struct hywait__command *command =
        hywait__timeline_add(&ledger->timeline, &work, watch->event, watch->began_ns);
    HYWAIT__TRACE(enqueue, watch->queue, command);
    return command;
}

static void place_event(struct hywait__watch *watch, const struct hywait__terms *terms,
                        uint64_t kind)
{
    struct hywait__ledger *ledger = watch->queue->ledger;
    bool in_order = watch->queue->in_order;
    hywait__ledger_lock(ledger);
    struct hywait__command *command =
        hywait__timeline_find(&ledger->timeline, watch->event, in_order);
    /* An unknown event that has ended may be an old one, and says nothing about the queue. */
    if (!command && watch->status > CL_COMPLETE)
        command = add_unnamed(ledger, watch, terms, kind);
    if (command) {
        if (!command->first_wait_ns)
            command->first_wait_ns = watch->began_ns;
        watch->first_wait_ns = command->first_wait_ns;
        watch->notifies = command->notifies;
        /* Nothing that went before predicts when a user event is set. */
        if (!watch->is_user_event)
            await(ledger, watch, command, !in_order);
    }
    watch->tally = hywait__tally_for(&ledger->tallies, watch->chain.name);
    pthread_mutex_unlock(&ledger->lock);
}

/* The event's queue, attached or not, and its driver. */
static int find_home(cl_event event, cl_command_queue *handle, hywait_queue **queue,
                     struct hywait__driver **driver)
{
    if (!event)
        return hywait__fail(EINVAL, "an event is NULL");
    cl_int code =
        hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof *handle, handle, NULL);
    if (code)
        return hywait__fail_cl(code, "clGetEventInfo");
    *queue = hywait__queue_find(*handle);
    if (*queue) {
        *driver = (*queue)->driver;
        return 0;
    }
    int error = hywait__driver_of_event(event, driver);
    if (error)
        return error;
    *queue = hywait__queue_foreign();
    return *queue ? 0 : hywait__fail(ENOMEM, "no memory to wait");
}

bool hywait__is_known_final(cl_event event)
{
    struct hywait__driver *driver = NULL;
    return hywait__driver_of_event(event, &driver) == 0 &&
           driver->query_returns == HYWAIT__PROVEN &&
           hywait__driver_query(driver, event) <= CL_COMPLETE;
}

int hywait__watch_event_on(struct hywait__watch *watch, cl_event event,
                           const struct hywait__terms *terms)
{
    cl_command_queue handle = NULL;
    hywait_queue *queue = NULL;
    struct hywait__driver *driver = NULL;
    int error = find_home(event, &handle, &queue, &driver);
    if (error)
        return error;
    start(watch, queue, driver, terms);
    watch->event = event;
    watch->is_user_event = !handle;
    watch->looking = !terms->closing || hywait__watch_is_pollable(watch);

    /* A finished event's queue may be gone, so look first, unless a look could block unflushed. */
    bool looks_first = watch->looking && driver->query_returns == HYWAIT__PROVEN &&
                       hywait__watch_is_pollable(watch);
    if (looks_first)
        hywait__watch_look(watch);
    cl_int code = handle && watch->status > CL_COMPLETE ? hywait__cl.clFlush(handle) : CL_SUCCESS;
    /* A queue that the program has released was flushed then. */
    if (code && code != CL_INVALID_COMMAND_QUEUE) {
        hywait__queue_release(queue);
        return hywait__fail_cl(code, "clFlush");
    }
    if (watch->looking && !looks_first)
        hywait__watch_look(watch);

    cl_command_type type = 0;
    if (watch->status > CL_COMPLETE)
        hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    place_event(watch, terms, queue->handle ? type : hywait__mix(type, (uintptr_t)handle));
    return 0;
}

int hywait__watch_event(struct hywait__watch *watch, cl_event event)
{
    return hywait__watch_event_on(watch, event, &(struct hywait__terms){0});
}

void hywait__watch_queue(struct hywait__watch *watch, hywait_queue *queue,
                         const struct hywait__terms *terms)
{
    struct hywait__ledger *ledger = queue->ledger;
    hywait__queue_retain(queue);
    start(watch, queue, queue->driver, terms);
    hywait__ledger_lock(ledger);
    hywait__ledger_see_user(ledger);
    watch->whole_queue = true;
    watch->shared = ledger->shared;
    if (hywait__timeline_is_idle(&ledger->timeline))
        add_unnamed(ledger, watch, terms, 0);
    await(ledger, watch, &ledger->timeline.last, false);
    watch->tally = hywait__tally_for(&ledger->tallies, watch->chain.name);
    pthread_mutex_unlock(&ledger->lock);
}

void hywait__watch_probe(struct hywait__watch *watch, hywait_queue *queue,
                         const struct hywait__work *work, int64_t started_ns,
                         cl_int (*probe)(void *argument), void *argument)
{
    hywait__queue_retain(queue);
    start(watch, queue, queue->driver, &(struct hywait__terms){0});
    watch->probe = probe;
    watch->probe_argument = argument;
    watch->looking = true;
    watch->chain = (struct hywait__chain){
        .job = hywait__job_of(work), .name = work->name, .started_ns = started_ns};
    hywait__ledger_lock(queue->ledger);
    forecast(queue->ledger, watch);
    watch->tally = hywait__tally_for(&queue->ledger->tallies, work->name);
    pthread_mutex_unlock(&queue->ledger->lock);
}
