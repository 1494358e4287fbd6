/* Choosing a device once, and opening it in each process. */
#ifndef HYWAIT_TOOLS_DEVICES_DEVICE_H
#define HYWAIT_TOOLS_DEVICES_DEVICE_H

#include "tools/devices/api.h"

#define BENCH_SIMULATED "sim"
#define BENCH_SIMULATED_TIME "sim-time"

/* Looks in a child process. Prints why and returns false if the selector fits no device. */
bool bench_choose_device(enum bench_api_id api, const char *selector, struct bench_choice *choice);

struct bench_device bench_open_device(const struct bench_choice *choice,
                                      enum bench_scheduling scheduling);

/* Gives 0 if no number of ticks makes a long kernel, as where the compiler caps loops. */
double bench_measure_ticks_per_ns(const struct bench_device *device);

uint32_t bench_ticks(const struct bench_device *device, int64_t duration_ns);

/* A new kernel that keeps one work-item busy for that long. Under OpenCL it is a cl_kernel. */
void *bench_kernel(const struct bench_device *device, int64_t duration_ns);

/* One launch of one work-item, and the driver's wait for it. Gives the time that they took. */
int64_t bench_round_trip(struct bench_stream *stream, void *kernel);

#endif
