/* OpenCL as a source of completions. */
#ifndef HYWAIT_ENGINE_OPENCL_SOURCE_H
#define HYWAIT_ENGINE_OPENCL_SOURCE_H

#include "engine/core/target.h"
#include "engine/opencl/cl.h"

#include <hywait/wait.h>

extern const struct hywait__source hywait__opencl;

/* Describes a failed call, and gives -ENOMEM, -EINVAL for a bad argument, or else -EIO. */
int hywait__fail_cl(int32_t code, const char *doing);

/* What the core needs to attach a queue. It does not retain it. */
int hywait__cl_describe_queue(cl_command_queue queue, struct hywait__stream *stream);

/* Gives the buffer, which is empty if the driver will not say. */
const char *hywait__cl_device_name(cl_command_queue queue, char *name, size_t size);

/* For an event of any queue, attached or not, or a user event. */
int hywait__cl_target(cl_event event, struct hywait__target *target);

/* The same for a list of cl_event. */
int hywait__cl_find(const void *events, size_t index, struct hywait__target *target);

/* Drops what was learned about drivers. No wait may be in progress. */
void hywait__cl_forget_drivers(void);

#endif
