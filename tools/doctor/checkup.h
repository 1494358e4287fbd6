/* The measurements behind `hywait doctor`. Each runs in a process of its own. */
#ifndef HYWAIT_TOOLS_DOCTOR_CHECKUP_H
#define HYWAIT_TOOLS_DOCTOR_CHECKUP_H

#include "tools/devices/device.h"

#include <limits.h>

#define CHECKUP_SLEEPS 3
#define CHECKUP_POLLS 3 /* Runs that must agree on whether polling works. */

struct host_checkup {
    struct {
        double length_ns, overshoot_ns, cpu_ns;
    } sleeps[CHECKUP_SLEEPS];
    int uring_error;
    double quota_cores; /* 0 if there is no quota. */
    bool busy;
};

/* About 5 ms of work, as some launches of one kernel. */
struct checkup_work {
    struct bench_choice device;
    uint32_t ticks;
    unsigned launches; /* 0 to have the work calibrated. */
};

/* A loop of that work and a wait. */
struct loop_checkup {
    double least_ns, median_ns, spread_ns; /* Of a round trip. The spread is the middle half's. */
    double wait_cpu_ns;                    /* Inside the median wait. */
    double slept_share;                    /* Of the waits. */
    double waiter_share, process_share;    /* Of one core. */
    bool busy_host;
};

struct device_checkup {
    struct checkup_work work;
    char library[PATH_MAX];
    bool under_drop_in;
    struct loop_checkup loop;
    unsigned good_polls, bad_polls;
    double callback_delay_ns; /* Infinite if one never came, and NaN if none was tried. */
    char error[BENCH_ERROR_SIZE];
};

void check_host(const void *unused, void *host_checkup);

/* Fills in the rest from checkup->work. */
void check_driver(struct device_checkup *checkup);
void check_drop_in(struct device_checkup *checkup);

#endif
