/*
 * A watch follows one target from its forecast to its outcome. The target and the terms never
 * change, the loop's state is private to this folder, and the outcome is there for the caller.
 */
#ifndef HYWAIT_ENGINE_CORE_WATCH_H
#define HYWAIT_ENGINE_CORE_WATCH_H

#include "engine/core/helpers.h"
#include "engine/core/request.h"

struct hywait__loop_state {
    /* Polling. */
    void *event;  /* The target's, or a marker; NULL until a whole queue needs one. */
    bool polling; /* The stream is flushed, and the event is being polled. */
    enum hywait__choice polling_works;
    bool status_unavailable; /* For want of memory or a thread, polls may never find the end. */
    bool needs_flush;
    bool shared;           /* Another thread could enqueue before a marker is placed. */
    int64_t flush_by_ns;   /* If not 0, a flush was thought needless, and is made then after all. */
    int64_t first_wait_ns; /* Earlier than this wait's start, if one before it gave up. */
    int64_t stalled_ns;
    struct hywait__inquiry inquiry;
    const struct hywait__waker *registered; /* The one that the driver will call back. */

    /* The step in force. */
    struct hywait_step step;
    bool has_step;
    bool meant_no_marker; /* So if it has to have one, the policy is asked again. */
    enum hywait__choice io_uring;
    enum hywait_driver_wait driver_wait;
    int64_t decided_ns, poll_by_ns;
    unsigned policy_version;
    int64_t last_sleep_ns;
    bool has_warned;
};

/* About 1 KiB. One thread uses it at a time, and it must not move between its begin and its end. */
struct hywait__watch {
    struct hywait__target target;
    struct hywait__terms terms;
    struct hywait__loop_state state;
    struct hywait__outcome outcome;
};

static inline bool hywait__watch_is_final(const struct hywait__watch *watch)
{
    return hywait__is_final(watch->outcome.status);
}

/* After a decision: the latest time for the next poll that the policy's limit on lateness allows.
 */
static inline int64_t hywait__watch_poll_by_ns(const struct hywait__watch *watch)
{
    return watch->state.poll_by_ns;
}

/* watch.c */

/*
 * Forecasts the target's end, and takes over its reference to the queue, also on error. Unless the
 * terms have a call, an event is flushed and polled once. After an error there is nothing to end.
 */
int hywait__watch_begin(struct hywait__watch *watch, const struct hywait__target *target,
                        const struct hywait__terms *terms);

/* The same for a whole queue, but for the marker of an earlier wait that gave up. */
int hywait__watch_resume(struct hywait__watch *watch, const struct hywait__target *target,
                         const struct hywait__terms *terms, const struct hywait__marker *marker);

/* The marker that a watch on a whole queue has, if any. The caller releases it, after the end. */
struct hywait__marker hywait__watch_marker(const struct hywait__watch *watch);

/* Confirms final work with the driver's own wait, and records the outcome. */
void hywait__watch_end(struct hywait__watch *watch);

/* Ends it as no wait of its own. Its cost goes to the heir, which may be NULL. */
void hywait__watch_abandon(struct hywait__watch *watch, struct hywait__watch *heir);

/* After the end: an error if the work succeeded but the wait that publishes its memory did not. */
int hywait__watch_check_confirmed(const struct hywait__watch *watch);

/* poll.c */

/* Flushes, or places a marker, so that polls can find the end. Returns the source's code. */
int32_t hywait__watch_start_polling(struct hywait__watch *watch);

/* Polls once, blocking in no driver unless the terms have a call. True if the work is final. */
bool hywait__watch_poll(struct hywait__watch *watch);

/* Whether the status can be asked for without a thread in the driver's wait. */
bool hywait__watch_is_pollable(const struct hywait__watch *watch);

/* Whether each poll is a plain query on the calling thread. */
bool hywait__watch_polls_directly(const struct hywait__watch *watch);

/* When a poll must be made, whatever the policy says: to flush, or to doubt the status. */
int64_t hywait__watch_check_ns(const struct hywait__watch *watch);

/* Has the end call the waker, which is the terms' own if they have one. False if nothing will. */
bool hywait__watch_subscribe(struct hywait__watch *watch, struct hywait__waker *waker);

/* Makes the driver's call, after which the work is final, unless that call did not wait. */
void hywait__watch_call_driver(struct hywait__watch *watch);

/* A driver's wait that lasts this long shows that the work had not ended before it. */
int64_t hywait__watch_min_block_ns(const struct hywait__watch *watch);

/* decide.c */

/* Leaves the policy's step in the loop's state, held to the wait's limits. */
void hywait__decide(struct hywait__watch *watch, int64_t now_ns);

/* The longest that the queue's policy lets work go unpolled, after so long a wait for it. */
int64_t hywait__longest_gap_ns(hywait_queue *queue, int64_t waited_ns);

/* loop.c */

/*
 * Waits until at least one watch is final or has made its call (0), the deadline passes
 * (-ETIMEDOUT) or the token, which may be NULL, is triggered (-ECANCELED). It polls every watch at
 * least once, and may be called again on any set that holds them, also after -ENOMEM. With no
 * watches it only sleeps.
 */
int hywait__wait_loop(struct hywait__watch *const *watches, size_t count, int64_t deadline_ns,
                      hywait_cancel *cancel);

/* For a caller with a loop of its own: when the watch next wants a poll. Now, to spin. */
int64_t hywait__next_poll_ns(struct hywait__watch *watch);

#endif
