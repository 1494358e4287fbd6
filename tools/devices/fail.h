/* Measurements run in processes of their own, and any failure ends the process. */
#ifndef HYWAIT_TOOLS_DEVICES_FAIL_H
#define HYWAIT_TOOLS_DEVICES_FAIL_H

#include <CL/cl.h>
#include <stdbool.h>

#define BENCH_ERROR_SIZE 256

/* Has the message passed to the function. If that returns false, or there is none, it is printed.
 */
void bench_on_failure(bool (*tell)(const char *message));

_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void bench_check_cl(cl_int code, const char *call);
void bench_check(int result, const char *call);  /* For hywait's own calls. */
void *bench_allocate(size_t count, size_t size); /* Zeroed. */

#endif
