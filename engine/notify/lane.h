/*
 * A lane is the pending entries of one in-order queue, in the order of adding, with a watch on the
 * first. Any other event has a lane to itself.
 */
#ifndef HYWAIT_ENGINE_NOTIFY_LANE_H
#define HYWAIT_ENGINE_NOTIFY_LANE_H

#include "engine/notify/tracker.h"

/* Tells the tracker which lane a notification is for. A late one rings for the bell's next lane. */
struct hywait__bell {
    struct hywait__waker waker;
    struct hywait__tracker *tracker;
    struct hywait__lane *lane; /* Under the tracker's lock; NULL while the bell is spare. */
    struct hywait__bell *next_spare;
};

struct hywait__lane {
    /* Under the tracker's lock. */
    LIST_ENTRY(hywait__lane) link;
    void *stream; /* NULL if no other entry may join. */
    struct hywait__entries entries;
    struct hywait__entry *cursor; /* The next to audit; NULL starts again from the last. */
    bool crowded;                 /* It has held two entries at once. */
    int64_t moved_ns;             /* When an entry last came or went. */
    int64_t due_ns;               /* The server comes back by then unasked. */
    size_t place;                 /* In the heap, from 1; or 0. */
    int64_t turn_ns;              /* The heap's key. */

    /* The server's own, once the lane is in a tracker. */
    struct hywait__bell *bell;
    hywait_ticket watched;      /* The entry that the watch is for, or 0 if there is no watch. */
    struct hywait__target held; /* Its own hold, as that entry can be cancelled meanwhile. */
    int64_t audited_ns;
    bool overtaken;   /* An earlier audit during this watch found that an entry behind had ended. */
    unsigned helpers; /* Waits that audits have asked of helper threads during this watch. */
    struct hywait__watch watch;
};

/* Starts the watch of a lane that has no entry yet. */
int hywait__lane_open(struct hywait__lane *lane, const struct hywait__target *target);
void hywait__lane_stop_watching(struct hywait__lane *lane);

/* With the lock held. Returns the time by which the server must hear of it, or HYWAIT_FOREVER. */
int64_t hywait__lane_append(struct hywait__lane *lane, struct hywait__entry *entry);

/* With the lock held: revokes the entry's ticket, and moves it to a list of those to deliver. */
void hywait__lane_finish(struct hywait__tracker *tracker, struct hywait__entry *entry,
                         int32_t status, struct hywait__entries *finished);

/* Without the lock: hands finished entries to their sinks. False if any must be offered again. */
bool hywait__deliver(struct hywait__tracker *tracker, struct hywait__entries *finished);

/* For the server: delivers what has ended, watches the next entry if it can, and sets due_ns. */
void hywait__lane_serve(struct hywait__tracker *tracker, struct hywait__lane *lane);

#endif
