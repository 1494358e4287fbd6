#include "engine/os/lock.h"

#define CONTENDED 1U
#define SPINS 100
/* Many short sleeps, so that time in which the whole process is stopped counts only once. */
#define PATIENT_SLEEP_NS (50 * HYWAIT__MS)
#define PATIENT_SLEEPS 40

uint32_t hywait__thread_number(void)
{
    static _Atomic uint32_t threads;
    static _Thread_local uint32_t number;
    while (!number)
        number = ++threads & (UINT32_MAX >> 1);
    return number;
}

static void lock_contended(struct hywait__lock *lock, uint32_t own)
{
    for (int spins = 0; spins < SPINS && atomic_load(&lock->word); spins++)
        hywait__relax();
    int64_t until_ns = 0;
    for (int timeouts = 0;;) {
        uint32_t word = atomic_load(&lock->word);
        if (!word || timeouts == PATIENT_SLEEPS) {
            if (atomic_compare_exchange_strong(&lock->word, &word, own | CONTENDED))
                return;
            timeouts = 0;
        } else if (atomic_compare_exchange_strong(&lock->word, &word, word | CONTENDED)) {
            /* A signal does not start the sleep afresh, or a profiler's would make it endless. */
            if (hywait__now() >= until_ns)
                until_ns = hywait__now() + PATIENT_SLEEP_NS;
            bool woken = hywait__futex_sleep(&lock->word, word | CONTENDED, until_ns);
            /* A wake-up shows that the lock was let go, even if its holder has it again by now. */
            if (woken || atomic_load(&lock->word) != (word | CONTENDED))
                timeouts = 0;
            else if (hywait__now() >= until_ns)
                timeouts++;
        }
    }
}

void hywait__lock(struct hywait__lock *lock)
{
    uint32_t own = hywait__thread_number() << 1, word = 0;
    if (!atomic_compare_exchange_strong(&lock->word, &word, own) && (word & ~CONTENDED) != own)
        lock_contended(lock, own);
}

void hywait__unlock(struct hywait__lock *lock)
{
    /* A lock that was taken over is no longer ours to open. */
    uint32_t own = hywait__thread_number() << 1, word = own;
    if (!atomic_compare_exchange_strong(&lock->word, &word, 0) && word == (own | CONTENDED) &&
        atomic_compare_exchange_strong(&lock->word, &word, 0))
        hywait__futex_wake_one(&lock->word);
}

void hywait__condition_wait(struct hywait__condition *condition, struct hywait__lock *lock,
                            int64_t until_ns)
{
    /* Both happen under the lock, so the signal for any later change sees them. */
    condition->waiters++;
    uint32_t signals = condition->signals;
    hywait__unlock(lock);
    hywait__futex_sleep(&condition->signals, signals, until_ns);
    condition->waiters--;
    hywait__lock(lock);
}

void hywait__condition_signal(struct hywait__condition *condition)
{
    condition->signals++;
    if (condition->waiters)
        hywait__futex_wake_one(&condition->signals);
}

void hywait__condition_broadcast(struct hywait__condition *condition)
{
    condition->signals++;
    if (condition->waiters)
        hywait__futex_wake(&condition->signals);
}
