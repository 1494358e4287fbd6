/* An attached stream: its policy, its timeline and what has been learned on it. */
#ifndef HYWAIT_ENGINE_CORE_QUEUE_H
#define HYWAIT_ENGINE_CORE_QUEUE_H

#include "engine/core/allowance.h"
#include "engine/core/budget.h"
#include "engine/core/observer.h"
#include "engine/core/rules.h"
#include "engine/core/stats.h"
#include "engine/os/lock.h"

/* The marker of a finish that gave up. The next one reuses it, so that markers do not pile up. */
struct hywait__marker {
    void *event;
    int64_t first_wait_ns;
    uint64_t commands; /* How many the timeline had seen before it. */
};

/* See status.h. */
struct hywait__listing {
    unsigned row;
    uint64_t order; /* The checksum of the last one that was taken. */
    const struct hywait__observer *observer;
    struct account *account;
    char device[HYWAIT__NAME_BYTES];
};

/* All that a queue has learned and counted. The lock guards the rest. */
struct hywait__queue_state {
    struct hywait__lock lock;
    struct hywait__listing listing;
    struct hywait__spec spec;
    struct hywait__budgets budgets;
    struct hywait__allowance allowance;
    struct hywait__schedules schedules;
    int64_t overrun_ns; /* What handing over would have spun, less what it would have saved. */
    struct hywait__outcome stored; /* See record.h. */
    bool has_stored;
    uint32_t draws;
    uint64_t own_waits;     /* See struct hywait__progress, */
    int64_t awaited_ns;     /* and for this too. */
    atomic_int uring_error; /* It needs no lock. */
    uint32_t user;          /* The last thread to enqueue or finish, or 0. */
    bool shared;            /* More than one has. */
    struct hywait__marker finish_marker;
    void *_Atomic spent_marker; /* Left for the next wait to release. It needs no lock. */
    struct hywait__tallies tallies;
    struct hywait__timeline timeline;
    struct hywait__estimator estimator;
};

/* Embedded in what another part keeps for a queue. The function also says which part that is. */
struct hywait__extension {
    void (*destroy)(struct hywait__extension *extension); /* At the queue's last release. */
    struct hywait__extension *next;
};

/* Records are reused and never freed, so a stale handle is harmless. */
struct hywait_queue {
    hywait_queue *next, *next_free;
    atomic_uint references;
    atomic_bool attached;

    /* The next two are NULL in the record that stands for all unattached queues. */
    struct hywait__driver *driver;
    void *stream;
    bool in_order;
    bool observed;   /* Every enqueue is noted, as under the drop-in. */
    unsigned number; /* From 0, in the order of attaching. */
    struct hywait__queue_state *state;
    struct hywait__extension *_Atomic extensions;

    atomic_uint policy_version;
    atomic_uint changes_seen; /* Of the status page. */
    atomic_bool was_ordered;  /* `hywait set` has given it a policy. */
    /* Copies from the policy, for those who hold no lock. */
    _Atomic float spin_price;
    atomic_bool defers; /* It leaves a driver to itself unless that spins, */
    atomic_bool is_off; /* or even then. */
    _Atomic enum hywait__choice polling_works, driver_spins, prompt_callbacks;
};

/* attach.c */

struct hywait__stream {
    struct hywait__driver *driver;
    void *handle;
    bool in_order, observed;
    const char *device; /* Its name, for rules and `hywait status`; or NULL. */
};

/* On success the queue takes over one of the caller's references to the stream. */
int hywait__attach(const struct hywait__stream *stream, const char *policy,
                   hywait_queue **attached);

/* Takes a reference to a handle that the user gave, or fails with -EINVAL. */
int hywait__queue_acquire(hywait_queue *queue);

/* The same for a function that suits only one source's queues. */
int hywait__queue_acquire_of(hywait_queue *queue, const struct hywait__source *source);

/* The stream's queue with a new reference, or NULL. */
hywait_queue *hywait__queue_find(const void *stream);
/* The same without a reference, for a caller who knows that it cannot be detached meanwhile. */
hywait_queue *hywait__queue_peek(const void *stream);
/* The record for events of unattached queues, with a new reference; or NULL without memory. */
hywait_queue *hywait__queue_unattached(void);

void hywait__queue_retain(hywait_queue *queue);
bool hywait__queue_try_retain(hywait_queue *queue); /* Fails once the last release has begun. */
void hywait__queue_release(hywait_queue *queue);

static inline struct hywait__extension *
hywait__queue_extension(hywait_queue *queue, void (*destroy)(struct hywait__extension *))
{
    struct hywait__extension *extension = queue->extensions;
    while (extension && extension->destroy != destroy)
        extension = extension->next;
    return extension;
}

/* False if the queue has one of that kind already. */
bool hywait__queue_extend(hywait_queue *queue, struct hywait__extension *extension);

/* queue.c */

/* If set, it says when work may be waiting for the program. An added flush could then block. */
extern bool (*_Atomic hywait__work_may_be_held)(void);

void hywait__queue_adopt(hywait_queue *queue, const struct hywait__spec *spec);
void hywait__queue_adopt_locked(hywait_queue *queue, const struct hywait__spec *spec);

/* Notes, with the lock held, that this thread enqueues on the queue. */
void hywait__queue_see_user(struct hywait__queue_state *state);

/* Puts a command that was just enqueued on the timeline. Its event may be NULL, and is not kept. */
void hywait__queue_note(hywait_queue *queue, const struct hywait__work *work, void *event);

/*
 * Call it before enqueuing a command that has no event. If the one before has an event, the program
 * will wait for that, so a driver that may complete commands in batches is flushed between the two.
 */
void hywait__queue_end_batch(hywait_queue *queue);

/* The program, or a call of the driver's, has flushed all that was noted. */
void hywait__queue_note_flush(hywait_queue *queue);

/* How many commands were noted, and how many of them are known to have ended. */
struct hywait__progress {
    uint64_t noted, ended;
    uint64_t own_waits; /* For those commands; not a port's or a callback's. Likewise the next. */
    int64_t awaited_ns; /* The end of the last work that had not ended before its wait; or 0. */
};
struct hywait__progress hywait__queue_progress(hywait_queue *queue);

static inline bool hywait__queue_is_idle(hywait_queue *queue)
{
    struct hywait__progress progress = hywait__queue_progress(queue);
    return progress.noted == progress.ended;
}

/* The expected duration of such work alone, or 0 if it is not known. */
int64_t hywait__queue_expected_ns(hywait_queue *queue, const struct hywait__work *work);

/* How long the policy would spin rather than pay for one sleep, or HYWAIT_FOREVER. */
int64_t hywait__queue_patience_ns(const hywait_queue *queue);

/* Whether a wait that could be the driver's own would be, from start to end. */
bool hywait__queue_leaves_alone(const hywait_queue *queue, const struct hywait__driver *driver);

#endif
