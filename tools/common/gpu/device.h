/* Choosing the device once, and opening it in each process. */
#ifndef HYWAIT_TOOLS_COMMON_GPU_DEVICE_H
#define HYWAIT_TOOLS_COMMON_GPU_DEVICE_H

#include <hywait/wait.h>

#include "tools/common/gpu/fail.h"

#define BENCH_NAME_SIZE 128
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

/* One for each process, opened before its first cell. */
struct bench_device {
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    bool simulated;
    double ticks_per_ns; /* For the kernels of tools/simgpu/kernels.h. */
};

/* Looks in a child process. Prints why and returns false if the selector fits no device. */
bool bench_choose_device(const char *selector, struct bench_choice *choice);

/* Makes the simulated GPU this process's only platform. NULL habits leave the user's in force. */
bool bench_use_simgpu(const char *habits);

struct bench_device bench_open_device(const struct bench_choice *choice);

/* The same device in a new context. */
struct bench_device bench_reopen_device(const struct bench_device *device);

/* Objects on the device. Each call fails the method if it cannot deliver. */
cl_command_queue bench_queue(const struct bench_device *device,
                             cl_command_queue_properties properties);
cl_mem bench_buffer(const struct bench_device *device, size_t size, const void *contents_or_null);
cl_program bench_program(const struct bench_device *device, const char *source, const char *flags);

bool bench_is_final(cl_event event); /* One status query. */

#endif
