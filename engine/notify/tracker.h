/*
 * A tracker holds pending entries, and hands each to its sink exactly once: whoever revokes an
 * entry's ticket, under the lock, owns the entry and delivers it.
 *
 * Any thread may add and cancel. One thread at a time, the server, calls hywait__tracker_serve and
 * then waits on the watches that it leaves. The lock is never held over a call to a sink, nor over
 * one to the driver that could block or run the program's code.
 */
#ifndef HYWAIT_ENGINE_NOTIFY_TRACKER_H
#define HYWAIT_ENGINE_NOTIFY_TRACKER_H

#include "engine/core/watch.h"
#include "engine/notify/tickets.h"
#include "engine/os/os.h"

#include <pthread.h>
#include <sys/queue.h>

#define HYWAIT__CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* How soon what failed for want of memory is tried again. */
#define HYWAIT__RETRY_NS HYWAIT__MS

/* Embedded in the sink's own record. */
struct hywait__entry {
    struct hywait__sink *sink;
    cl_event event; /* Retained by the add; the sink releases it. */
    cl_int status;  /* Set before delivery. */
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
    /* Must have the tracker served again by that time, with a pass that starts after the call. */
    void (*changed)(struct hywait__tracker *tracker, int64_t by_ns);

    pthread_mutex_t lock;
    struct hywait__tickets tickets;
    TAILQ_HEAD(, hywait__lane) lanes; /* Those of in-order queues come first. */
    size_t lane_count;
    struct hywait__entries refused;
    bool closed;

    /* The server's own: serve again when one of these is final, or at due_ns. */
    int64_t due_ns;
    size_t watch_count;
    struct hywait__watch *watches[HYWAIT_MAX_WATCHED]; /* Its pages stay untouched until used. */
};

void hywait__tracker_init(struct hywait__tracker *tracker,
                          void (*changed)(struct hywait__tracker *, int64_t));
void hywait__tracker_destroy(struct hywait__tracker *tracker); /* Once closed, then served. */

/* The caller sets the entry's sink and event. The ticket may be NULL. */
int hywait__tracker_add(struct hywait__tracker *tracker, struct hywait__entry *entry,
                        hywait_ticket *ticket);
int hywait__tracker_cancel(struct hywait__tracker *tracker, const struct hywait__sink *sink,
                           hywait_ticket ticket);

/* Cancels the entries of a sink, or of all with NULL, and refuses more. */
void hywait__tracker_close(struct hywait__tracker *tracker, struct hywait__sink *sink);

/* Delivers what the watches have seen end. False if nothing is left to wait for. */
bool hywait__tracker_serve(struct hywait__tracker *tracker);

/* The same after a look at each watch, for a server that does not wait on them. */
bool hywait__tracker_poll(struct hywait__tracker *tracker);

/* Without the lock: hands finished entries to their sinks. False if any must be offered again. */
bool hywait__tracker_deliver(struct hywait__tracker *tracker, struct hywait__entries *finished);

#endif
