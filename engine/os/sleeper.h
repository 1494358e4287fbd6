/*
 * A thread's place to sleep, and the way to wake it.
 *
 * No wake-up is lost. A waker makes its condition true, then swaps WOKEN into the state word. The
 * sleeper tests its conditions, then moves the word from AWAKE to asleep. If the swap came first
 * the move fails and there is no sleep; if it came second, the waker sees how the sleeper lies and
 * makes the matching system call. The sleeper resets the word before it tests again, and all of
 * these accesses are sequentially consistent.
 *
 * Sleepers are never freed, only passed on to later threads, so a late wake-up is merely spurious.
 */
#ifndef HYWAIT_ENGINE_OS_SLEEPER_H
#define HYWAIT_ENGINE_OS_SLEEPER_H

#include <hywait/queue.h>

#include <stdatomic.h>
#include <stdbool.h>

/* In a header so that other parts can embed one. All zero is untriggered. */
struct hywait_cancel {
    _Atomic int64_t busy_until_ns; /* When the last wait that named it was due to poll next. */
    atomic_uint changes; /* Triggers and resets that took effect, so odd while triggered. */
};

static inline bool hywait__is_triggered(const hywait_cancel *cancel)
{
    return cancel && atomic_load(&cancel->changes) % 2;
}

/* Triggers a token of one waiter, but does not wake it from a sleep that ends by latest_ns. */
void hywait__cancel_by(hywait_cancel *cancel, int64_t latest_ns);

/* Whom to tell that work has ended. Drivers cannot take a callback back, so it is never freed. */
struct hywait__waker {
    void (*wake)(struct hywait__waker *waker);
};

struct hywait__sleeper;

/* This thread's sleeper, or NULL without memory. */
struct hywait__sleeper *hywait__this_sleeper(void);

/* What may wake a sleeper: the token's trigger and, if it is watching, hywait__wake_all. */
struct hywait__enrolment {
    hywait_cancel *cancel;
    bool watching;
};

/*
 * Enrol before testing those conditions, and withdraw with what that gave. Waits nest when a driver
 * runs the program's callback inside one of our calls.
 */
struct hywait__enrolment hywait__sleeper_enrol(struct hywait__sleeper *sleeper,
                                               struct hywait__enrolment wanted);
void hywait__sleeper_withdraw(struct hywait__sleeper *sleeper, struct hywait__enrolment outer);

/* The most threads that have had one at a time; and those that are waiting for work now. */
size_t hywait__sleepers_made(void);
size_t hywait__sleepers_watching(void);

/* Opens the sleeper's ring if need be. Returns 0, or the errno with which io_uring was refused. */
int hywait__sleeper_open_ring(struct hywait__sleeper *sleeper, bool insists);

/* Sleeps until until_ns or a wake-up, in the ring only if it is open. */
void hywait__sleep(struct hywait__sleeper *sleeper, bool in_ring, int64_t until_ns);

struct hywait__waker *hywait__sleeper_waker(struct hywait__sleeper *sleeper);

/* Makes every sleeping wait poll again, as after a change of policy. */
void hywait__wake_all(void);

/* Memory that the sleeper keeps between waits. Without any, there is nothing to give back. */
struct hywait__scratch {
    void *memory;
    size_t bytes;
};
struct hywait__scratch hywait__scratch_borrow(struct hywait__sleeper *sleeper, size_t bytes);
void hywait__scratch_give_back(struct hywait__sleeper *sleeper, struct hywait__scratch scratch);

#endif
