/*
 * Sleeping in an io_uring.
 *
 * The sleeper leaves a no-op in the submission queue and waits without submitting it. A waker
 * submits it, and its completion ends the sleep. So waking is one system call with no lock, safe in
 * a signal handler, and nothing is in flight during the sleep for the kernel to count as iowait.
 */
#ifndef HYWAIT_ENGINE_OS_RING_H
#define HYWAIT_ENGINE_OS_RING_H

#include <liburing.h>
#include <stdatomic.h>
#include <stdbool.h>

/* All zero is a ring that has not been tried. Once open it stays so, as wakers may be late. */
struct hywait__ring {
    struct io_uring uring;
    bool open;
    int error;
};

/*
 * Returns 0, or the errno with which io_uring was refused or lost. It is tried only once, and under
 * a seccomp filter only if the user insists.
 */
int hywait__ring_open(struct hywait__ring *ring, bool insists);

/* In simulated time the ring's clock is of no use, so the word's change ends the sleep instead. */
void hywait__ring_sleep(struct hywait__ring *ring, _Atomic uint32_t *word, uint32_t asleep,
                        int64_t until_ns);
void hywait__ring_wake(struct hywait__ring *ring);

/* io_uring_queue_init for one entry, clear of the standard streams. Returns 0 or an errno. */
int hywait__uring_init(struct io_uring *uring);

/* In the child of a fork, drops what the parent opened. */
void hywait__ring_forget(struct hywait__ring *ring);

#endif
