/* The process's one shared tracker, and the threads that serve it and run callbacks. */
#ifndef HYWAIT_ENGINE_NOTIFY_WATCHER_H
#define HYWAIT_ENGINE_NOTIFY_WATCHER_H

#include "engine/notify/tracker.h"

/* Work that must not hold up the watching. */
struct hywait__errand {
    void (*run)(struct hywait__errand *errand);
    STAILQ_ENTRY(hywait__errand) link;
};

/* The shared tracker. Start the watcher before adding to it. */
struct hywait__tracker *hywait__watcher_tracker(void);

/* Starts a thread to watch and, if errands will come, a second; unless they are there already. */
int hywait__watcher_start(bool for_errands);

/* Errands run in order, one at a time, on a thread that is not watching; failing that, here. */
void hywait__watcher_send(struct hywait__errand *errand);

/*
 * Delivers what has ended, cancels the rest, runs the errands and ends the threads, so that none
 * is inside a driver that is being torn down. It runs by itself at exit,
 * and takes at most a second.
 */
void hywait__watcher_stop(void);

/* Differs in a forked child, which has none of the parent's entries or threads. */
unsigned hywait__watcher_generation(void);

#endif
