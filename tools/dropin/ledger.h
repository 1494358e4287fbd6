/*
 * The figures behind a report, in memory that the program and all its children share. They write
 * as they go, so a process that is killed, or leaves through exec or _exit, still counts.
 */
#ifndef HYWAIT_TOOLS_DROPIN_LEDGER_H
#define HYWAIT_TOOLS_DROPIN_LEDGER_H

#include <hywait/stats.h>

#include <stdatomic.h>
#include <stdbool.h>

#define LEDGER_MAX_QUEUES 1024
#define LEDGER_MAX_KERNELS 16384

struct ledger_row {
    char name[256]; /* Of the device, or the kernel. */
    char policy[128];
    struct hywait_stats stats; /* Its pointers mean nothing to the reader. */
};

struct ledger_queue {
    struct ledger_row row;
    int32_t pid;
    uint32_t index;
    /* The program's blocking calls, also those that went straight to the driver. */
    _Atomic int64_t waits, waited_ns;
    _Atomic int64_t enqueue_ns; /* Inside transfers that were asked not to block. */
};

struct ledger_kernel {
    struct ledger_row row;
    uint32_t queue_row;
};

struct ledger {
    uint64_t magic;
    _Atomic int64_t processes, waits, waited_ns, wakeups;
    _Atomic int64_t process_cpu_ns;
    /* While at least one thread of a process waited: the time, and that whole process's CPU. */
    _Atomic int64_t waiting_ns, waiting_cpu_ns;
    _Atomic int64_t waiter_cpu_ns, spared_ns;
    _Atomic uint32_t queue_count, kernel_count; /* They go on counting past the limits. */
    struct ledger_queue queues[LEDGER_MAX_QUEUES];
    struct ledger_kernel kernels[LEDGER_MAX_KERNELS];
};

/* Makes a ledger and names it in the environment, for children. NULL, with errno, on failure. */
struct ledger *ledger_create(void);

/* The ledger that the environment names, or NULL. */
struct ledger *ledger_join(void);

/* The time that waiters slept and a spinning driver would have burnt. */
int64_t ledger_spared_ns(const struct hywait_stats *stats);

#endif
