/* Time, CPU and wake-ups, read and spent alike in real and in simulated time. */
#ifndef HYWAIT_TOOLS_DEVICES_USAGE_H
#define HYWAIT_TOOLS_DEVICES_USAGE_H

#include "engine/os/os.h"
#include "tools/devices/device.h"

/* What the whole process has used. The time is hywait__now(), so it follows simulated time. */
struct bench_usage {
    int64_t wall_ns, cpu_ns, wakeups;
};
struct bench_usage bench_usage_now(void);
struct bench_usage bench_usage_since(struct bench_usage start);

void bench_sleep(int64_t duration_ns); /* nanosleep, with the thread's timer slack. */
void bench_work(int64_t duration_ns);  /* Keeps the CPU busy. */

/* Moves this process, whose device is the simulated one, to simulated time. */
void bench_simulate_time(const struct bench_device *device, uint64_t seed);

#endif
