/* A watch follows one event, or one condition, from its forecast to what is learned from it. */
#ifndef HYWAIT_ENGINE_WATCH_H
#define HYWAIT_ENGINE_WATCH_H

#include "engine/queue.h"

/* A blocking call into the driver. */
struct hywait__closing {
    cl_int (*call)(void *argument);
    void *argument;
};

/* About 1 KiB. One thread uses it at a time, and it must not move between begin and end. */
struct hywait__watch {
    cl_event event;
    cl_int status; /* Positive while pending; then CL_COMPLETE or the driver's negative code. */
    /* The rest is the engine's own. */
};

/*
 * Flushes the event's queue and forecasts its end. The caller keeps the event retained until the
 * end. On error there is nothing to end.
 */
int hywait__watch_event(struct hywait__watch *watch, cl_event event);

/*
 * Watches for probe(argument) to return CL_COMPLETE or a negative code, under the queue's policy,
 * learning how long that takes from started_ns as the given work.
 */
void hywait__watch_probe(struct hywait__watch *watch, hywait_queue *queue,
                         const struct hywait__work *work, int64_t started_ns,
                         cl_int (*probe)(void *argument), void *argument);

/* Looks once, without blocking on any driver. True if the watch is final. */
bool hywait__watch_look(struct hywait__watch *watch);

/* Confirms a final event with the driver's own wait, then records statistics and learns. */
void hywait__watch_end(struct hywait__watch *watch);

#endif
