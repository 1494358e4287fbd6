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

#include <hywait/wait.h>

#include <stdbool.h>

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

/* Opens the sleeper's ring if need be. Returns 0, or the errno with which io_uring was refused. */
int hywait__sleeper_open_ring(struct hywait__sleeper *sleeper);

/* Sleeps until until_ns or a wake-up, in the ring only if it is open. */
void hywait__sleep(struct hywait__sleeper *sleeper, bool in_ring, int64_t until_ns);

void hywait__wake(struct hywait__sleeper *sleeper); /* Async-signal-safe. */

/* Memory that the sleeper keeps between waits. Without any, there is nothing to give back. */
struct hywait__scratch {
    void *memory;
    size_t bytes;
};
struct hywait__scratch hywait__scratch_borrow(struct hywait__sleeper *sleeper, size_t bytes);
void hywait__scratch_give_back(struct hywait__sleeper *sleeper, struct hywait__scratch scratch);

#endif
