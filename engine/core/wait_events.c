/* Waiting for one event, for all of many, or for any. */
#include "engine/core/wait.h"

#include "engine/core/options.h"
#include "engine/os/error.h"
#include "engine/os/sleeper.h"

#include <errno.h>

struct event_list {
    cl_uint count;
    const cl_event *events;
};

static cl_int wait_in_driver(void *argument)
{
    const struct event_list *list = argument;
    return hywait__cl_waits()->clWaitForEvents(list->count, list->events);
}

static int wait_for_one(cl_event event, struct hywait__request *request, cl_int *status)
{
    struct event_list list = {1, &event};
    const struct hywait__closing closing = {.call = wait_in_driver, .argument = &list};
    struct hywait__terms terms = request->terms;
    terms.closing = hywait__is_plain(request) ? &closing : NULL;
    struct hywait__watch watch;
    int error = hywait__watch_event_on(&watch, event, &terms);
    if (error)
        return error;
    error = hywait__wait_loop(&(struct hywait__watch *){&watch}, 1, request->deadline_ns,
                              request->cancel);
    /* The driver's wait has one code for every failure. */
    if (watch.handed_over && watch.closing_result != CL_SUCCESS) {
        cl_int found = hywait__driver_query(watch.driver, event);
        watch.status = found != HYWAIT__UNKNOWN ? found : CL_QUEUED;
        if (watch.status > CL_COMPLETE)
            error = hywait__fail_cl(watch.closing_result, "clWaitForEvents");
    }
    hywait__watch_end(&watch);
    if (status)
        *status = watch.status;
    return error ? error : hywait__watch_check_confirmed(&watch);
}

int hywait_wait(cl_event event, int64_t deadline_ns, const struct hywait_options *options,
                cl_int *status)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, __builtin_return_address(0));
    return error ? error : wait_for_one(event, &request, status);
}

static int check_list(size_t count, const cl_event *events, size_t most)
{
    if (count == 0 || !events)
        return hywait__fail(EINVAL, "the list of events is empty or NULL");
    if (count > most)
        return hywait__fail(E2BIG, "this wait takes at most %zu events, not %zu", most, count);
    return 0;
}

/* Checks every event and flushes every queue, since one may wait for work on another. */
static int flush_all(size_t count, const cl_event *events)
{
    cl_command_queue flushed = NULL;
    for (size_t i = 0; i < count; i++) {
        cl_command_queue queue = NULL;
        cl_int code = events[i] ? hywait__cl.clGetEventInfo(events[i], CL_EVENT_COMMAND_QUEUE,
                                                            sizeof queue, &queue, NULL)
                                : CL_INVALID_EVENT;
        if (code) {
            hywait__describe_error(code, "event %zu of the list is NULL or invalid", i);
            return -EINVAL;
        }
        if (!queue || queue == flushed || hywait__is_known_final(events[i]))
            continue;
        hywait__cl.clFlush(queue);
        flushed = queue;
    }
    return 0;
}

int hywait_wait_all(size_t count, const cl_event *events, int64_t deadline_ns,
                    const struct hywait_options *options, cl_int *statuses)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, __builtin_return_address(0));
    if (!error)
        error = check_list(count, events, HYWAIT_MAX_EVENTS);
    if (!error)
        error = flush_all(count, events);
    if (error)
        return error;
    /* The last is likely to end last, and the others then need no waiting for. */
    int result = 0;
    for (size_t i = count; i-- > 0;) {
        error = wait_for_one(events[i], &request, statuses ? &statuses[i] : NULL);
        if (error && error != -ETIMEDOUT && error != -ECANCELED)
            return error;
        if (error) {
            result = result ? result : error;
            request.deadline_ns = 0;
        }
        if (error && !statuses)
            break;
    }
    return result;
}

static bool ended_before(const struct hywait__watch *one, const struct hywait__watch *other)
{
    if (one->queue == other->queue && one->queue->in_order && one->on_timeline &&
        other->on_timeline)
        return one->chain.totals.commands < other->chain.totals.commands;
    /* A wait before this one has already seen the end of work that the timeline has let go. */
    if (!one->on_timeline || !other->on_timeline)
        return !one->pending_ns && (other->on_timeline || other->pending_ns);
    return hywait__watch_ended_ns(one, 0.5) < hywait__watch_ended_ns(other, 0.5);
}

static size_t first_to_end(struct hywait__watch *const *watches, size_t count)
{
    size_t first = count;
    for (size_t i = 0; i < count; i++)
        /* One may have ended just after its look, and just before another's. */
        if (hywait__watch_look(watches[i]) &&
            (first == count || ended_before(watches[i], watches[first])))
            first = i;
    return first;
}

int hywait_wait_any(size_t count, const cl_event *events, int64_t deadline_ns,
                    const struct hywait_options *options, size_t *index, cl_int *status)
{
    struct hywait__request request;
    int error = hywait__read_options(&request, deadline_ns, options, __builtin_return_address(0));
    if (!error)
        error = index ? check_list(count, events, HYWAIT_MAX_ANY)
                      : hywait__fail(EINVAL, "index is NULL");
    if (!error)
        error = flush_all(count, events);
    if (error)
        return error;
    struct hywait__sleeper *sleeper = hywait__this_sleeper();
    struct hywait__scratch scratch = {0};
    if (sleeper)
        scratch = hywait__scratch_borrow(sleeper,
                                         count * (sizeof(struct hywait__watch) + sizeof(void *)));
    struct hywait__watch *storage = scratch.memory;
    if (!storage)
        return hywait__fail(ENOMEM, "no memory to wait for %zu events", count);
    struct hywait__watch **watches = (void *)(storage + count);

    size_t begun = 0;
    while (begun < count &&
           (error = hywait__watch_event_on(&storage[begun], events[begun], &request.terms)) == 0) {
        watches[begun] = &storage[begun];
        begun++;
    }
    if (!error)
        error = hywait__wait_loop(watches, count, deadline_ns, request.cancel);
    size_t first = error ? 0 : first_to_end(watches, count);
    if (!error)
        *index = first;
    if (status && begun)
        *status = storage[first].status;
    for (size_t i = 0; i < begun; i++) {
        /* The others stay on the timeline, so that the next wait still knows their order. */
        if (i != first) {
            storage[i].unreported = true;
            storage[i].status = CL_QUEUED;
            storage[first].wakeups += storage[i].wakeups;
            storage[first].cpu_ns += storage[i].cpu_ns;
            hywait__watch_end(&storage[i]);
        }
    }
    if (begun)
        hywait__watch_end(&storage[first]);
    if (!error)
        error = hywait__watch_check_confirmed(&storage[first]);
    hywait__scratch_give_back(sleeper, scratch);
    return error;
}

static bool share_a_context(cl_uint count, const cl_event *events)
{
    cl_context first = NULL;
    for (cl_uint i = 0; i < count; i++) {
        cl_context context;
        if (!events[i] ||
            hywait__cl.clGetEventInfo(events[i], CL_EVENT_CONTEXT, sizeof context, &context,
                                      NULL) ||
            (i > 0 && context != first))
            return false;
        first = context;
    }
    return true;
}

cl_int hywait__wait_for_events(cl_uint count, const cl_event *events,
                               const struct hywait_options *options)
{
    struct event_list list = {count, events};
    const struct hywait__closing closing = {.call = wait_in_driver, .argument = &list};
    /* What is wrong with a call is for the driver to say. */
    if (count == 0 || !events ||
        (count > 1 && (!share_a_context(count, events) || flush_all(count, events))))
        return wait_in_driver(&list);
    struct hywait__request request;
    hywait__read_options(&request, HYWAIT_FOREVER, options, NULL);
    request.terms.closing = &closing;

    for (cl_uint i = count; i-- > 0;) {
        struct hywait__watch watch;
        if (hywait__watch_event_on(&watch, events[i], &request.terms))
            break;
        int error =
            hywait__wait_loop(&(struct hywait__watch *){&watch}, 1, HYWAIT_FOREVER, request.cancel);
        bool closes = watch.closed || error || watch.status != CL_COMPLETE || i == 0;
        if (closes && !watch.closed)
            hywait__watch_close(&watch);
        /* One closing call confirms them all, and they count as one wait. */
        watch.unreported = !watch.pending_ns && i + 1 < count;
        watch.closed_ns = closes ? watch.closed_ns : watch.final_ns;
        watch.closed = true;
        hywait__watch_end(&watch);
        if (closes)
            return watch.closing_result;
    }
    return wait_in_driver(&list);
}
