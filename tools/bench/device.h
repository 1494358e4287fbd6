/* Choosing the device once, and opening it in each process. */
#ifndef HYWAIT_TOOLS_BENCH_DEVICE_H
#define HYWAIT_TOOLS_BENCH_DEVICE_H

#include "tools/bench/suite.h"

#define BENCH_SIMULATED "sim"
#define BENCH_SIMULATED_TIME "sim-time"

struct bench_choice {
    char name[BENCH_NAME_SIZE];
    size_t index;    /* Among the devices of all platforms. */
    bool own_driver; /* The loader must be pointed at the simulated GPU that we install. */
    bool simulated, simulated_time;
    bool is_gpu; /* A real one. */
    double ticks_per_ns;
};

/* Looks in a child process. Prints why and returns false if the selector fits no device. */
bool bench_choose_device(const char *selector, struct bench_choice *choice);

/* Makes the simulated GPU this process's only platform. NULL habits leave the user's in force. */
bool bench_use_simgpu(const char *habits);

struct bench_device bench_open_device(const struct bench_choice *choice);

/* The same device in a new context. */
struct bench_device bench_reopen_device(const struct bench_device *device);

/* Moves this process, whose device is the simulated one, to simulated time. */
void bench_simulate_time(cl_platform_id platform, uint64_t seed);

#endif
