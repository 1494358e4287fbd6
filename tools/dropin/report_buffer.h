/*
 * The figures behind a report, in memory that the program and all its children share. They add each
 * wait as it ends, so a process that is killed, or leaves through exec or _exit, still counts.
 *
 * A wait is added to one row only. Queues' figures and the totals are sums, made for the report.
 */
#ifndef HYWAIT_TOOLS_DROPIN_REPORT_BUFFER_H
#define HYWAIT_TOOLS_DROPIN_REPORT_BUFFER_H

#include <hywait/stats.h>

#include <stdatomic.h>
#include <stdbool.h>

#define REPORT_MAX_QUEUES 1024
#define REPORT_MAX_KERNELS 16384
#define REPORT_MAX_RULES 256

#define REPORT_OTHER "(other)"

/* A whole comes before its parts. Writers go up the list, and the reader down. */
enum figure {
    FIGURE_WAITS,
    FIGURE_FAILURES,
    FIGURE_WAITED_NS,
    FIGURE_CPU_NS,
    FIGURE_SPUN_NS,
    FIGURE_SLEPT_NS,
    FIGURE_NATIVE_NS,
    FIGURE_SAVED_NS,
    FIGURE_WAKEUPS,
    FIGURE_LATE_BOUND_NS,
    FIGURE_OVERSLEPT_NS,
    FIGURE_LATE_NS,
    FIGURE_WORST_BOUND_NS,
    FIGURE_WORST_LATE_NS,
    FIGURE_CHOSEN, /* One for each mechanism. */
    FIGURE_COUNT = FIGURE_CHOSEN + HYWAIT_MECHANISMS
};

static inline bool figure_is_maximum(enum figure figure)
{
    return figure == FIGURE_WORST_BOUND_NS || figure == FIGURE_WORST_LATE_NS;
}

struct report_row {
    char name[256]; /* Of the device, or the kernel. */
    char policy[128];
    _Atomic int64_t figures[FIGURE_COUNT];
    _Atomic int64_t estimate_ns;
};

struct report_own_waits {
    _Atomic int64_t loop_ns;          /* In tight loops over a status query. */
    _Atomic int64_t sleeps, sleep_ns; /* That outlasted all of the queue's work. */
    _Atomic int64_t full_queue_ns;    /* In slow launches, where the program could not be held. */
};

struct report_queue {
    struct report_row row; /* Its figures are only of the waits that no kernel's row has. */
    int32_t pid;
    uint32_t index;
    bool of_library;
    atomic_bool driver_wait_spins;
    _Atomic uint32_t unmet_budgets;
    _Atomic int32_t uring_error;
    _Atomic int64_t enqueue_ns; /* Inside transfers that were asked not to block. */
    struct report_own_waits own_waits;
};

struct report_kernel {
    struct report_row row;
    uint32_t queue_row;
};

struct report_rule {
    char text[256];
    atomic_bool matched;
};

struct report_buffer {
    uint64_t magic;
    int32_t creator;
    char program[256], started_at[32];
    int64_t started_ns;
    atomic_bool is_being_written, was_written;
    atomic_bool creator_lacks_handler; /* It has not yet tried to catch SIGTERM. */
    atomic_bool has_news;              /* A wait has ended since the report was last written. */
    _Atomic int64_t processes, process_cpu_ns;
    /* While at least one thread of a process waited: the time, and that whole process's CPU. */
    _Atomic int64_t waiting_ns, waiting_cpu_ns;
    _Atomic uint32_t queue_count, kernel_count, rule_count; /* They go on past the limits. */
    struct report_queue other_queues; /* Those that are unknown, or found no row. */
    struct report_rule rules[REPORT_MAX_RULES];
    struct report_queue queues[REPORT_MAX_QUEUES];
    struct report_kernel kernels[REPORT_MAX_KERNELS];
};

/* Makes a buffer and names it in the environment, for children. NULL, with errno, on failure. */
struct report_buffer *report_create(const char *program);

/* The buffer that the environment names, or NULL. */
struct report_buffer *report_join(void);

#endif
