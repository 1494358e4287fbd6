#include "engine/notify/tracker.h"

#include "engine/notify/lane.h"
#include "engine/opencl/cl.h"
#include "engine/os/error.h"

#include <errno.h>
#include <string.h>

void hywait__tracker_init(struct hywait__tracker *tracker,
                          void (*changed)(struct hywait__tracker *, int64_t))
{
    memset(tracker, 0, offsetof(struct hywait__tracker, watches));
    tracker->changed = changed;
    tracker->due_ns = HYWAIT_FOREVER;
    pthread_mutex_init(&tracker->lock, NULL);
    TAILQ_INIT(&tracker->lanes);
    TAILQ_INIT(&tracker->refused);
}

void hywait__tracker_destroy(struct hywait__tracker *tracker)
{
    hywait__tickets_clear(&tracker->tickets);
    pthread_mutex_destroy(&tracker->lock);
}

static struct hywait__lane *find_lane(struct hywait__tracker *tracker, cl_command_queue queue)
{
    struct hywait__lane *lane = queue ? TAILQ_FIRST(&tracker->lanes) : NULL;
    for (; lane && lane->queue; lane = TAILQ_NEXT(lane, link))
        if (lane->queue == queue)
            return lane;
    return NULL;
}

/* With the lock held. */
static int enrol(struct hywait__tracker *tracker, struct hywait__entry *entry,
                 hywait_ticket *ticket)
{
    if (tracker->closed)
        return hywait__fail(ESHUTDOWN, "the process is exiting");
    if (entry->sink->closed)
        return hywait__fail(ESHUTDOWN, "the port is closed");
    int error = hywait__ticket_issue(&tracker->tickets, entry, &entry->ticket);
    if (error)
        return error;
    if (ticket)
        *ticket = entry->ticket;
    hywait__cl.clRetainEvent(entry->event);
    return 0;
}

/* Two threads may both start a lane for one queue. That costs only a second watch. */
static int start_lane(struct hywait__tracker *tracker, cl_command_queue queue,
                      struct hywait__entry *entry, hywait_ticket *ticket)
{
    struct hywait__lane *lane;
    int error = hywait__lane_open(entry->event, queue, &lane);
    if (error)
        return error;
    /* The server may be due to wake for another lane before this one needs it. */
    int64_t by_ns = hywait__lane_first_look_ns(lane);
    pthread_mutex_lock(&tracker->lock);
    error = tracker->lane_count < HYWAIT_MAX_WATCHED
                ? enrol(tracker, entry, ticket)
                : hywait__fail(ENOSPC, "%d queues and unordered events are being watched already",
                               HYWAIT_MAX_WATCHED);
    if (!error) {
        hywait__lane_append(lane, entry);
        lane->watched = entry->ticket;
        tracker->lane_count++;
        if (lane->queue)
            TAILQ_INSERT_HEAD(&tracker->lanes, lane, link);
        else
            TAILQ_INSERT_TAIL(&tracker->lanes, lane, link);
    }
    pthread_mutex_unlock(&tracker->lock);
    if (error)
        hywait__lane_discard(lane);
    else
        tracker->changed(tracker, by_ns);
    return error;
}

int hywait__tracker_add(struct hywait__tracker *tracker, struct hywait__entry *entry,
                        hywait_ticket *ticket)
{
    cl_command_queue queue;
    cl_int code =
        hywait__cl.clGetEventInfo(entry->event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    if (code != CL_SUCCESS)
        return hywait__fail_cl(code, "clGetEventInfo");

    pthread_mutex_lock(&tracker->lock);
    struct hywait__lane *lane = find_lane(tracker, queue);
    int error = lane ? enrol(tracker, entry, ticket) : 0;
    bool may_batch = lane && lane->may_batch;
    int64_t by_ns = lane && !error ? hywait__lane_append(lane, entry) : HYWAIT_FOREVER;
    pthread_mutex_unlock(&tracker->lock);
    if (!lane)
        return start_lane(tracker, queue, entry, ticket);
    /* Its own watch will flush again, in time for other drivers, and will see any failure. */
    if (!error && may_batch)
        hywait__cl.clFlush(queue);
    if (by_ns != HYWAIT_FOREVER)
        tracker->changed(tracker, by_ns);
    return error;
}

bool hywait__tracker_deliver(struct hywait__tracker *tracker, struct hywait__entries *finished)
{
    for (struct hywait__entry *entry; (entry = TAILQ_FIRST(finished));) {
        TAILQ_REMOVE(finished, entry, link);
        if (!entry->sink->deliver(entry)) {
            pthread_mutex_lock(&tracker->lock);
            TAILQ_INSERT_TAIL(&tracker->refused, entry, link);
            TAILQ_CONCAT(&tracker->refused, finished, link);
            pthread_mutex_unlock(&tracker->lock);
            return false;
        }
    }
    return true;
}

int hywait__tracker_cancel(struct hywait__tracker *tracker, const struct hywait__sink *sink,
                           hywait_ticket ticket)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&tracker->lock);
    struct hywait__entry *entry = hywait__ticket_holder(&tracker->tickets, ticket);
    bool found = entry && entry->sink == sink;
    bool watched = found && entry == TAILQ_FIRST(&entry->lane->entries);
    if (found)
        hywait__lane_finish(tracker, entry, HYWAIT_CANCELLED, &finished);
    pthread_mutex_unlock(&tracker->lock);
    if (!found)
        return hywait__fail(ENOENT, "no pending entry has that ticket");
    if (!hywait__tracker_deliver(tracker, &finished) || watched)
        tracker->changed(tracker, 0);
    return 0;
}

void hywait__tracker_close(struct hywait__tracker *tracker, struct hywait__sink *sink)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&tracker->lock);
    *(sink ? &sink->closed : &tracker->closed) = true;
    for (struct hywait__lane *lane = TAILQ_FIRST(&tracker->lanes); lane;
         lane = TAILQ_NEXT(lane, link)) {
        for (struct hywait__entry *entry = TAILQ_FIRST(&lane->entries), *next; entry;
             entry = next) {
            next = TAILQ_NEXT(entry, link);
            if (!sink || entry->sink == sink)
                hywait__lane_finish(tracker, entry, HYWAIT_CANCELLED, &finished);
        }
    }
    pthread_mutex_unlock(&tracker->lock);
    if (TAILQ_EMPTY(&finished))
        return;
    hywait__tracker_deliver(tracker, &finished);
    tracker->changed(tracker, 0);
}

static bool serve(struct hywait__tracker *tracker, bool look)
{
    struct hywait__entries refused = TAILQ_HEAD_INITIALIZER(refused);
    size_t count = 0;
    pthread_mutex_lock(&tracker->lock);
    TAILQ_CONCAT(&refused, &tracker->refused, link);
    for (struct hywait__lane *lane = TAILQ_FIRST(&tracker->lanes); lane;
         lane = TAILQ_NEXT(lane, link))
        tracker->watches[count++] = &lane->watch;
    pthread_mutex_unlock(&tracker->lock);
    hywait__tracker_deliver(tracker, &refused);

    tracker->due_ns = HYWAIT_FOREVER;
    tracker->watch_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct hywait__lane *lane =
            HYWAIT__CONTAINER(tracker->watches[i], struct hywait__lane, watch);
        if (look && lane->watched)
            hywait__watch_look(&lane->watch);
        struct hywait__watch *watch = hywait__lane_serve(tracker, lane);
        if (watch)
            tracker->watches[tracker->watch_count++] = watch;
    }

    pthread_mutex_lock(&tracker->lock);
    if (!TAILQ_EMPTY(&tracker->refused))
        tracker->due_ns = hywait__min(tracker->due_ns, hywait__now() + HYWAIT__RETRY_NS);
    pthread_mutex_unlock(&tracker->lock);
    return tracker->watch_count > 0 || tracker->due_ns != HYWAIT_FOREVER;
}

bool hywait__tracker_serve(struct hywait__tracker *tracker)
{
    return serve(tracker, false);
}

bool hywait__tracker_poll(struct hywait__tracker *tracker)
{
    return serve(tracker, true);
}
