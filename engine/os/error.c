#include "engine/os/error.h"

#include <hywait/base.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "engine/os/lock.h"
#include "engine/os/process.h"
#include "engine/os/text.h"

#define MESSAGE_BYTES 512

static _Thread_local struct {
    int32_t driver_code;
    char text[MESSAGE_BYTES];
} last;

static struct {
    struct hywait__lock lock;
    void (*handler)(const char *message, void *data);
    void *data;
} notices;

void hywait__describe_error(int32_t driver_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last.text, sizeof last.text, format, arguments);
    va_end(arguments);
    hywait__replace_unless(last.text, hywait__is_printable);
    last.driver_code = driver_code;
}

const char *hywait_last_error(void)
{
    return last.text;
}

int32_t hywait_last_cl_error(void)
{
    return last.driver_code;
}

/* Another thread may have been in the handler at the fork. */
static void reset_in_child(void)
{
    notices.lock = (struct hywait__lock){0};
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void lock_notices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    hywait__lock(&notices.lock);
}

void hywait_set_notice_handler(void (*handler)(const char *message, void *data), void *data)
{
    lock_notices();
    notices.handler = handler;
    notices.data = data;
    hywait__unlock(&notices.lock);
}

void hywait__notice(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hywait__replace_unless(text, hywait__is_printable);

    HYWAIT__NO_CANCEL;
    /* Held across the call, so that the data of a replaced handler can be freed at once. */
    lock_notices();
    if (notices.handler)
        notices.handler(text, notices.data);
    hywait__unlock(&notices.lock);
}
