/* Callbacks are entries of the shared tracker that, once finished, become work items. */
#ifndef HYWAIT_ENGINE_NOTIFY_CALLBACK_H
#define HYWAIT_ENGINE_NOTIFY_CALLBACK_H

#include "engine/core/target.h"

#include <hywait/callback.h>

/* Each API types its callbacks' events in its own way, so each brings a way to call them. */
struct hywait__callback {
    void (*call)(const struct hywait__callback *callback, void *event, int32_t status);
    void (*function)(void);
    void *data;
    hywait_destructor destroy; /* May be NULL. */
};

int hywait__on_event(const struct hywait__target *target, const struct hywait__callback *callback,
                     hywait_ticket *ticket);

/* Keeps a callback for all of a queue's work. */
int hywait__on_queue(hywait_queue *queue, const struct hywait__callback *callback);
bool hywait__has_queue_callback(hywait_queue *queue);

/* Has that callback run for a command that was just enqueued. */
int hywait__call_for_command(hywait_queue *queue, void *event);

#endif
