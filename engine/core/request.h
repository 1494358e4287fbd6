/* How a caller wants a wait to be made. */
#ifndef HYWAIT_ENGINE_CORE_REQUEST_H
#define HYWAIT_ENGINE_CORE_REQUEST_H

#include "engine/core/outcome.h"

/* A call that blocks in the driver until the work has ended. */
struct hywait__call {
    int32_t (*run)(void *argument);
    void *argument;
    bool transfers; /* It does more than wait, */
    uint64_t bytes; /* on this much data. */
    /* If not NULL, the call may set this: the work can still be pending. */
    const bool *did_not_wait;
    bool at_once; /* Whatever the policy, it is only to be made and measured. */
};

/* All zero is an ordinary wait under the queue's policy. What it points to outlives the wait. */
struct hywait__terms {
    struct hywait__spec *policy;     /* In place of the queue's. */
    const struct hywait__call *call; /* If set, the wait may be left to this call. */
    const void *call_site;           /* Tells apart the work that nobody has named. */
    void *marker; /* For a whole queue: an event to poll, in place of a new one. */
    bool flushed; /* The caller has flushed the event's stream. */

    /* For work that is not on the queue's timeline. */
    const struct hywait__work *work;
    int64_t started_ns;
    /* For a caller that knows better than the estimator. */
    const struct hywait_forecast *forecast;
    int64_t backlog_ns;
    int64_t lead_ns; /* This much lateness costs the program nothing, and is not shown. */

    /* A port's: its waiter only tells another thread, so a warm core is worth nothing. */
    bool relays;
    struct hywait__waker *waker; /* In place of the calling thread's; with relays, may be NULL. */
};

/* It points into itself, so it must not move. */
struct hywait__request {
    struct hywait__terms terms;
    int64_t deadline_ns;
    hywait_cancel *cancel;
    struct hywait__spec policy;
};

/* On error the request is still usable, under the queue's policy. */
int hywait__read_options(struct hywait__request *request, int64_t deadline_ns,
                         const struct hywait_options *options, const void *call_site);

/* Only a wait that nothing can end early may be left to the driver. */
static inline bool hywait__is_plain(const struct hywait__request *request)
{
    return request->deadline_ns == HYWAIT_FOREVER && !request->cancel;
}

#endif
