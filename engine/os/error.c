#include "engine/os/error.h"

#include <hywait/wait.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "engine/os/text.h"

#define MESSAGE_BYTES 512

static _Thread_local struct {
    int32_t cl_code;
    char text[MESSAGE_BYTES];
} last;

static struct {
    pthread_mutex_t lock;
    void (*handler)(const char *message, void *data);
    void *data;
} notices = {.lock = PTHREAD_MUTEX_INITIALIZER};

void hywait__describe_error(int32_t cl_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last.text, sizeof last.text, format, arguments);
    va_end(arguments);
    hywait__replace_unless(last.text, hywait__is_printable);
    last.cl_code = cl_code;
}

const char *hywait_last_error(void)
{
    return last.text;
}

int32_t hywait_last_cl_error(void)
{
    return last.cl_code;
}

/* Another thread may have been in the handler at the fork. */
static void reset_in_child(void)
{
    pthread_mutex_init(&notices.lock, NULL);
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void lock_notices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&notices.lock);
}

void hywait_set_notice_handler(void (*handler)(const char *message, void *data), void *data)
{
    lock_notices();
    notices.handler = handler;
    notices.data = data;
    pthread_mutex_unlock(&notices.lock);
}

void hywait__notice(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hywait__replace_unless(text, hywait__is_printable);

    /* Held across the call, so that the data of a replaced handler can be freed at once. */
    lock_notices();
    if (notices.handler)
        notices.handler(text, notices.data);
    pthread_mutex_unlock(&notices.lock);
}
