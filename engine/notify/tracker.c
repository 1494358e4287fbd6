#include "engine/notify/tracker.h"

#include "engine/notify/parking.h"
#include "engine/os/error.h"

#include <stdlib.h>
#include <string.h>

#define LANES_IN_A_PASS ((size_t)2 * HYWAIT__ACTIVE_LANES)
/* A parked lane rests this long for each other one, so that together they leave the core idle. */
#define REST_NS (10 * HYWAIT__US)
#define LONGEST_NOTIFIED_REST_NS (250 * HYWAIT__MS)

void hywait__tracker_init(struct hywait__tracker *tracker,
                          void (*changed)(struct hywait__tracker *, int64_t), bool has_thread)
{
    size_t first = offsetof(struct hywait__tracker, changed);
    memset((char *)tracker + first, 0, offsetof(struct hywait__tracker, parked) - first);
    tracker->changed = changed;
    tracker->has_thread = has_thread;
    tracker->due_ns = HYWAIT_FOREVER;
    TAILQ_INIT(&tracker->refused);
}

void hywait__tracker_clear(struct hywait__tracker *tracker)
{
    while (hywait__tracker_serve(tracker, false))
        continue;
    hywait__tickets_clear(&tracker->tickets);
    hywait__map_clear(&tracker->by_stream);
}

static void ring(struct hywait__waker *waker)
{
    struct hywait__bell *bell = HYWAIT__CONTAINER(waker, struct hywait__bell, waker);
    struct hywait__tracker *tracker = bell->tracker;
    hywait__lock(&tracker->lock);
    /* The tracker's owner cannot go away while a lane is left. */
    if (bell->lane) {
        hywait__hasten(tracker, bell->lane, 0);
        tracker->changed(tracker, 0);
    }
    hywait__unlock(&tracker->lock);
}

static struct hywait__lane *new_lane(struct hywait__tracker *tracker)
{
    struct hywait__lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return NULL;
    hywait__lock(&tracker->lock);
    struct hywait__bell *bell = tracker->spare_bells;
    if (bell)
        tracker->spare_bells = bell->next_spare;
    else if ((bell = malloc(sizeof *bell)))
        *bell = (struct hywait__bell){{ring}, tracker, NULL, NULL};
    hywait__unlock(&tracker->lock);
    lane->bell = bell;
    if (!bell)
        free(lane);
    return bell ? lane : NULL;
}

/* With the lock held. */
static void free_lane(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    lane->bell->lane = NULL;
    lane->bell->next_spare = tracker->spare_bells;
    tracker->spare_bells = lane->bell;
    free(lane);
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
    if (!error && ticket)
        *ticket = entry->ticket;
    return error;
}

/* With the lock held. Two threads may both start a lane for one queue; only one can be joined. */
static void list_lane(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    if (lane->stream && (hywait__map_get(&tracker->by_stream, lane->stream) ||
                         !hywait__map_put(&tracker->by_stream, lane->stream, lane)))
        lane->stream = NULL;
    lane->bell->lane = lane;
    LIST_INSERT_HEAD(&tracker->lanes, lane, link);
    tracker->lane_count++;
    /* Its bell may have rung unheard, so its first turn is the next pass. */
    hywait__park(tracker, lane, 0);
}

static int start_lane(struct hywait__tracker *tracker, struct hywait__entry *entry,
                      hywait_ticket *ticket)
{
    struct hywait__lane *lane = new_lane(tracker);
    if (!lane)
        return hywait__fail(ENOMEM, "no memory to watch an event");
    int error = hywait__lane_open(lane, &entry->target);
    /* The server may be due to wake for another lane before this one needs it. */
    int64_t by_ns = error ? 0 : hywait__next_poll_ns(&lane->watch);
    if (lane->watch.outcome.notified || !hywait__watch_polls_directly(&lane->watch))
        by_ns = 0;
    bool is_watching = !error;
    hywait__lock(&tracker->lock);
    if (!error)
        error =
            tracker->lane_count < HYWAIT_MAX_WATCHED
                ? enrol(tracker, entry, ticket)
                : hywait__fail(ENOSPC, "%d queues and unordered events are being watched already",
                               HYWAIT_MAX_WATCHED);
    if (!error) {
        hywait__lane_append(lane, entry);
        lane->watched = entry->ticket;
        list_lane(tracker, lane);
        hywait__unlock(&tracker->lock);
        tracker->changed(tracker, by_ns);
        return 0;
    }
    hywait__unlock(&tracker->lock);
    if (is_watching)
        hywait__lane_stop_watching(lane);
    hywait__lock(&tracker->lock);
    free_lane(tracker, lane);
    hywait__unlock(&tracker->lock);
    return error;
}

/*
 * The caller flushes, so that the watcher need not. On NVIDIA, a flush that meets another thread's
 * launch wakes a thread of the driver's, which then spins for as long as the device stays busy.
 * After a failure the watcher flushes again, and reports it.
 */
static bool flush_behind(const struct hywait__target *target)
{
    const struct hywait__driver *driver = target->driver;
    if (driver->on_cpu || !driver->source->flush)
        return false;
    if (target->queue->stream)
        hywait__queue_note_flush(target->queue);
    return driver->source->flush(target->stream) == 0;
}

int hywait__tracker_add(struct hywait__tracker *tracker, struct hywait__entry *entry,
                        const struct hywait__target *target, hywait_ticket *ticket)
{
    entry->target = hywait__target_hold(target);
    /* This comes first: once the entry is in, its callback may run, and release the stream. */
    entry->flushed = target->in_order && hywait__map_get(&tracker->by_stream, target->stream) &&
                     flush_behind(target);
    hywait__lock(&tracker->lock);
    struct hywait__lane *lane =
        target->in_order ? hywait__map_get(&tracker->by_stream, target->stream) : NULL;
    int error = lane ? enrol(tracker, entry, ticket) : 0;
    int64_t by_ns = lane && !error ? hywait__lane_append(lane, entry) : HYWAIT_FOREVER;
    if (lane)
        hywait__hasten(tracker, lane, by_ns);
    hywait__unlock(&tracker->lock);
    if (!lane)
        error = start_lane(tracker, entry, ticket);
    if (error)
        hywait__target_drop(&entry->target);
    if (by_ns != HYWAIT_FOREVER)
        tracker->changed(tracker, by_ns);
    return error;
}

/* With the lock held. True if the entry was being watched. */
static bool cancel_entry(struct hywait__tracker *tracker, struct hywait__entry *entry,
                         struct hywait__entries *finished)
{
    bool watched = entry == TAILQ_FIRST(&entry->lane->entries);
    if (watched)
        hywait__hasten(tracker, entry->lane, 0);
    hywait__lane_finish(tracker, entry, HYWAIT_CANCELLED, finished);
    return watched;
}

int hywait__tracker_cancel(struct hywait__tracker *tracker, const struct hywait__sink *sink,
                           hywait_ticket ticket)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    hywait__lock(&tracker->lock);
    struct hywait__entry *entry = hywait__ticket_holder(&tracker->tickets, ticket);
    bool found = entry && entry->sink == sink;
    bool watched = found && cancel_entry(tracker, entry, &finished);
    hywait__unlock(&tracker->lock);
    if (!found)
        return hywait__fail(ENOENT, "no pending entry has that ticket");
    if (!hywait__deliver(tracker, &finished) || watched)
        tracker->changed(tracker, 0);
    return 0;
}

void hywait__tracker_close(struct hywait__tracker *tracker, struct hywait__sink *sink)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    hywait__lock(&tracker->lock);
    *(sink ? &sink->closed : &tracker->closed) = true;
    for (struct hywait__lane *lane = LIST_FIRST(&tracker->lanes); lane;
         lane = LIST_NEXT(lane, link)) {
        for (struct hywait__entry *entry = TAILQ_FIRST(&lane->entries), *next; entry;
             entry = next) {
            next = TAILQ_NEXT(entry, link);
            if (!sink || entry->sink == sink)
                cancel_entry(tracker, entry, &finished);
        }
    }
    hywait__unlock(&tracker->lock);
    if (TAILQ_EMPTY(&finished))
        return;
    hywait__deliver(tracker, &finished);
    tracker->changed(tracker, 0);
}

void hywait__tracker_hasten_all(struct hywait__tracker *tracker)
{
    hywait__lock(&tracker->lock);
    for (size_t i = 0; i < tracker->parked_count; i++)
        tracker->parked[i]->turn_ns = 0;
    hywait__unlock(&tracker->lock);
}

struct turn {
    struct hywait__lane *lane;
    bool needs_poll;
    int64_t next_ns;
};

/* Takes the active lanes, those that are due, and more while there is room to keep them active. */
static size_t take_turns(struct hywait__tracker *tracker, struct turn *turns,
                         struct hywait__entries *refused)
{
    size_t count = 0;
    int64_t now_ns = hywait__now();
    hywait__lock(&tracker->lock);
    TAILQ_CONCAT(refused, &tracker->refused, link);
    for (; count < tracker->watch_count; count++)
        turns[count] = (struct turn){
            HYWAIT__CONTAINER(tracker->watches[count], struct hywait__lane, watch), false, 0};
    while (tracker->parked_count && count < LANES_IN_A_PASS &&
           (count < HYWAIT__ACTIVE_LANES || hywait__first_parked_ns(tracker) <= now_ns))
        turns[count++] = (struct turn){hywait__unpark_first(tracker), true, 0};
    for (size_t i = 0; i < count; i++) {
        turns[i].needs_poll |= turns[i].lane->turn_ns <= now_ns;
        turns[i].lane->turn_ns = HYWAIT_FOREVER;
    }
    hywait__unlock(&tracker->lock);
    return count;
}

/* A lane with no watch is empty, and is freed; or else must try again shortly. */
static void put_aside(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    hywait__lock(&tracker->lock);
    if (TAILQ_EMPTY(&lane->entries)) {
        if (lane->stream)
            hywait__map_remove(&tracker->by_stream, lane->stream);
        LIST_REMOVE(lane, link);
        tracker->lane_count--;
        free_lane(tracker, lane);
    } else {
        hywait__park(tracker, lane, lane->due_ns);
    }
    hywait__unlock(&tracker->lock);
}

static void park_watch(struct hywait__tracker *tracker, const struct turn *turn)
{
    struct hywait__watch *watch = &turn->lane->watch;
    int64_t now_ns = hywait__now(), next_ns = turn->next_ns;
    /* Drivers call back promptly for what the host itself sets. */
    bool notifies = !hywait__watch_is_final(watch) && watch->target.set_by_host &&
                    hywait__watch_subscribe(watch, &turn->lane->bell->waker);
    hywait__lock(&tracker->lock);
    if (notifies)
        next_ns = tracker->has_thread ? now_ns + LONGEST_NOTIFIED_REST_NS
                                      : hywait__watch_poll_by_ns(watch);
    else if (!hywait__watch_is_final(watch))
        next_ns =
            hywait__max(next_ns, hywait__min(now_ns + (int64_t)tracker->parked_count * REST_NS,
                                             hywait__watch_poll_by_ns(watch)));
    hywait__park(tracker, turn->lane, hywait__min(next_ns, turn->lane->due_ns));
    hywait__unlock(&tracker->lock);
}

static int by_next_poll(const void *one, const void *other)
{
    const struct turn *a = one, *b = other;
    return (a->next_ns > b->next_ns) - (a->next_ns < b->next_ns);
}

static void keep_soonest(struct hywait__tracker *tracker, struct turn *turns, size_t count)
{
    if (count > HYWAIT__ACTIVE_LANES) {
        for (size_t i = 0; i < count; i++)
            turns[i].next_ns = hywait__next_poll_ns(&turns[i].lane->watch);
        qsort(turns, count, sizeof *turns, by_next_poll);
    }
    while (count > HYWAIT__ACTIVE_LANES)
        park_watch(tracker, &turns[--count]);

    hywait__lock(&tracker->lock);
    tracker->due_ns = hywait__first_parked_ns(tracker);
    if (!TAILQ_EMPTY(&tracker->refused))
        tracker->due_ns = hywait__min(tracker->due_ns, hywait__now() + HYWAIT__RETRY_NS);
    for (size_t i = 0; i < count; i++) {
        tracker->watches[i] = &turns[i].lane->watch;
        tracker->due_ns = hywait__min(tracker->due_ns, turns[i].lane->due_ns);
    }
    tracker->watch_count = count;
    hywait__unlock(&tracker->lock);
}

bool hywait__tracker_serve(struct hywait__tracker *tracker, bool poll)
{
    struct hywait__entries refused = TAILQ_HEAD_INITIALIZER(refused);
    struct turn turns[LANES_IN_A_PASS];
    size_t count = take_turns(tracker, turns, &refused), watching = 0;
    hywait__deliver(tracker, &refused);
    for (size_t i = 0; i < count; i++) {
        struct hywait__lane *lane = turns[i].lane;
        if (lane->watched && (poll || turns[i].needs_poll))
            hywait__watch_poll(&lane->watch);
        hywait__lane_serve(tracker, lane);
        if (lane->watched)
            turns[watching++] = turns[i];
        else
            put_aside(tracker, lane);
    }
    keep_soonest(tracker, turns, watching);
    return tracker->watch_count > 0 || tracker->due_ns != HYWAIT_FOREVER;
}
