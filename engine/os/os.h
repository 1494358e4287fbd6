/*
 * Every clock reading and sleep, behind one seam so that tests and replay can simulate time.
 *
 * A wait makes no system call but futex and clock_gettime, which every seccomp filter allows. A
 * filter can kill, can be installed at any time, and cannot be detected without another call.
 */
#ifndef HYWAIT_ENGINE_OS_OS_H
#define HYWAIT_ENGINE_OS_OS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HYWAIT__US INT64_C(1000)
#define HYWAIT__MS INT64_C(1000000)
#define HYWAIT__SECOND INT64_C(1000000000)

/* What every launch runs is kept together, as the program's own code leaves each page cold. */
#define HYWAIT__HOT __attribute__((hot))

#define HYWAIT__CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct hywait__simulated_clock {
    int64_t (*now_ns)(void); /* Each reading must advance the time, or spins never end. */
    int64_t (*cpu_ns)(void);
    /* Returns once *word differs from expected, or at until_ns plus the timer's overshoot. */
    void (*sleep)(_Atomic uint32_t *word, uint32_t expected, int64_t until_ns, int64_t slack_ns);
};

/* Replaces real time, or restores it with NULL. Call it while no wait is in progress. */
void hywait__os_simulate(const struct hywait__simulated_clock *clock);
bool hywait__os_is_simulated(void);

int64_t hywait__now(void);
int64_t hywait__thread_cpu_ns(void);
int64_t hywait__process_cpu_ns(void);

/* How often this thread has gone to sleep, or -1 if that is unknown. Not for use in a wait. */
int64_t hywait__thread_sleeps(void);

/*
 * Sleeps while *word is expected. It makes up for the default timer slack by asking to be woken
 * that much sooner, and may return early for no reason. True if it was woken, or the word differed.
 */
bool hywait__futex_sleep(_Atomic uint32_t *word, uint32_t expected, int64_t until_ns);

/* These are async-signal-safe. */
void hywait__futex_wake(_Atomic uint32_t *word);
void hywait__futex_wake_one(_Atomic uint32_t *word);

/* One turn of a spin. */
static inline void hywait__relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline int64_t hywait__min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t hywait__max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t hywait__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ (hash >> 29);
}

#endif
