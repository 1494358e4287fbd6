/* What one wait expected, and what happened. Learning, statistics and the trace read only this. */
#ifndef HYWAIT_ENGINE_CORE_OUTCOME_H
#define HYWAIT_ENGINE_CORE_OUTCOME_H

#include "engine/core/driver.h"
#include "engine/model/schedule.h"
#include "engine/model/timeline.h"

struct hywait__expectation {
    bool on_timeline;
    bool from_estimator; /* So the estimator learns from the result. */
    bool overdrawn;      /* See allowance.h. */
    bool keeps_polling;  /* As in policy.h. */
    struct hywait__chain chain;
    struct hywait_forecast forecast;
    struct hywait__schedule schedule;
    int64_t median_ns;
    int64_t backlog_ns;
    int64_t lead_ns;       /* As in the terms. */
    int64_t final_call_ns; /* What the driver's call usually takes once the work has ended. */
};

struct hywait__outcome {
    struct hywait__expectation expected;
    struct hywait__driver *driver;
    bool whole_queue;
    bool relayed;   /* To a port or a callback, so the program itself did not wait. */
    bool transfers; /* The driver's call did more than wait. */

    int32_t status;
    int32_t call_result;
    bool called;      /* The driver's call was made, */
    bool blocked;     /* and the work seemed pending then. */
    bool notified;    /* The end itself woke the waiter. */
    bool gave_way;    /* To other threads that needed the core. */
    bool outnumbered; /* Those were the process's own waiters. */
    bool over_quota;
    bool pollable;
    bool stalled; /* The status had stood still for too long to be believed. */

    int64_t began_ns;
    int64_t pending_ns;  /* The last time that the work was known to be pending, or 0. */
    int64_t final_ns;    /* The first time that it was known to be final. */
    int64_t query_ns;    /* How much of that was the last query's own time. */
    int64_t returned_ns; /* When the driver's call returned, or else when the wait ended. */

    int64_t spent_ns[HYWAIT_MECHANISMS];
    int64_t cpu_ns;
    uint32_t wakeups;
    int64_t unpolled_ns;      /* Asleep by choice, since the work was last known to be pending. */
    int64_t deepest_sleep_ns; /* The longest that let the core go cold, */
    int64_t cold_sleep_ns;    /* and the same since the last warm-up. */
    int64_t overshoot_ns;     /* Of the last sleep, beyond what is usual. */
    int64_t stall_ns;         /* The part of its delay that was the host's doing. */
    unsigned lost_spins;      /* Times that a rival took the core in mid-spin. */
    int64_t warm_up_cold_ns;  /* How much slower than warm the warm-up was. */
};

/* The work ended between these two times, which count from its start. */
static inline double hywait__pending_at_ns(const struct hywait__outcome *outcome)
{
    return (double)hywait__max(outcome->pending_ns - outcome->expected.forecast.started_ns, 0);
}

static inline double hywait__final_at_ns(const struct hywait__outcome *outcome)
{
    int64_t started_ns = outcome->expected.forecast.started_ns;
    int64_t final_ns = hywait__max(outcome->final_ns - outcome->query_ns, outcome->pending_ns);
    return (double)hywait__max(final_ns - started_ns, 0);
}

static inline int64_t hywait__slept_ns(const struct hywait__outcome *outcome)
{
    const int64_t *spent_ns = outcome->spent_ns;
    return spent_ns[HYWAIT_BACKOFF] + spent_ns[HYWAIT_FUTEX] + spent_ns[HYWAIT_URING];
}

/* When final work most likely ended, given where in its forecast to draw, from 0 to 1. */
int64_t hywait__ended_ns(const struct hywait__outcome *outcome, double place);

#endif
