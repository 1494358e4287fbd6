/* An attached queue: its policy, its timeline and what has been learned on it. */
#ifndef HYWAIT_ENGINE_CORE_QUEUE_H
#define HYWAIT_ENGINE_CORE_QUEUE_H

#include "engine/core/budget.h"
#include "engine/core/stats.h"
#include "engine/model/timeline.h"
#include "engine/notify/notify.h"
#include "engine/opencl/driver.h"

#include <hywait/hywait.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Public so that other parts can embed one; all zero is untriggered. */
struct hywait_cancel {
    _Atomic int64_t asleep_until_ns; /* Of the last sleep in a wait that names it. */
    atomic_uint changes; /* Triggers and resets that took effect, so odd while triggered. */
};

static inline bool hywait__is_triggered(const hywait_cancel *cancel)
{
    return cancel && atomic_load(&cancel->changes) % 2;
}

/* What a driver is known to do. */
struct hywait__habits {
    bool wait_spins;       /* Its own wait burns a core. */
    bool wait_sleeps;      /* Its own wait sleeps and wakes well. Both false: not known yet. */
    bool prompt_callbacks; /* Only then may a callback be registered. */
    bool may_batch;        /* Commands between two flushes may complete together. */
};

struct hywait__marker {
    cl_event event;
    int64_t first_wait_ns;
    uint64_t commands; /* How many the timeline had seen before it. */
};

/* All that a queue has learned and counted. The lock guards the rest. */
struct hywait__ledger {
    pthread_mutex_t lock;
    struct hywait__spec spec;
    struct hywait__budget budget;
    bool has_unsettled;
    struct hywait__watch *unsettled; /* The last wait, until it is counted and learned from. */
    uint32_t draws;
    int uring_error;
    pthread_t user; /* The last thread to enqueue or finish, if has_user. */
    bool has_user;
    bool shared; /* More than one has. */
    /* Of a finish that gave up, so that polling piles up no markers. */
    struct hywait__marker finish_marker;
    _Atomic cl_event spent_marker; /* Left for the next wait to release. It needs no lock. */
    struct hywait__tallies tallies;
    struct hywait__timeline timeline;
    struct hywait__estimator estimator;
};

/* Records are reused and never freed, so a lookup needs no lock and a stale handle is harmless. */
struct hywait_queue {
    hywait_queue *next;
    _Atomic cl_command_queue key; /* The handle while attached, else NULL. */
    atomic_uint references;
    atomic_bool taken;
    atomic_uint handle_users; /* Calls for which a detach must keep a borrowed handle alive. */

    cl_command_queue handle; /* NULL in the record that stands for all unattached queues. */
    unsigned number;         /* From 0, in the order of attaching. */
    bool in_order;
    bool borrowed;
    bool retained; /* The last reference to the record releases the handle. */
    struct hywait__driver *driver;
    struct hywait__ledger *ledger;
    atomic_uint policy_version;
    /* Copies from the policy, for those who hold no lock. */
    _Atomic float spin_price;
    _Atomic enum hywait__choice polling_works;

    void *_Atomic layer_data; /* The layer's record of the queue. */
    struct hywait__notify notify;
};

/* Takes a reference to a handle that the user gave, or fails with -EINVAL. */
int hywait__queue_acquire(hywait_queue *queue);

/* The record for events of unattached queues and user events, with a new reference; or NULL. */
hywait_queue *hywait__queue_foreign(void);

/* Puts a policy in force. */
void hywait__queue_adopt(hywait_queue *queue, const struct hywait__spec *spec);

/* Enqueues a marker only to warm the driver's code. Returns how cold that was, or -1. */
int64_t hywait__queue_rehearse(hywait_queue *queue);

/* Takes the lock, and brings the ledger up to date. */
void hywait__ledger_lock(struct hywait__ledger *ledger);

/* Notes, with the lock held, that this thread enqueues on the queue. */
void hywait__ledger_see_user(struct hywait__ledger *ledger);

/* hywait_attach without retaining the handle: the caller detaches before the queue dies. */
int hywait__attach_borrowed(cl_command_queue handle, const char *policy, hywait_queue **attached);

/* The attached queue with a new reference, or NULL. Lock-free. */
hywait_queue *hywait__queue_find(cl_command_queue handle);
/* The same without a reference, for a caller who knows that it cannot be detached meanwhile. */
hywait_queue *hywait__queue_peek(cl_command_queue handle);
void hywait__queue_retain(hywait_queue *queue);
void hywait__queue_release(hywait_queue *queue);

/*
 * Puts a command that was just enqueued on the timeline. The event may be NULL, and is not
 * retained. Returns true if such a command tends to be waited for with others behind it, on a
 * driver that may batch: the caller should then flush.
 */
bool hywait__queue_note(hywait_queue *queue, const struct hywait__work *work, cl_event event);

/* Whether all that was noted is known to have ended. */
bool hywait__queue_is_idle(hywait_queue *queue);

/* The expected duration of such work alone, or 0 if it is not known. */
int64_t hywait__queue_expected_ns(hywait_queue *queue, const struct hywait__work *work);

/* How long the policy would spin rather than pay for one sleep, or HYWAIT_FOREVER. Lock-free. */
int64_t hywait__queue_patience_ns(const hywait_queue *queue);

struct hywait__habits hywait__queue_habits(hywait_queue *queue);

#endif
