/*
 * What is known of one driver. A back end recognises those that were measured. Any other gets the
 * program's own calls until they show that its wait spins, and each verdict on it is checked again.
 */
#ifndef HYWAIT_ENGINE_CORE_DRIVER_H
#define HYWAIT_ENGINE_CORE_DRIVER_H

#include "engine/core/source.h"
#include "engine/core/spec.h"

/* Never freed. A back end sets the first group, and zeroes the rest. */
struct hywait__driver {
    const struct hywait__source *source;
    /* It can be polled, never batches, and its events keep their streams alive. */
    bool recognised;
    /* A thread in its wait may be running the work, and so may one in its flush or its query. */
    bool on_cpu;
    _Atomic enum hywait_driver_wait wait;
    _Atomic enum hywait__choice prompt_callbacks;

    _Atomic int64_t marker_ns; /* What a marker and a flush take when warm. */

    /* Whether its wait spins. */
    _Atomic int64_t spin_evidence_ns;
    _Atomic int64_t next_trial_ns;
    atomic_uint trials, sleepy_trials;
    _Atomic int64_t longest_wait_ns;
    atomic_uint short_waits; /* In a row. */

    /* Whether a status moves without a wait. It proves nothing while some thread is in one. */
    atomic_bool status_moves;
    atomic_int blocked_threads;
    _Atomic int64_t unblocked_ns;

    /* Whether a query returns at once. */
    atomic_uint quick_queries, slow_queries_in_a_row, slow_queries;
    atomic_uint quick_ends_in_a_row; /* Found at once, by polls that had been pending. */
    _Atomic int64_t slow_answer_ns;  /* When the last one came. */
    atomic_uint demotions;
    _Atomic int64_t unpollable_until_ns;

    atomic_uint helper_jobs;   /* That are not done. */
    atomic_int late_callbacks; /* Less the prompt ones. */
};

/* What is known, unless the user's settings say otherwise. */
enum hywait_driver_wait hywait__driver_wait(const struct hywait__driver *driver,
                                            enum hywait__choice spins);
enum hywait__choice hywait__driver_callbacks(const struct hywait__driver *driver,
                                             enum hywait__choice prompt);

static inline bool hywait__driver_may_block(const struct hywait__driver *driver)
{
    return driver->on_cpu && !driver->recognised;
}

/* Such a driver may not survive two threads that both run its work, so one must do all the waits.
 */
static inline bool hywait__driver_is_with_helper(const struct hywait__driver *driver)
{
    return hywait__driver_may_block(driver) && driver->helper_jobs;
}

bool hywait__driver_is_pollable(struct hywait__driver *driver);

/* Whether a thread that must not block can make a query itself. */
bool hywait__driver_queries_return(const struct hywait__driver *driver);

/* How long a pending status is believed, before the driver's own wait checks it. */
int64_t hywait__driver_patience_ns(const struct hywait__driver *driver, bool can_block);

/* Queries an event, and learns whether that blocks. */
int32_t hywait__driver_query(struct hywait__driver *driver, void *event);

/* An event that was pending since since_ns was found complete, by a query made at asked_ns. */
void hywait__driver_saw_progress(struct hywait__driver *driver, int64_t since_ns, int64_t asked_ns);

/* One of the driver's own waits for pending work. */
struct hywait__block {
    int64_t stalled_ns;  /* How long polls had shown no change, if that is the reason for it. */
    int64_t own_work_ns; /* The most CPU time that the call may need for a copy. */
    int64_t started_ns;  /* When the work could begin; or 0. */
    int64_t called_ns, returned_ns;
    int64_t cpu_ns; /* -1 if it was not measured. */
    bool counted;
};

/* These go around the call. The caller sets the first three members. */
void hywait__driver_begin_block(struct hywait__driver *driver, struct hywait__block *block);
void hywait__driver_end_block(struct hywait__driver *driver, struct hywait__block *block,
                              bool succeeded);

/* Whether the driver should be given the end of a wait, to see whether it spins. */
bool hywait__driver_wants_trial(const struct hywait__driver *driver, int64_t now_ns);

/* One of the driver's callbacks came this long after the work was known to have ended. */
void hywait__driver_saw_callback(struct hywait__driver *driver, int64_t late_ns);

/* Enqueues a marker and flushes. excess_ns, if given, gets how much slower than warm that was. */
int32_t hywait__driver_mark(struct hywait__driver *driver, void *stream, void **marker,
                            int64_t *excess_ns);

#endif
