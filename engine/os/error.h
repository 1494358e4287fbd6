/* Recording the cause of an error, and raising notices. */
#ifndef HYWAIT_ENGINE_OS_ERROR_H
#define HYWAIT_ENGINE_OS_ERROR_H

#include <errno.h>
#include <stdint.h>

/* Sets this thread's last error. What is not printable UTF-8 in the text is replaced. */
void hywait__describe_error(int32_t driver_code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes an error and yields -code. A macro, so that analysers see the result. */
#define hywait__fail(code, ...) (hywait__describe_error(0, __VA_ARGS__), -(code))

void hywait__notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
