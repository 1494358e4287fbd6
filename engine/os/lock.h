/*
 * A mutex and a condition variable that a program cannot leave stuck.
 *
 * A signal handler may call exit or siglongjmp while its thread holds one of our locks. So a thread
 * that finds that it holds the lock itself carries on, and any other takes the lock over once it
 * has been held for two seconds. Neither call is a cancellation point.
 */
#ifndef HYWAIT_ENGINE_OS_LOCK_H
#define HYWAIT_ENGINE_OS_LOCK_H

#include "engine/os/os.h"

/* All zero is unlocked. */
struct hywait__lock {
    _Atomic uint32_t word; /* The holder's number, doubled, plus 1 if another thread may sleep. */
};

void hywait__lock(struct hywait__lock *lock);
void hywait__unlock(struct hywait__lock *lock);

/* Never 0, and no other living thread has it. */
uint32_t hywait__thread_number(void);

/* All zero is ready. */
struct hywait__condition {
    _Atomic uint32_t signals;
    atomic_uint waiters;
};

/* Lets go of the lock until a signal or until_ns. It may return early for no reason. */
void hywait__condition_wait(struct hywait__condition *condition, struct hywait__lock *lock,
                            int64_t until_ns);

/* Call these after making the change under the lock. They need not hold it. */
void hywait__condition_signal(struct hywait__condition *condition);
void hywait__condition_broadcast(struct hywait__condition *condition);

#endif
