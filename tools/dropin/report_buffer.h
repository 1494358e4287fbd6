/*
 * The figures behind a report, in memory that the program and all its children share. They write
 * as they go, so a process that is killed, or leaves through exec or _exit, still counts.
 */
#ifndef HYWAIT_TOOLS_DROPIN_REPORT_BUFFER_H
#define HYWAIT_TOOLS_DROPIN_REPORT_BUFFER_H

#include <hywait/stats.h>

#include <stdatomic.h>
#include <stdbool.h>

#define REPORT_MAX_QUEUES 1024
#define REPORT_MAX_KERNELS 16384

struct report_row {
    char name[256]; /* Of the device, or the kernel. */
    char policy[128];
    struct hywait_stats stats; /* Its pointers mean nothing to the reader. */
};

struct report_own_waits {
    _Atomic int64_t loop_ns;          /* In tight loops over a status query. */
    _Atomic int64_t sleeps, sleep_ns; /* That outlasted all of the queue's work. */
};

struct report_queue {
    struct report_row row;
    int32_t pid;
    uint32_t index;
    /* The program's blocking calls, also those that went straight to the driver. */
    _Atomic int64_t waits, waited_ns;
    _Atomic int64_t enqueue_ns; /* Inside transfers that were asked not to block. */
    struct report_own_waits own_waits;
};

struct report_kernel {
    struct report_row row;
    uint32_t queue_row;
};

struct report_buffer {
    uint64_t magic;
    _Atomic int64_t processes, waits, waited_ns, wakeups;
    _Atomic int64_t process_cpu_ns;
    /* While at least one thread of a process waited: the time, and that whole process's CPU. */
    _Atomic int64_t waiting_ns, waiting_cpu_ns;
    _Atomic int64_t waiter_cpu_ns, spared_ns;
    _Atomic uint32_t queue_count, kernel_count; /* They go on counting past the limits. */
    struct report_queue queues[REPORT_MAX_QUEUES];
    struct report_kernel kernels[REPORT_MAX_KERNELS];
};

/* Makes a buffer and names it in the environment, for children. NULL, with errno, on failure. */
struct report_buffer *report_create(void);

/* The buffer that the environment names, or NULL. */
struct report_buffer *report_join(void);

/* The time that waiters slept and a spinning driver would have burnt: so not their oversleep. */
int64_t report_spared_ns(const struct hywait_stats *stats);

#endif
