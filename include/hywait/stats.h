/* Statistics for each queue and kernel. */
#ifndef HYWAIT_STATS_H
#define HYWAIT_STATS_H

#include <hywait/queue.h>

enum hywait_budget {
    HYWAIT_MAX_LATE = 1 << 0,
    HYWAIT_MAX_SLOWDOWN = 1 << 1,
    HYWAIT_MAX_CPU = 1 << 2,
    HYWAIT_MAX_SLEEP = 1 << 3
};

/* Totals since the queue was attached. Set size to sizeof(struct hywait_stats) before a call. */
struct hywait_stats {
    size_t size;
    const char *name;   /* The kernel or work; NULL for a whole queue. Never freed. */
    const char *policy; /* The name of the queue's policy. Never freed. */
    uint64_t waits;
    uint64_t unfinished; /* Waits that timed out or were cancelled. */
    uint64_t failures;   /* Waits whose event failed. */
    uint64_t wakeups;
    int64_t waited_ns;
    int64_t spun_ns;
    int64_t slept_ns;
    int64_t native_ns;        /* Inside the driver's own wait. */
    int64_t cpu_ns;           /* The waiter's CPU time, from the host's measured cost of a sleep. */
    int64_t late_ns;          /* Estimated lateness. */
    int64_t late_bound_ns;    /* The most that it can have been: the gaps before the last polls. */
    int64_t worst_bound_ns;   /* The largest such gap. */
    int64_t estimate_ns;      /* The duration last expected, or 0. */
    uint64_t first_chosen[5]; /* The start of chosen, at its place in release 0.1. */
    uint32_t unmet_budgets;   /* Bits of enum hywait_budget. */
    int32_t uring_error; /* The errno with which io_uring was refused, so a futex stood in; or 0. */
    uint32_t driver_wait_spins; /* 1 once the driver's own wait is known to burn a core. */
    /* Waits by the mechanism that they spent longest in. */
    uint64_t chosen[HYWAIT_MAX_MECHANISMS];
    /* Lateness again, from the earliest end that the polls and a true forecast allow. */
    int64_t overslept_ns;
    int64_t worst_late_ns; /* The most of that in one wait. */
};

HYWAIT_API int hywait_queue_stats(hywait_queue *queue, struct hywait_stats *stats);

/* The index'th kernel or named work that was waited for on the queue; -ENOENT past the last. */
HYWAIT_API int hywait_kernel_stats(hywait_queue *queue, size_t index, struct hywait_stats *stats);

#endif
