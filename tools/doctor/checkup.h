/* The measurements behind `hywait doctor`. Each runs in a child, through child_call(). */
#ifndef HYWAIT_TOOLS_CLI_CHECKUP_H
#define HYWAIT_TOOLS_CLI_CHECKUP_H

#include <stdbool.h>
#include <stdint.h>

#define CHECKUP_MAX_DRIVERS 16
#define CHECKUP_SLEEPS 3

struct host_checkup {
    struct {
        double length_ns, overshoot_ns, cpu_ns;
    } sleeps[CHECKUP_SLEEPS];
    int uring_error;
    double quota_cores; /* 0 if there is no quota. */
};

struct waiting_cost {
    double round_trip_ns;
    double waiter_share, process_share; /* Of one core. */
};

/* Of a platform's first device. */
struct driver_checkup {
    char platform[128], device[128];
    unsigned device_count;
    bool runs_on_cpu;
    bool wait_spins, polling_works;
    struct waiting_cost stock, hywait;
    double callback_delay_ns; /* Infinite if one never came. */
};

void check_host(const void *unused, void *host_checkup);
void count_drivers(const void *unused, void *unsigned_count);
void check_driver(const void *unsigned_index, void *driver_checkup);

#endif
