/* An attached queue: its policy, its timeline and what has been learned on it. */
#ifndef HYWAIT_ENGINE_QUEUE_H
#define HYWAIT_ENGINE_QUEUE_H

#include "engine/work.h"

#include <hywait/hywait.h>

#include <stdatomic.h>
#include <stdbool.h>

/* Public so that other parts can embed one; all zero is untriggered. */
struct hywait_cancel {
    atomic_bool triggered;
};

/* What a driver is known to do. */
struct hywait__habits {
    bool wait_spins;       /* Its own wait burns a core. */
    bool wait_sleeps;      /* Its own wait sleeps and wakes well. Both false: not known yet. */
    bool prompt_callbacks; /* Only then may a callback be registered. */
    bool may_batch;        /* Commands between two flushes may complete together. */
};

struct hywait_queue {
    cl_command_queue handle;
    bool in_order;
    /* The rest is the engine's own, but for these two slots. */
    void *_Atomic layer_data;  /* The layer's record of the queue. */
    void *_Atomic notify_data; /* The state of notifications and feeding. */
};

/* hywait_attach without retaining the handle: the caller detaches before the queue dies. */
int hywait__attach_borrowed(cl_command_queue handle, const char *policy, hywait_queue **attached);

/* The attached queue with a new reference, or NULL. Lock-free. */
hywait_queue *hywait__queue_find(cl_command_queue handle);
/* The same without a reference, for a caller who knows that it cannot be detached meanwhile. */
hywait_queue *hywait__queue_peek(cl_command_queue handle);
void hywait__queue_retain(hywait_queue *queue);
void hywait__queue_release(hywait_queue *queue);

/*
 * Puts a command that was just enqueued on the timeline. The event may be NULL, and is not retained.
 * Returns true if such a command tends to be waited for with others behind it, on a driver that may
 * batch: the caller should then flush.
 */
bool hywait__queue_note(hywait_queue *queue, const struct hywait__work *work, cl_event event);

/* The expected duration of such work alone, or 0 if it is not known. */
int64_t hywait__queue_expected_ns(hywait_queue *queue, const struct hywait__work *work);

/* How long the policy would spin rather than pay for one sleep, or HYWAIT_FOREVER. Lock-free. */
int64_t hywait__queue_patience_ns(const hywait_queue *queue);

struct hywait__habits hywait__queue_habits(hywait_queue *queue);

#endif
