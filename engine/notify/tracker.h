/*
 * A tracker holds pending entries, and hands each to its sink exactly once: whoever revokes an
 * entry's ticket, under the lock, owns the entry and delivers it.
 *
 * Any thread may add and cancel. One thread at a time, the server, calls hywait__tracker_serve and
 * then waits on the watches that it leaves. Those are of the lanes that are due soonest. The rest
 * are parked in a heap, so that a completion costs the same however many are pending.
 *
 * The lock is never held over a call to a sink, nor over one to the driver that could block or run
 * the program's code.
 */
#ifndef HYWAIT_ENGINE_NOTIFY_TRACKER_H
#define HYWAIT_ENGINE_NOTIFY_TRACKER_H

#include "engine/core/watch.h"
#include "engine/notify/tickets.h"
#include "engine/os/map.h"

/* How soon what failed for want of memory is tried again. */
#define HYWAIT__RETRY_NS HYWAIT__MS
#define HYWAIT__ACTIVE_LANES 64

/* Embedded in the sink's own record. */
struct hywait__entry {
    struct hywait__sink *sink;
    struct hywait__target target; /* Held by the add; the sink drops it. */
    bool flushed;
    int32_t status; /* Set before delivery. */
    hywait_ticket ticket;
    struct hywait__lane *lane;
    TAILQ_ENTRY(hywait__entry) link;
};
TAILQ_HEAD(hywait__entries, hywait__entry);

struct hywait__sink {
    /* Takes the entry over; or returns false, to be offered it again shortly. */
    bool (*deliver)(struct hywait__entry *entry);
    bool closed; /* Under the tracker's lock. */
};

struct hywait__tracker {
    /* A driver may ring a bell at any later time, so a tracker is never freed, only reused. */
    struct hywait__lock lock;
    struct hywait__bell *spare_bells;

    /* Must have the tracker served again by that time, with a pass that starts after the call. */
    void (*changed)(struct hywait__tracker *tracker, int64_t by_ns);
    bool has_thread; /* Else its server may not hear `changed` in time, and cannot rely on it. */

    struct hywait__tickets tickets;
    LIST_HEAD(, hywait__lane) lanes;
    struct hywait__map by_stream; /* The lanes that other entries may join. */
    size_t lane_count, parked_count;
    struct hywait__entries refused;
    bool closed;

    /* The server's own: serve again when one of these is final, or at due_ns. */
    int64_t due_ns;
    size_t watch_count;
    struct hywait__watch *watches[HYWAIT__ACTIVE_LANES];

    /* A binary heap, under the lock. Its pages stay untouched until they are used. */
    struct hywait__lane *parked[HYWAIT_MAX_WATCHED];
};

/* The first two members stay as they are, so a new tracker must be zeroed. */
void hywait__tracker_init(struct hywait__tracker *tracker,
                          void (*changed)(struct hywait__tracker *, int64_t), bool has_thread);
void hywait__tracker_clear(struct hywait__tracker *tracker); /* Once it is closed. */

/* The caller sets the entry's sink. The ticket may be NULL. */
int hywait__tracker_add(struct hywait__tracker *tracker, struct hywait__entry *entry,
                        const struct hywait__target *target, hywait_ticket *ticket);
int hywait__tracker_cancel(struct hywait__tracker *tracker, const struct hywait__sink *sink,
                           hywait_ticket ticket);

/* Cancels the entries of a sink, or of all with NULL, and refuses more. */
void hywait__tracker_close(struct hywait__tracker *tracker, struct hywait__sink *sink);

/* Has every lane served soon, whenever it was due. */
void hywait__tracker_hasten_all(struct hywait__tracker *tracker);

/*
 * Delivers what the watches have seen end; with `poll`, after polling each, for a server that does
 * not wait on them. False if nothing is left to wait for.
 */
bool hywait__tracker_serve(struct hywait__tracker *tracker, bool poll);

#endif
