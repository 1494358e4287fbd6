#include "engine/os/os.h"

#include <hywait/base.h>

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_SLACK_NS (50 * HYWAIT__US)
/* Another timer's interrupt can end one sleep early, and a busy core can delay a few. */
#define EARLY_SLEEPS 3
#define LATE_SLEEPS 8

static const struct hywait__simulated_clock *simulated;

/* What this thread's timers are seen to do. The counts are of sleeps in a row. */
static _Thread_local struct {
    bool lacks_slack;
    unsigned early, late;
} timers;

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

static void learn_slack(int64_t overshoot_ns)
{
    timers.early = overshoot_ns < 0 ? timers.early + 1 : 0;
    timers.late = overshoot_ns >= DEFAULT_SLACK_NS ? timers.late + 1 : 0;
    if (timers.early >= EARLY_SLEEPS || timers.late >= LATE_SLEEPS)
        timers.lacks_slack = timers.early > 0;
}

bool hywait__futex_sleep(_Atomic uint32_t *word, uint32_t expected, int64_t until_ns)
{
    if (simulated) {
        simulated->sleep(word, expected, until_ns, 1);
        return *word != expected;
    }
    /* The kernel fires a timer at the end of its slack, even if the time asked for has passed. */
    int64_t asked_ns =
        hywait__max(until_ns, DEFAULT_SLACK_NS) - (timers.lacks_slack ? 0 : DEFAULT_SLACK_NS);
    struct timespec asked = {asked_ns / HYWAIT__SECOND, asked_ns % HYWAIT__SECOND};
    int saved_errno = errno;
    long result = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                          until_ns == HYWAIT_FOREVER ? NULL : &asked, NULL, FUTEX_BITSET_MATCH_ANY);
    int error = result == 0 ? 0 : errno;
    if (error == ETIMEDOUT)
        learn_slack(hywait__now() - until_ns);
    errno = saved_errno;
    return error == 0 || error == EAGAIN;
}

void hywait__futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void hywait__futex_wake_one(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
