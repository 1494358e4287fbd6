#include "engine/os/os.h"

#include <hywait/base.h>

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const struct hywait__simulated_clock *simulated;

void hywait__os_simulate(const struct hywait__simulated_clock *clock)
{
    simulated = clock;
}

bool hywait__os_is_simulated(void)
{
    return simulated != NULL;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * HYWAIT__SECOND + time.tv_nsec;
}

int64_t hywait__now(void)
{
    return simulated ? simulated->now_ns() : read_clock(CLOCK_MONOTONIC);
}

int64_t hywait__thread_cpu_ns(void)
{
    return simulated ? simulated->cpu_ns() : read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int64_t hywait__process_cpu_ns(void)
{
    return simulated ? simulated->cpu_ns() : read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t hywait__thread_sleeps(void)
{
    struct rusage usage;
    return simulated || getrusage(RUSAGE_THREAD, &usage) != 0 ? -1 : usage.ru_nvcsw;
}

int64_t hywait_after(int64_t duration_ns)
{
    int64_t deadline_ns;
    if (__builtin_add_overflow(hywait__now(), duration_ns, &deadline_ns))
        return HYWAIT_FOREVER;
    return deadline_ns;
}

void hywait__futex_sleep(_Atomic uint32_t *word, uint32_t expected, int64_t until_ns)
{
    if (simulated) {
        simulated->sleep(word, expected, until_ns, 1);
        return;
    }
    struct timespec until = {until_ns / HYWAIT__SECOND, until_ns % HYWAIT__SECOND};
    bool timed = until_ns != HYWAIT_FOREVER;
    /* The slack belongs to the program: borrow it for this sleep only. */
    long slack_ns = timed ? syscall(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L) : 0;
    if (slack_ns > 1)
        prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, timed ? &until : NULL, NULL,
            FUTEX_BITSET_MATCH_ANY);
    if (slack_ns > 1)
        prctl(PR_SET_TIMERSLACK, slack_ns, 0L, 0L, 0L);
}

void hywait__futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

int hywait__start_thread(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error)
        return -error;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return 0;
}
