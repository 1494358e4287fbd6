#include "engine/os/pressure.h"

#include "engine/os/os.h"
#include "engine/os/process.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* Short beside the 100 ms in which a quota is usually granted. */
#define WINDOW_NS (10 * HYWAIT__MS)
#define HOLD_NS (300 * HYWAIT__MS)
#define TIGHT_SHARE 0.7
/* A rival takes the core for a time slice, every few milliseconds. An idle host seldom does. */
#define PREEMPTION_NS (500 * HYWAIT__US)
#define PREEMPTION_GAP_NS (20 * HYWAIT__MS)
#define PREEMPTIONS 4
#define LARGE_SLACK_NS (300 * HYWAIT__US)

static double quota_cores;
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

static void read_quota(void)
{
    HYWAIT__NO_CANCEL;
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
    pthread_once(&once, read_quota);
    return quota_cores;
}

bool hywait__quota_is_tight(int64_t now_ns)
{
    static _Atomic int64_t sampled_ns, sampled_cpu_ns, tight_until_ns;
    double quota = hywait__cpu_quota();
    if (quota == 0 || hywait__os_is_simulated())
        return false;
    int64_t last_ns = atomic_load(&sampled_ns);
    if (now_ns - last_ns >= WINDOW_NS &&
        atomic_compare_exchange_strong(&sampled_ns, &last_ns, now_ns)) {
        int64_t cpu_ns = hywait__process_cpu_ns();
        int64_t used_ns = cpu_ns - atomic_exchange(&sampled_cpu_ns, cpu_ns);
        if ((double)used_ns > TIGHT_SHARE * quota * (double)(now_ns - last_ns))
            atomic_store(&tight_until_ns, now_ns + HOLD_NS);
    }
    return now_ns < atomic_load(&tight_until_ns);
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

void hywait__note_delay(int64_t now_ns, int64_t delay_ns)
{
    if (delay_ns < PREEMPTION_NS)
        return;
    bool in_a_row = now_ns - delay_ns - preemptions.last_ns < PREEMPTION_GAP_NS;
    preemptions.count = in_a_row ? preemptions.count + 1 : 1;
    preemptions.last_ns = now_ns;
    if (preemptions.count >= PREEMPTIONS)
        preemptions.contended_until_ns = now_ns + HOLD_NS;
}

bool hywait__core_is_contended(int64_t now_ns)
{
    return now_ns < preemptions.contended_until_ns;
}
