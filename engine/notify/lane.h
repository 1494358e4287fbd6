/*
 * A lane is the pending entries of one in-order queue, in the order of adding, with a watch on the
 * first. Any other event has a lane to itself.
 */
#ifndef HYWAIT_ENGINE_NOTIFY_LANE_H
#define HYWAIT_ENGINE_NOTIFY_LANE_H

#include "engine/notify/tracker.h"

struct hywait__lane {
    /* Under the tracker's lock. */
    TAILQ_ENTRY(hywait__lane) link;
    cl_command_queue queue; /* NULL if no other entry may join. */
    bool may_batch;
    struct hywait__entries entries;
    struct hywait__entry *cursor; /* The next to audit; NULL starts again from the last. */
    bool crowded;                 /* It has held two entries at once. */
    int64_t moved_ns;             /* When an entry last came or went. */
    int64_t due_ns;               /* The server comes back by then unasked. */

    /* The server's own, once the lane is in a tracker. */
    hywait_ticket watched; /* The entry that the watch is for, or 0 if there is no watch. */
    cl_event event;        /* A reference of its own, as that entry can be cancelled meanwhile. */
    int64_t audited_ns;
    unsigned helpers; /* Waits that audits have asked of helper threads during this watch. */
    bool audited_by_helper;
    struct hywait__watch watch;
};

/* An empty lane that watches an event of the given queue. */
int hywait__lane_open(cl_event event, cl_command_queue queue, struct hywait__lane **opened);
void hywait__lane_discard(struct hywait__lane *lane); /* One that no tracker took. */

/* For one that no tracker has yet: when its watch first wants a look. */
int64_t hywait__lane_first_look_ns(struct hywait__lane *lane);

/* With the lock held. Returns the time by which the server must hear of it, or HYWAIT_FOREVER. */
int64_t hywait__lane_append(struct hywait__lane *lane, struct hywait__entry *entry);

/* With the lock held: revokes the entry's ticket, and moves it to a list of those to deliver. */
void hywait__lane_finish(struct hywait__tracker *tracker, struct hywait__entry *entry,
                         cl_int status, struct hywait__entries *finished);

/*
 * For the server: delivers what has ended, and lowers the tracker's due_ns to the lane's. Returns
 * the watch to wait on, if there is one. An emptied lane is freed.
 */
struct hywait__watch *hywait__lane_serve(struct hywait__tracker *tracker,
                                         struct hywait__lane *lane);

#endif
