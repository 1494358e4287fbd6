/* Waiting for one event, for all of many, or for any. */
#include "engine/core/wait.h"

#include "engine/os/error.h"

static int32_t block_on_event(void *argument)
{
    const struct hywait__target *target = argument;
    return target->driver->source->block(target->event);
}

static int run_watch(struct hywait__watch *watch, int64_t deadline_ns, hywait_cancel *cancel)
{
    return hywait__wait_loop(&watch, 1, deadline_ns, cancel);
}

int hywait__wait(const struct hywait__target *target, const struct hywait__request *request,
                 int32_t *status)
{
    struct hywait__watch watch;
    const struct hywait__call call = {block_on_event, &watch.target, .transfers = false};
    struct hywait__terms terms = request->terms;
    terms.call =
        hywait__is_plain(request) && !hywait__driver_is_with_helper(target->driver) ? &call : NULL;
    int error = hywait__watch_begin(&watch, target, &terms);
    if (error)
        return error;
    error = run_watch(&watch, request->deadline_ns, request->cancel);
    hywait__watch_end(&watch);
    int32_t found = watch.outcome.status;
    /* The driver's wait may have one code for every failure. */
    if (watch.outcome.blocked && watch.outcome.call_result) {
        found = (int32_t)hywait__min(target->driver->source->query(target->event), HYWAIT__QUEUED);
        if (!hywait__is_final(found))
            error = target->driver->source->fail(watch.outcome.call_result, "the driver's wait");
    }
    if (status)
        *status = found;
    return error ? error : hywait__watch_check_confirmed(&watch);
}

static int check_list(const struct hywait__events *events, size_t most)
{
    if (events->count == 0 || !events->handles)
        return hywait__fail(EINVAL, "the list of events is empty or NULL");
    if (events->count > most)
        return hywait__fail(E2BIG, "this wait takes at most %zu events, not %zu", most,
                            events->count);
    return 0;
}

static bool is_known_final(const struct hywait__target *target)
{
    return hywait__driver_queries_return(target->driver) &&
           hywait__is_final(hywait__driver_query(target->driver, target->event));
}

static void flush(const struct hywait__target *target, bool may_block)
{
    struct hywait__inquiry inquiry = {0};
    if (may_block || !hywait__driver_may_block(target->driver)) {
        target->driver->source->flush(target->stream);
    } else {
        hywait__helper_ask(&inquiry, target, true, 0);
        hywait__helper_withdraw(&inquiry);
    }
}

/* Checks every event and flushes every stream, since one may wait for work on another. */
static int flush_all(const struct hywait__events *events, bool may_block)
{
    const void *flushed = NULL;
    for (size_t i = 0; i < events->count; i++) {
        struct hywait__target target;
        int error = events->find(events->handles, i, &target);
        if (error == -EINVAL)
            hywait__describe_error(hywait_last_cl_error(),
                                   "event %zu of the list is NULL or invalid", i);
        if (error)
            return error;
        if (events->count > 1 && target.stream && target.stream != flushed &&
            target.driver->source->flush && !is_known_final(&target)) {
            flush(&target, may_block);
            flushed = target.stream;
        }
        hywait__queue_release(target.queue);
    }
    return 0;
}

int hywait__wait_all(const struct hywait__events *events, struct hywait__request *request,
                     int32_t *statuses)
{
    int error = check_list(events, HYWAIT_MAX_EVENTS);
    if (!error)
        error = flush_all(events, hywait__is_plain(request));
    if (error)
        return error;
    /* The last is likely to end last, and the others then need no waiting for. */
    int result = 0;
    for (size_t i = events->count; i-- > 0;) {
        struct hywait__target target;
        error = events->find(events->handles, i, &target);
        if (!error)
            error = hywait__wait(&target, request, statuses ? &statuses[i] : NULL);
        if (error && error != -ETIMEDOUT && error != -ECANCELED)
            return error;
        if (error) {
            result = result ? result : error;
            request->deadline_ns = 0;
        }
        if (error && !statuses)
            break;
    }
    return result;
}

static bool ended_before(const struct hywait__watch *one, const struct hywait__watch *other)
{
    const struct hywait__outcome *a = &one->outcome, *b = &other->outcome;
    /* A wait before this one has already seen the end of work that the timeline has let go. */
    if (!a->expected.on_timeline || !b->expected.on_timeline)
        return !a->pending_ns && (b->expected.on_timeline || b->pending_ns);
    if (one->target.queue == other->target.queue && one->target.queue->in_order)
        return a->expected.chain.totals.commands < b->expected.chain.totals.commands;
    return hywait__ended_ns(a, 0.5) < hywait__ended_ns(b, 0.5);
}

static size_t first_to_end(struct hywait__watch *const *watches, size_t count)
{
    size_t first = count;
    for (size_t i = 0; i < count; i++)
        /* One may have ended just after its poll, and just before another's. */
        if (hywait__watch_poll(watches[i]) &&
            (first == count || ended_before(watches[i], watches[first])))
            first = i;
    return first;
}

static int wait_for_first(const struct hywait__events *events,
                          const struct hywait__request *request, struct hywait__watch *storage,
                          size_t *index, int32_t *status)
{
    struct hywait__watch **watches = (void *)(storage + events->count);
    size_t begun = 0;
    int error = 0;
    for (struct hywait__target target; !error && begun < events->count; begun += !error) {
        watches[begun] = &storage[begun];
        error = events->find(events->handles, begun, &target);
        if (!error)
            error = hywait__watch_begin(&storage[begun], &target, &request->terms);
    }
    if (!begun)
        return error;
    if (!error)
        error = hywait__wait_loop(watches, begun, request->deadline_ns, request->cancel);
    size_t first = error ? 0 : first_to_end(watches, begun);
    if (!error)
        *index = first;
    if (status)
        *status = storage[first].outcome.status;
    for (size_t i = 0; i < begun; i++)
        if (i != first)
            hywait__watch_abandon(&storage[i], &storage[first]);
    hywait__watch_end(&storage[first]);
    return error ? error : hywait__watch_check_confirmed(&storage[first]);
}

int hywait__wait_any(const struct hywait__events *events, const struct hywait__request *request,
                     size_t *index, int32_t *status)
{
    int error = index ? check_list(events, HYWAIT_MAX_ANY) : hywait__fail(EINVAL, "index is NULL");
    if (!error)
        error = flush_all(events, false);
    if (error)
        return error;
    struct hywait__sleeper *sleeper = hywait__this_sleeper();
    struct hywait__scratch scratch = {0};
    if (sleeper)
        scratch = hywait__scratch_borrow(
            sleeper, events->count * (sizeof(struct hywait__watch) + sizeof(void *)));
    if (!scratch.memory)
        return hywait__fail(ENOMEM, "no memory to wait for %zu events", events->count);
    error = wait_for_first(events, request, scratch.memory, index, status);
    hywait__scratch_give_back(sleeper, scratch);
    return error;
}

/* Gives the call's code. False if no watch could be begun, and so the call was not made. */
static bool wait_then_call(const struct hywait__target *target,
                           const struct hywait__request *request, const struct hywait__call *call,
                           int32_t *code)
{
    struct hywait__terms terms = request->terms;
    terms.call = call;
    struct hywait__watch watch;
    if (hywait__watch_begin(&watch, target, &terms) != 0)
        return false;
    if (!call->at_once)
        run_watch(&watch, HYWAIT_FOREVER, request->cancel);
    if (!watch.outcome.called)
        hywait__watch_call_driver(&watch);
    hywait__watch_end(&watch);
    *code = watch.outcome.call_result;
    return true;
}

/* Each event gets a wait of its own, so that no short one leaves a long one to the driver. */
static void wait_for_each(const struct hywait__events *events,
                          const struct hywait__request *request)
{
    int32_t code = flush_all(events, true);
    struct hywait__target target;
    const struct hywait__call call = {block_on_event, &target, .transfers = false};
    for (size_t i = events->count; !code && i-- > 0;) {
        if (events->find(events->handles, i, &target) != 0)
            return;
        if (i + 1 < events->count && is_known_final(&target))
            hywait__queue_release(target.queue);
        else if (!wait_then_call(&target, request, &call, &code))
            return;
    }
}

int32_t hywait__wait_in_front(const struct hywait__events *events, struct hywait__request *request,
                              const struct hywait__call *call)
{
    struct hywait__target last;
    int32_t code;
    if (events->find(events->handles, events->count - 1, &last) != 0)
        return call->run(call->argument);
    struct hywait__call whole = *call;
    whole.at_once = !request->terms.policy && hywait__queue_leaves_alone(last.queue, last.driver);
    if (events->count == 1 || whole.at_once)
        return wait_then_call(&last, request, &whole, &code) ? code : call->run(call->argument);
    hywait__queue_release(last.queue);
    wait_for_each(events, request);
    return call->run(call->argument);
}
