/* OpenCL itself, for the suites that need more of it than struct bench_api has. */
#ifndef HYWAIT_TOOLS_DEVICES_OPENCL_H
#define HYWAIT_TOOLS_DEVICES_OPENCL_H

#include <CL/cl_icd.h>

#include "tools/devices/device.h"

/* The loader is opened by name, so a host may lack it. This holds the calls that opencl.c lists. */
extern cl_icd_dispatch opencl;

/* The same device in a new context. */
struct bench_device bench_reopen_device(const struct bench_device *device);

/* Each call fails the process if it cannot deliver. */
cl_command_queue bench_queue(const struct bench_device *device,
                             cl_command_queue_properties properties);
cl_mem bench_buffer(const struct bench_device *device, size_t size, const void *contents_or_null);
cl_program bench_program(const struct bench_device *device, const char *source, const char *flags);

/* Enqueue through OpenCL, or through hywait if given its handle. The event may be NULL. */
void bench_launch_items(cl_command_queue queue, hywait_queue *attached, cl_kernel kernel,
                        size_t items, cl_event *event);
void bench_launch(cl_command_queue queue, cl_kernel kernel, cl_event *event);
void bench_launch_attached(hywait_queue *queue, cl_kernel kernel, cl_event *event);

bool bench_is_final(cl_event event); /* One status query. */

/* As bench_kernel(), but by a fixed name from tools/simgpu/kernels.h, such as "busy_c". */
cl_kernel bench_named_kernel(const struct bench_device *device, const char *name,
                             int64_t duration_ns);

/* The kernels of struct bench_api. */
void opencl_prepare_kernels(const struct bench_device *device);
void *opencl_busy_kernel(const struct bench_device *device, uint32_t ticks);
void *opencl_scheduled_kernel(const struct bench_device *device, void *schedule);
void *opencl_empty_kernel(const struct bench_device *device);

#endif
