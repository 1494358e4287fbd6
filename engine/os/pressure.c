#include "engine/os/pressure.h"

#include "engine/os/os.h"
#include "engine/os/process.h"
#include "engine/os/sleeper.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Short beside the 100 ms in which a quota is usually granted. */
#define WINDOW_NS (10 * HYWAIT__MS)
#define HOLD_NS (300 * HYWAIT__MS)
#define TIGHT_SHARE 0.7
/* With this share of all cores in use, one waiter's spin often delays another's wake-up. */
#define CROWDING_SHARE 0.3
/* A rival takes the core for a time slice, every few milliseconds. An idle host seldom does. */
#define PREEMPTION_NS (500 * HYWAIT__US)
#define PREEMPTION_GAP_NS (20 * HYWAIT__MS)
#define PREEMPTIONS 4
#define LARGE_SLACK_NS (300 * HYWAIT__US)

static double quota_cores;
static size_t host_cores; /* All of them, as each thread may be pinned to another. */
static bool has_large_slack;

static _Thread_local struct {
    unsigned count; /* In a row. */
    int64_t last_ns, contended_until_ns;
} preemptions;

/* The quota is read once, so these buffers can be static, and spare a small stack. */

/* Reads up to two numbers. A word such as "max" reads as 0. */
static void read_numbers(const char *folder, const char *file, long long *first, long long *second)
{
    static char text[PATH_MAX + 32];
    snprintf(text, sizeof text, "%s/%s", folder, file);
    FILE *stream = fopen(text, "re");
    if (!stream)
        return;
    if (fgets(text, sizeof text, stream)) {
        char *rest;
        *first = strtoll(text, &rest, 10);
        if (second)
            *second = strtoll(rest, NULL, 10);
    }
    fclose(stream);
}

/* A quota on any ancestor binds too. Inside a container only the top of the path may exist. */
static void read_hierarchy(const char *mount, const char *group)
{
    static char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    while (strlen(folder) >= strlen(mount)) {
        long long quota = 0;
        long long period = 0;
        read_numbers(folder, "cpu.max", &quota, &period);
        read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
        double cores = quota > 0 && period > 0 ? (double)quota / (double)period : 0;
        if (cores > 0 && (quota_cores == 0 || cores < quota_cores))
            quota_cores = cores;
        *strrchr(folder, '/') = '\0';
    }
}

static void read_limits(void)
{
    HYWAIT__NO_CANCEL;
    host_cores = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    static char line[PATH_MAX - 32];
    while (fgets(line, sizeof line, groups)) {
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        group[strcspn(group, "\n")] = '\0';
        if (!*controllers)
            read_hierarchy("/sys/fs/cgroup", group);
        while (controllers)
            if (strcmp(strsep(&controllers, ","), "cpu") == 0)
                read_hierarchy("/sys/fs/cgroup/cpu", group);
    }
    fclose(groups);
}

double hywait__cpu_quota(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_limits);
    return quota_cores;
}

struct gauge {
    _Atomic int64_t sampled_ns, sampled_cpu_ns, tight_until_ns;
};

/* The process's use of cores since the last sample; or 0, for all but one caller in each window. */
static double sample_cores(struct gauge *gauge, int64_t now_ns)
{
    int64_t last_ns = gauge->sampled_ns;
    if (now_ns - last_ns < WINDOW_NS ||
        !atomic_compare_exchange_strong(&gauge->sampled_ns, &last_ns, now_ns))
        return 0;
    int64_t cpu_ns = hywait__process_cpu_ns();
    return (double)(cpu_ns - atomic_exchange(&gauge->sampled_cpu_ns, cpu_ns)) /
           (double)(now_ns - last_ns);
}

bool hywait__quota_is_tight(int64_t now_ns)
{
    static struct gauge gauge;
    double quota = hywait__cpu_quota();
    if (quota == 0 || hywait__os_is_simulated())
        return false;
    if (sample_cores(&gauge, now_ns) > TIGHT_SHARE * quota)
        gauge.tight_until_ns = now_ns + HOLD_NS;
    return now_ns < gauge.tight_until_ns;
}

bool hywait__waiters_outnumber_cores(int64_t now_ns)
{
    static struct gauge gauge;
    hywait__cpu_quota();
    if (hywait__sleepers_made() <= host_cores || hywait__os_is_simulated())
        return false;
    if (sample_cores(&gauge, now_ns) > CROWDING_SHARE * (double)host_cores &&
        hywait__sleepers_watching() > host_cores)
        gauge.tight_until_ns = now_ns + HOLD_NS;
    return now_ns < gauge.tight_until_ns;
}

static void read_slack(void)
{
    has_large_slack = !hywait__is_sandboxed() && prctl(PR_GET_TIMERSLACK) >= LARGE_SLACK_NS;
}

bool hywait__futex_is_coarse(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_slack);
    return has_large_slack && !hywait__os_is_simulated();
}

bool hywait__note_delay(int64_t now_ns, int64_t delay_ns)
{
    if (delay_ns < PREEMPTION_NS)
        return false;
    bool in_a_row = now_ns - delay_ns - preemptions.last_ns < PREEMPTION_GAP_NS;
    preemptions.count = in_a_row ? preemptions.count + 1 : 1;
    preemptions.last_ns = now_ns;
    if (preemptions.count >= PREEMPTIONS)
        preemptions.contended_until_ns = now_ns + HOLD_NS;
    return hywait__core_is_contended(now_ns);
}

bool hywait__core_is_contended(int64_t now_ns)
{
    return now_ns < preemptions.contended_until_ns;
}
