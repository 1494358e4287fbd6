#include "tools/devices/fail.h"

#include <hywait/base.h>

#include <error.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/common/text.h"

static bool (*tell_of_failure)(const char *message);

void bench_on_failure(bool (*tell)(const char *message))
{
    tell_of_failure = tell;
}

void bench_fail(const char *format, ...)
{
    char message[BENCH_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    if (!tell_of_failure || !tell_of_failure(message))
        error(0, 0, "%s", message);
    _exit(EXIT_FAILURE); /* A driver's exit handlers may wait for work that will never end. */
}

void bench_check_cl(cl_int code, const char *call)
{
    if (code != CL_SUCCESS)
        bench_fail("%s failed with OpenCL error %d", call, code);
}

void bench_check(int result, const char *call)
{
    if (result < 0)
        bench_fail("%s failed: %s", call, hywait_last_error());
}

void *bench_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        bench_fail("no memory for %zu items of %zu bytes", count, size);
    return memory;
}
