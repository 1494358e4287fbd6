/* What feeding and callbacks keep for an attached queue, and their hooks in its life. */
#ifndef HYWAIT_ENGINE_NOTIFY_NOTIFY_H
#define HYWAIT_ENGINE_NOTIFY_NOTIFY_H

#include <hywait/wait.h>

#include <stdatomic.h>
#include <stdbool.h>

/* All zero is nothing. */
struct hywait__notify {
    struct hywait__subscription *_Atomic subscription;
    atomic_bool feeding;           /* Held by the thread that is in hywait_feed, */
    struct hywait__feeder *feeder; /* whose this is. */
};

/* Has the queue's callback run for a command that was just enqueued. */
int hywait__subscription_add(hywait_queue *queue, cl_event event);

/* For the queue's last release. Each takes NULL. */
void hywait__subscription_end(struct hywait__subscription *subscription);
void hywait__feeder_free(struct hywait__feeder *feeder);

#endif
