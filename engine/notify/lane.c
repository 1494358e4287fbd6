/*
 * An in-order queue ends its commands in order, so one watch serves all its entries, provided that
 * they were added in that order. OpenCL cannot tell us whether they were. So the entries behind the
 * first are audited, a bounded slice at a time, and none waits for ever behind a later command.
 */
#include "engine/notify/lane.h"

#include "engine/core/wait.h"
#include "engine/opencl/blocker.h"
#include "engine/opencl/cl.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <stdlib.h>

/* A slice costs about what one wake-up does, and the pause keeps both under 1% of a core. */
#define AUDIT_SLICE 128
#define AUDIT_PAUSE_NS (10 * HYWAIT__MS)
#define LONGEST_AUDIT_PAUSE_NS (250 * HYWAIT__MS)

/* After so many completions in a row, the other lanes get their turn. */
#define TURN 64

/* A helper thread that waits for a stuck command stays, so a first entry gets only so many. */
#define MOST_HELPERS 64

static bool is_in_order(cl_command_queue queue)
{
    cl_command_queue_properties properties;
    return queue &&
           hywait__cl.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties,
                                            &properties, NULL) == CL_SUCCESS &&
           !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

int hywait__lane_open(cl_event event, cl_command_queue queue, struct hywait__lane **opened)
{
    struct hywait__lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return hywait__fail(ENOMEM, "no memory to watch an event");
    int error = hywait__watch_event(&lane->watch, event);
    if (error) {
        free(lane);
        return error;
    }
    hywait__cl.clRetainEvent(event);
    lane->event = event;
    lane->queue = is_in_order(queue) ? queue : NULL;
    lane->may_batch = lane->watch.driver->may_batch;
    lane->audited_ns = hywait__now();
    lane->due_ns = HYWAIT_FOREVER;
    TAILQ_INIT(&lane->entries);
    *opened = lane;
    return 0;
}

void hywait__lane_discard(struct hywait__lane *lane)
{
    hywait__watch_end(&lane->watch);
    hywait__cl.clReleaseEvent(lane->event);
    free(lane);
}

int64_t hywait__lane_first_look_ns(struct hywait__lane *lane)
{
    int64_t look_ns = lane->watch.status > CL_COMPLETE ? hywait__next_look_ns(&lane->watch) : 0;
    lane->watch.self_driven = false;
    return look_ns;
}

int64_t hywait__lane_append(struct hywait__lane *lane, struct hywait__entry *entry)
{
    bool first = TAILQ_EMPTY(&lane->entries);
    TAILQ_INSERT_TAIL(&lane->entries, entry, link);
    entry->lane = lane;
    lane->moved_ns = hywait__now();
    if (first)
        return 0;
    lane->crowded = true;
    if (lane->due_ns <= lane->moved_ns + AUDIT_PAUSE_NS)
        return HYWAIT_FOREVER;
    lane->due_ns = lane->moved_ns + AUDIT_PAUSE_NS;
    return lane->due_ns;
}

void hywait__lane_finish(struct hywait__tracker *tracker, struct hywait__entry *entry,
                         cl_int status, struct hywait__entries *finished)
{
    struct hywait__lane *lane = entry->lane;
    if (lane->cursor == entry)
        lane->cursor = TAILQ_PREV(entry, hywait__entries, link);
    lane->moved_ns = hywait__now();
    hywait__ticket_revoke(&tracker->tickets, entry->ticket);
    TAILQ_REMOVE(&lane->entries, entry, link);
    entry->status = status;
    TAILQ_INSERT_TAIL(finished, entry, link);
}

/* Delivers the ticket's entry, unless it has been cancelled meanwhile. */
static void complete(struct hywait__tracker *tracker, hywait_ticket ticket, cl_int status)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&tracker->lock);
    struct hywait__entry *entry = hywait__ticket_holder(&tracker->tickets, ticket);
    if (entry)
        hywait__lane_finish(tracker, entry, status, &finished);
    pthread_mutex_unlock(&tracker->lock);
    hywait__tracker_deliver(tracker, &finished);
}

/* Unless the driver's wait confirms a success, the memory cannot be trusted. */
static cl_int outcome(cl_int status, cl_int confirmation)
{
    return status == CL_COMPLETE ? confirmation : status;
}

/* Ends the watch if it is final, or if its entry is gone. */
static void retire(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    bool ended = lane->watch.status <= CL_COMPLETE;
    if (!ended) {
        pthread_mutex_lock(&tracker->lock);
        bool wanted = hywait__ticket_holder(&tracker->tickets, lane->watched) != NULL;
        pthread_mutex_unlock(&tracker->lock);
        if (wanted)
            return;
    }
    hywait__watch_end(&lane->watch);
    if (ended)
        complete(tracker, lane->watched, outcome(lane->watch.status, lane->watch.closing_result));
    else if (lane->watch.with_helper)
        hywait__blocker_forget(lane->event);
    hywait__cl.clReleaseEvent(lane->event);
    lane->watched = 0;
    if (lane->audited_by_helper)
        hywait__blocker_purge();
    lane->audited_by_helper = false;
    lane->helpers = 0;
}

/* Watches the first entry, if the driver lets it. False if the lane was empty, and is now freed. */
static bool advance(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    pthread_mutex_lock(&tracker->lock);
    struct hywait__entry *first = TAILQ_FIRST(&lane->entries);
    if (!first) {
        TAILQ_REMOVE(&tracker->lanes, lane, link);
        tracker->lane_count--;
        pthread_mutex_unlock(&tracker->lock);
        free(lane);
        return false;
    }
    hywait_ticket ticket = first->ticket;
    lane->event = first->event;
    hywait__cl.clRetainEvent(lane->event);
    pthread_mutex_unlock(&tracker->lock);

    int error = hywait__watch_event(&lane->watch, lane->event);
    if (!error) {
        lane->watched = ticket;
        return true;
    }
    /* A shortage may pass, and is tried again. A queue that cannot be flushed has failed. */
    if (error != -ENOMEM && hywait_last_cl_error())
        complete(tracker, ticket, hywait_last_cl_error());
    hywait__cl.clReleaseEvent(lane->event);
    return true;
}

static bool query_may_block(const struct hywait__lane *lane)
{
    return lane->watch.driver->query_returns != HYWAIT__PROVEN && !hywait__os_is_simulated();
}

static bool needs_real_wait(const struct hywait__lane *lane)
{
    return !hywait__watch_is_pollable(&lane->watch) &&
           lane->watch.driver->status_moves != HYWAIT__PROVEN && lane->helpers < MOST_HELPERS;
}

/* Where each look takes a helper thread, an audit is of one entry, and rare. */
static bool looks_are_cheap(const struct hywait__lane *lane)
{
    return !query_may_block(lane) && !needs_real_wait(lane);
}

static cl_int look_behind(struct hywait__lane *lane, cl_event event)
{
    struct hywait__driver *driver = lane->watch.driver;
    lane->audited_by_helper |= !looks_are_cheap(lane);
    if (needs_real_wait(lane)) {
        lane->helpers++;
        return hywait__blocker_wait(driver, event, 0);
    }
    return query_may_block(lane) ? hywait__blocker_query(driver, event)
                                 : hywait__driver_query(driver, event);
}

/* Looks at the next entry behind the first, going from the last. False if the audit should stop. */
static bool audit_one(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    pthread_mutex_lock(&tracker->lock);
    struct hywait__entry *entry =
        lane->cursor ? lane->cursor : TAILQ_LAST(&lane->entries, hywait__entries);
    lane->cursor = entry ? TAILQ_PREV(entry, hywait__entries, link) : NULL;
    if (!entry || !lane->cursor) {
        pthread_mutex_unlock(&tracker->lock);
        return false;
    }
    hywait_ticket ticket = entry->ticket;
    cl_event event = entry->event;
    hywait__cl.clRetainEvent(event);
    pthread_mutex_unlock(&tracker->lock);

    cl_int status = look_behind(lane, event);
    /* If the first has ended too, nothing is out of order, and the entries must leave in turn. */
    bool in_turn = status <= CL_COMPLETE && hywait__watch_look(&lane->watch);
    if (status <= CL_COMPLETE && !in_turn) {
        cl_int confirmation = hywait__cl_waits()->clWaitForEvents(1, &event);
        complete(tracker, ticket, outcome(status, confirmation));
    }
    hywait__cl.clReleaseEvent(event);
    return !in_turn && looks_are_cheap(lane);
}

static int64_t least_pause_ns(const struct hywait__lane *lane)
{
    return looks_are_cheap(lane) ? AUDIT_PAUSE_NS : LONGEST_AUDIT_PAUSE_NS;
}

static void audit(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    int64_t now_ns = hywait__now();
    if (now_ns - lane->audited_ns < least_pause_ns(lane))
        return;
    lane->audited_ns = now_ns;
    for (int looks = 0; looks < AUDIT_SLICE && audit_one(tracker, lane);)
        looks++;
}

/* A moving lane is audited on wake-ups that happen anyway; a stuck one, ever more rarely. */
static int64_t next_audit_ns(const struct hywait__lane *lane)
{
    if (!lane->crowded)
        return HYWAIT_FOREVER;
    int64_t still_ns = lane->cursor ? 0 : lane->audited_ns - lane->moved_ns;
    return hywait__max(lane->moved_ns, lane->audited_ns) +
           hywait__min(hywait__max(still_ns / 4, least_pause_ns(lane)), LONGEST_AUDIT_PAUSE_NS);
}

struct hywait__watch *hywait__lane_serve(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    for (int turn = 0; turn < TURN; turn++) {
        if (lane->watched)
            retire(tracker, lane);
        if (lane->watched)
            break;
        if (!advance(tracker, lane))
            return NULL;
    }
    if (lane->watched)
        audit(tracker, lane);
    pthread_mutex_lock(&tracker->lock);
    lane->due_ns = lane->watched ? next_audit_ns(lane) : hywait__now() + HYWAIT__RETRY_NS;
    tracker->due_ns = hywait__min(tracker->due_ns, lane->due_ns);
    pthread_mutex_unlock(&tracker->lock);
    return lane->watched ? &lane->watch : NULL;
}
