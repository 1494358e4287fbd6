/* The process's one shared tracker, and the threads that serve it and run callbacks. */
#ifndef HYWAIT_ENGINE_NOTIFY_WATCHER_H
#define HYWAIT_ENGINE_NOTIFY_WATCHER_H

#include "engine/notify/tracker.h"

/* Work that must not hold up the watching. */
struct hywait__work_item {
    void (*run)(struct hywait__work_item *item);
    STAILQ_ENTRY(hywait__work_item) link;
};

struct hywait__tracker *hywait__watcher_tracker(void);

/* Adds to that tracker. It starts a thread to watch and, if work items will come, a second. */
int hywait__watcher_add(struct hywait__entry *entry, const struct hywait__target *target,
                        hywait_ticket *ticket, bool sends_work);

/* Work items run in order, one at a time, on a thread that is not watching; failing that, here. */
void hywait__watcher_send(struct hywait__work_item *item);

/*
 * Delivers what has ended, cancels the rest, runs the work items and ends the threads, so that none
 * is inside a driver that is being torn down. It runs by itself at exit, and takes at most a
 * second.
 */
void hywait__watcher_stop(void);

/* Differs in a forked child, which has none of the parent's entries or threads. */
unsigned hywait__watcher_generation(void);

#endif
