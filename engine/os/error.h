/* Recording the cause of an error, and raising notices. */
#ifndef HYWAIT_ENGINE_OS_ERROR_H
#define HYWAIT_ENGINE_OS_ERROR_H

#include <CL/cl.h>
#include <errno.h>
#include <stdint.h>

/* Sets this thread's last error. What is not printable UTF-8 in the text is replaced. */
void hywait__describe_error(int32_t cl_code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes an error and yields -code. A macro, so that analysers see the result. */
#define hywait__fail(code, ...) (hywait__describe_error(0, __VA_ARGS__), -(code))

/* The same for a failed driver call: -ENOMEM, -EINVAL for a bad argument, or else -EIO. */
static inline int hywait__fail_cl(int32_t cl_code, const char *call)
{
    hywait__describe_error(cl_code, "%s failed with OpenCL error %d", call, cl_code);
    if (cl_code == CL_OUT_OF_HOST_MEMORY)
        return -ENOMEM;
    /* Every CL_INVALID_* code lies between CL_INVALID_VALUE and the extensions' range. */
    return cl_code <= CL_INVALID_VALUE && cl_code > -1000 ? -EINVAL : -EIO;
}

void hywait__notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
