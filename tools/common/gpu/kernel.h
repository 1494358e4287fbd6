/* Kernels of a chosen duration. */
#ifndef HYWAIT_TOOLS_COMMON_GPU_KERNEL_H
#define HYWAIT_TOOLS_COMMON_GPU_KERNEL_H

#include "tools/common/gpu/device.h"

/*
 * A new kernel, its arguments set, that keeps one work-item busy for duration_ns. Each has a name
 * of its own, so nothing learned of one carries to the next. Release it with clReleaseKernel.
 */
cl_kernel bench_kernel(const struct bench_device *device, int64_t duration_ns);

/* Enqueue one work-item, through OpenCL or through hywait. The event may be NULL. */
void bench_launch(cl_command_queue queue, cl_kernel kernel, cl_event *event);
void bench_launch_attached(hywait_queue *queue, cl_kernel kernel, cl_event *event);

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
