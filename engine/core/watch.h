/* A watch follows one event, or one condition, from its forecast to what is learned from it. */
#ifndef HYWAIT_ENGINE_CORE_WATCH_H
#define HYWAIT_ENGINE_CORE_WATCH_H

#include "engine/core/queue.h"

/* A blocking call into the driver. */
struct hywait__closing {
    cl_int (*call)(void *argument);
    void *argument;
    /* If not NULL, the call may set this: the work can still be pending. */
    const bool *did_not_wait;
};

/* About 1 KiB. One thread uses it at a time, and it must not move between begin and end. */
struct hywait__watch {
    cl_event event;
    cl_int status; /* Positive while pending; then CL_COMPLETE or the driver's negative code. */

    /* What is watched. A watch on a whole queue has no event until its marker is enqueued. */
    hywait_queue *queue;
    struct hywait__driver *driver;
    cl_int (*probe)(void *argument);
    void *probe_argument;
    bool is_user_event;
    bool whole_queue;
    bool shared; /* Another thread could enqueue during a blind sleep. */

    /* How it is waited for. */
    struct hywait__spec *override;
    const struct hywait__closing *closing; /* If set, the wait may be handed over to this call. */
    bool transfers;
    bool closed;      /* The closing call, or the confirming one, was made. */
    bool handed_over; /* It was made while the work seemed pending. */
    cl_int closing_result;
    bool looking;
    bool self_driven; /* No sleeper waits for it, so nothing can notify. */
    bool relayed;     /* Its waiter only tells another thread, so a warm core is worth nothing. */
    enum hywait__choice polling_works;
    enum hywait_driver_wait driver_wait;
    bool notified;
    bool unreported;  /* It lost a wait for any, so it is not a wait of its own. */
    bool in_the_dark; /* For want of memory or a thread, looks may never find the end. */
    bool with_helper; /* A helper thread may still hold the event. */
    int64_t stalled_ns;
    const void *notifies;

    /* What is expected. */
    bool learns;
    bool on_timeline;
    struct hywait__chain chain;
    struct hywait_forecast forecast;
    int64_t expected_ns;
    int64_t backlog_ns;
    int64_t usual_closing_ns;
    size_t tally;

    /* The step in force. */
    struct hywait_step step;
    int64_t decided_ns;
    const void *decided_for; /* The sleeper. */
    unsigned policy_version;
    bool has_barked;

    /* What has happened. */
    int64_t began_ns;
    int64_t first_wait_ns; /* Earlier than began_ns, if a wait for this event gave up before. */
    int64_t pending_ns;    /* The last time that it was known to be pending, or 0. */
    int64_t final_ns;      /* The first time that it was known to be final. */
    int64_t answer_ns;     /* How much of that was the last query's own time. */
    int64_t closed_ns;
    int64_t closing_ns; /* What the driver's call took after that, or -1. */
    int64_t spent_ns[HYWAIT_MECHANISMS];
    int64_t cpu_ns;
    uint32_t wakeups;
    int64_t last_sleep_ns;
    int64_t cold_sleep_ns; /* The longest deep sleep since the last rehearsal. */
    int64_t deepest_sleep_ns;
    int64_t overslept_ns; /* By the last sleep, beyond what is usual. */
    int64_t rehearsed_cold_ns;
};

/* How a public call wants its watches to behave. Each member may be NULL. */
struct hywait__terms {
    struct hywait__spec *override;
    const struct hywait__closing *closing;
    bool transfers;        /* The closing call does more than wait. */
    const void *call_site; /* Tells apart the work that nobody has named. */
};

int hywait__watch_event_on(struct hywait__watch *watch, cl_event event,
                           const struct hywait__terms *terms);

/* True only if the event is final and the driver can safely be asked. */
bool hywait__is_known_final(cl_event event);

/* Watches all that is on the queue now. */
void hywait__watch_queue(struct hywait__watch *watch, hywait_queue *queue,
                         const struct hywait__terms *terms);

/* Whether its status can be asked for directly. */
bool hywait__watch_is_pollable(const struct hywait__watch *watch);

/* When polling in vain must give way to a real wait on a helper thread. */
int64_t hywait__watch_stalls_at_ns(const struct hywait__watch *watch);

/* Makes looks possible: for a whole queue, enqueues the marker, which the caller then owns. */
cl_int hywait__watch_engage(struct hywait__watch *watch);

/* Makes the closing call, after which the watch is final, unless that call did not wait. */
void hywait__watch_close(struct hywait__watch *watch);

/* When a final watch's work most likely ended, given where in its forecast to draw, from 0 to 1. */
int64_t hywait__watch_ended_ns(const struct hywait__watch *watch, double place);

/* A driver's wait that lasts this long shows that the work had not ended before it. */
int64_t hywait__watch_handover_ns(const struct hywait__watch *watch);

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

/* After the end: an error if the work succeeded but the wait that publishes its memory did not. */
int hywait__watch_check_confirmed(const struct hywait__watch *watch);

#endif
