/*
 * The status page: memory that a process shares with `hywait status`, `set` and `trace`.
 *
 * It lies in a file with no name, which the commands open through /proc/PID/fd. So the kernel
 * admits only the process's own user and root, and nothing can be planted or left behind. The
 * process reads nothing from it but counts to add to, and orders, which carry a checksum.
 *
 * If the file were cut short, the process would die of SIGBUS. So a memfd is sealed, and the file
 * that stands in for it under a seccomp filter is read-only, which stops all but root.
 */
#ifndef HYWAIT_ENGINE_STATUS_PAGE_H
#define HYWAIT_ENGINE_STATUS_PAGE_H

#include "engine/os/os.h"

#include <sys/types.h>

/* The last byte is the layout's version. */
#define HYWAIT__PAGE_MAGIC UINT64_C(0x6879776169745001)
#define HYWAIT__PAGE_ROWS 65
#define HYWAIT__PAGE_ORDERS 16
#define HYWAIT__PAGE_MODE 0400 /* A command lifts it for as long as it takes to open the file. */
#define HYWAIT__NAME_BYTES 128

/* The first row counts the queues that are gone, that found no row, or that are not attached. */
#define HYWAIT__SHARED_ROW 0

#define HYWAIT__SNAPSHOT_EVERY_NS HYWAIT__SECOND

enum hywait__count {
    HYWAIT__WAITS,
    HYWAIT__WAITED_NS,
    HYWAIT__CPU_NS,
    HYWAIT__SAVED_NS,
    HYWAIT__LATE_NS,
    HYWAIT__WAKEUPS,
    HYWAIT__BUSY_HOST_WAITS, /* In which the policy did not spin, for other threads' sake, */
    HYWAIT__QUOTA_WAITS,     /* or for a CPU quota's. */
    HYWAIT__COUNTS
};

struct hywait__counts {
    _Atomic int64_t at_ns; /* When the last of these waits ended. */
    _Atomic int64_t of[HYWAIT__COUNTS];
};

/* Why a queue's waits are left to the driver. */
enum hywait__left_alone {
    HYWAIT__NOT_LEFT_ALONE,
    HYWAIT__POLICY_IS_NATIVE,
    HYWAIT__DEVICE_IS_CPU,
    HYWAIT__DRIVER_SLEEPS,
    HYWAIT__DRIVER_UNTRIED,
    HYWAIT__LEFT_ALONE_REASONS
};

struct hywait__row {
    _Alignas(64) struct hywait__counts totals;
    struct hywait__counts newer, older; /* Snapshots, for recent rates. */
    _Atomic int64_t worst_late_ns;
    _Atomic uint32_t left_alone;
    _Atomic uint32_t obeyed, refused; /* The serial number of the last such order. */
    uint32_t in_use, number;
    char device[HYWAIT__NAME_BYTES];
    char policy[HYWAIT__NAME_BYTES];
};

/* A policy for the queues that a selector matches, or a trace. */
struct hywait__order {
    uint64_t checksum;
    int64_t trace_ns;
    uint32_t serial; /* The highest is the latest. */
    char selector[HYWAIT__NAME_BYTES + 4];
    char policy[256];
};

/* The two names by which a rule or a command may know a program. They differ for a script. */
struct hywait__program {
    char name[HYWAIT__NAME_BYTES];
    char file[HYWAIT__NAME_BYTES];
};

struct hywait__page {
    uint64_t magic;
    _Atomic uint32_t edits;   /* Odd while a row comes, goes or has its text changed. */
    _Atomic uint32_t changes; /* A command changes it after writing an order. */
    uint32_t is_drop_in;
    struct hywait__program program;

    struct hywait__order orders[HYWAIT__PAGE_ORDERS], trace_order;
    /* The answer to that: the inode of a file with no name, or an errno. The serial comes last. */
    _Atomic uint64_t trace_inode;
    _Atomic int32_t trace_error;
    _Atomic uint32_t trace_serial;

    struct hywait__row rows[HYWAIT__PAGE_ROWS];
};

/* Never NULL: it is private memory until it is shared, and if it cannot be. */
extern __attribute__((visibility("hidden"))) struct hywait__page *_Atomic hywait__page;

/* Tries, once in each process, to move the page into a file. Calls must not overlap. */
void hywait__page_share(bool must_be_sealed);

/* In a forked child: goes back to an empty private page. */
void hywait__page_leave_to_parent(void);

/* How /proc/PID/fd shows the two kinds of file with no name. */
#define HYWAIT__MEMFD_NAME "hywait"
#define HYWAIT__TMPFILE_FOLDER "/dev/shm"

/* Gives a descriptor, or -1 with errno. The mode is for a file that is not a memfd. */
int hywait__open_nameless_file(mode_t mode, bool insists_on_memfd);

uint64_t hywait__order_checksum(const struct hywait__order *order);

/* Copies an order that another process may be writing. False if there is none, or it is damaged. */
bool hywait__order_read(const struct hywait__order *shared, struct hywait__order *order);

void hywait__this_program(struct hywait__program *program);

#endif
