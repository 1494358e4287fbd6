/* The product's calls to libc and liburing, which the linker's --wrap sends here. */
#include "tests/faults/fault.h"

#include <errno.h>
#include <liburing.h>
#include <linux/futex.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* `failed` is what the call returns, in terms of `error`. The errors to try come last. */
#define WRAP(type, call, parameters, arguments, failed, ...) \
    type __real_##call parameters;                           \
    type __wrap_##call parameters;                           \
    type __wrap_##call parameters                            \
    {                                                        \
        int error = FAULT(#call, __VA_ARGS__);               \
        if (!error)                                          \
            return __real_##call arguments;                  \
        errno = error;                                       \
        return failed;                                       \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), NULL, ENOMEM)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL, ENOMEM)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL, ENOMEM)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL, ENOMEM)
WRAP(char *, strdup, (const char *text), (text), NULL, ENOMEM)
WRAP(char *, strndup, (const char *text, size_t size), (text, size), NULL, ENOMEM)
WRAP(locale_t, newlocale, (int mask, const char *name, locale_t base), (mask, name, base), NULL, ENOMEM)
WRAP(int, setenv, (const char *name, const char *value, int force), (name, value, force), -1, ENOMEM)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset), MAP_FAILED, ENOMEM)

WRAP(FILE *, fopen, (const char *path, const char *mode), (path, mode), NULL, EMFILE)
WRAP(int, eventfd, (unsigned count, int flags), (count, flags), -1, EMFILE)
WRAP(int, timerfd_create, (int clock, int flags), (clock, flags), -1, EMFILE)
WRAP(int, memfd_create, (const char *name, unsigned flags), (name, flags), -1, EPERM)
WRAP(int, shmget, (int key, size_t size, int flags), (key, size, flags), -1, ENOSPC)
WRAP(int, fcntl, (int fd, int command, long argument), (fd, command, argument), -1, EMFILE)
WRAP(int, ftruncate, (int fd, off_t size), (fd, size), -1, EINTR)
WRAP(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), -1, EMFILE)
WRAP(int, flock, (int fd, int operation), (fd, operation), -1, ENOLCK)
WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t size, off_t offset),
     (fd, bytes, size, offset), -1, ENOSPC, EIO)
WRAP(FILE *, fopencookie, (void *cookie, const char *mode, cookie_io_functions_t calls),
     (cookie, mode, calls), NULL, ENOMEM)
WRAP(int, getrusage, (int who, struct rusage *usage), (who, usage), -1, EPERM)

WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (thread, attributes, run, argument), error, EAGAIN)
WRAP(int, pthread_key_create, (pthread_key_t *key, void (*end)(void *)), (key, end), error, EAGAIN)
WRAP(int, pthread_setspecific, (pthread_key_t key, const void *value), (key, value), error, ENOMEM)

WRAP(int, io_uring_queue_init, (unsigned size, struct io_uring *ring, unsigned flags),
     (size, ring, flags), -error, EPERM, ENOMEM, EMFILE)
WRAP(int, io_uring_ring_dontfork, (struct io_uring *ring), (ring), -error, ENOMEM)
WRAP(struct io_uring_probe *, io_uring_get_probe_ring, (struct io_uring *ring), (ring), NULL, ENOMEM)
WRAP(int, io_uring_submit, (struct io_uring *ring), (ring), -error, EAGAIN, EINTR, EBADF)
WRAP(int, io_uring_enter, (unsigned fd, unsigned submit, unsigned least, unsigned flags, sigset_t *mask),
     (fd, submit, least, flags, mask), -error, ENOMEM)
WRAP(int, io_uring_wait_cqe_timeout,
     (struct io_uring *ring, struct io_uring_cqe **completion, struct __kernel_timespec *timeout),
     (ring, completion, timeout), -error, EINTR, EBADF)
/* clang-format on */

int __wrap_asprintf(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));
int __wrap_asprintf(char **text, const char *format, ...)
{
    if (FAULT("asprintf", ENOMEM))
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

/* A futex's wake cannot fail. Its wait can be interrupted, and other calls can be forbidden. */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    int error = 0;
    if (number != SYS_futex)
        error = FAULT("syscall", EPERM);
    else if ((int)b != FUTEX_WAKE_PRIVATE)
        error = FAULT("futex", EINTR);
    if (!error)
        return __real_syscall(number, a, b, c, d, e, f);
    errno = error;
    return -1;
}
