/* Kernels of a chosen duration, beyond those that every suite needs. */
#ifndef HYWAIT_TOOLS_BENCH_KERNEL_H
#define HYWAIT_TOOLS_BENCH_KERNEL_H

#include "tools/bench/suite.h"

/* Compiles ahead of the first use, so that processes which start together compile together. */
void bench_prepare_kernels(const struct bench_device *device);

/* As bench_kernel(), but each launch takes the next duration from a schedule in device memory. */
cl_kernel bench_scheduled_kernel(const struct bench_device *device, cl_mem schedule);

/* As bench_kernel(), but by a fixed name from tools/simgpu/kernels.h, such as "busy_c". */
cl_kernel bench_named_kernel(const struct bench_device *device, const char *name,
                             int64_t duration_ns);

/* Takes four cl_uint arguments, which are not yet set, and does nothing. */
cl_kernel bench_empty_kernel(const struct bench_device *device);

cl_uint bench_ticks(const struct bench_device *device, int64_t duration_ns);
double bench_measure_ticks_per_ns(const struct bench_device *device);

/* As bench_launch(), or with a handle bench_launch_attached(), for any number of work-items. */
void bench_launch_items(cl_command_queue queue, hywait_queue *attached, cl_kernel kernel,
                        size_t items, cl_event *event);

#endif
