/*
 * Errors, time and notices.
 *
 * Every function is thread-safe unless it says otherwise. One that returns int gives 0, or a
 * negative errno value whose cause hywait_last_error() describes.
 */
#ifndef HYWAIT_BASE_H
#define HYWAIT_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define HYWAIT_API extern "C" __attribute__((visibility("default")))
#else
#define HYWAIT_API extern __attribute__((visibility("default")))
#endif

/* A deadline is a CLOCK_MONOTONIC time in nanoseconds. One that has passed, such as 0, polls. */
#define HYWAIT_FOREVER INT64_MAX

/* The ways to wait. */
enum hywait_mechanism {
    HYWAIT_SPIN,    /* Poll without a pause. */
    HYWAIT_BACKOFF, /* Sleep for a growing time, when nothing predicts the end. */
    HYWAIT_FUTEX,   /* Sleep on a futex. */
    HYWAIT_URING,   /* Sleep in an io_uring. */
    HYWAIT_NATIVE,  /* Call the driver's own wait. */
    HYWAIT_MECHANISMS
};
#define HYWAIT_MAX_MECHANISMS 16 /* In this release and any later one. */

HYWAIT_API const char *hywait_mechanism_name(enum hywait_mechanism mechanism);

/* The deadline that lies duration_ns from now. */
HYWAIT_API int64_t hywait_after(int64_t duration_ns);

/* What caused this thread's last error. The text lasts until the thread's next hywait call. */
HYWAIT_API const char *hywait_last_error(void);

/* The driver's own code behind this thread's last error, or 0 if the driver did not cause it. */
HYWAIT_API int32_t hywait_last_cl_error(void);

/*
 * The library never prints. It gives warnings, such as the watchdog's, to this handler: one line of
 * printable text, on any thread. The handler must not call hywait. NULL drops them.
 */
HYWAIT_API void hywait_set_notice_handler(void (*handler)(const char *message, void *data),
                                          void *data);

#endif
