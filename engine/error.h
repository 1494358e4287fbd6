/* Recording the cause of an error, and raising notices. */
#ifndef HYWAIT_ENGINE_ERROR_H
#define HYWAIT_ENGINE_ERROR_H

#include <stddef.h>
#include <stdint.h>

/* Sets this thread's last error. What is not printable UTF-8 in the text is replaced. */
void hywait__describe_error(int32_t cl_code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes an error and yields -code. A macro, so that analysers see the result. */
#define hywait__fail(code, ...) (hywait__describe_error(0, __VA_ARGS__), -(code))

/* The same for a failed driver call: -ENOMEM, -EINVAL for a bad argument, or else -EIO. */
int hywait__fail_cl(int32_t cl_code, const char *call);

void hywait__notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
