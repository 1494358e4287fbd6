/* Threads and descriptors, as a guest in another program's process should take them. */
#ifndef HYWAIT_ENGINE_OS_PROCESS_H
#define HYWAIT_ENGINE_OS_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* A thread of ours leaves after so long with no work, or it could keep the process alive. */
#define HYWAIT__IDLE_THREAD_NS INT64_C(250000000)

/*
 * Holds off pthread_cancel to the end of the block. Any block that reaches a cancellation point,
 * such as open, read, write or close, needs it.
 */
#define HYWAIT__NO_CANCEL                                                           \
    __attribute__((unused, cleanup(hywait__allow_cancel))) const int cancel_state = \
        hywait__forbid_cancel()
int hywait__forbid_cancel(void);
void hywait__allow_cancel(const int *state);

/*
 * Starts a detached thread that takes no signals but its own faults, which a program's callback
 * may rely on. Returns 0 or a negative errno.
 */
int hywait__start_thread(const char *name, void *(*run)(void *), void *argument);

/*
 * Moves a new descriptor off the numbers of the standard streams, which the program may have closed
 * and still write to. Passes -1 through; on failure it closes the descriptor and gives -1.
 */
int hywait__above_stdio(int fd);

/* Whether a seccomp filter applies to this thread, or might: it could kill on an unusual call. */
bool hywait__is_sandboxed(void);

#endif
