#include "engine/os/pressure.h"

#include "engine/os/os.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Short beside the 100 ms in which a quota is usually granted. */
#define WINDOW_NS (10 * HYWAIT__MS)
#define LOAD_WINDOW_NS (200 * HYWAIT__MS) /* Reading the load takes a file. */
#define HOLD_NS (300 * HYWAIT__MS)
#define TIGHT_SHARE 0.7
/* An idle host preempts a thread a few times a second; a rival does so every few milliseconds. */
#define PREEMPTIONS 2
#define CALLS_PER_SAMPLE 16
#define PREEMPTION_GAP_NS (10 * HYWAIT__MS)

static double quota_cores;
static long online_cores;

/* Reads up to two numbers. A word such as "max" reads as 0. */
static void read_numbers(const char *folder, const char *file, long long *first, long long *second)
{
    char text[PATH_MAX + 32];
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
    char folder[PATH_MAX];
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
    online_cores = sysconf(_SC_NPROCESSORS_ONLN);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    char line[PATH_MAX - 32];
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

/* A thread that is kept to some cores may have them to itself, however busy the others are. */
static bool host_is_overloaded(void)
{
    char text[128];
    int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    /* The fourth field is runnable/all. */
    char *slash = strchr(text, '/');
    char *space = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    cpu_set_t cores;
    if (!space || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return false;
    return strtol(space, NULL, 10) > CPU_COUNT(&cores) && CPU_COUNT(&cores) >= online_cores;
}

bool hywait__core_is_contended(int64_t now_ns)
{
    static _Thread_local struct {
        int64_t sampled_ns;
        int64_t load_read_ns;
        long preemptions;
        unsigned calls;
        unsigned busy_windows;
        int64_t contended_until_ns;
    } seen;
    if (hywait__os_is_simulated())
        return false;
    struct rusage usage;
    /* A thread that seldom decides does not spin, and would find the system call cold. */
    if (++seen.calls >= CALLS_PER_SAMPLE && now_ns - seen.sampled_ns >= 2 * WINDOW_NS &&
        getrusage(RUSAGE_THREAD, &usage) == 0) {
        seen.calls = 0;
        long preemptions = usage.ru_nivcsw - seen.preemptions;
        bool busy = preemptions >= PREEMPTIONS &&
                    preemptions * PREEMPTION_GAP_NS >= now_ns - seen.sampled_ns;
        if (!busy && (seen.busy_windows || now_ns - seen.load_read_ns >= LOAD_WINDOW_NS)) {
            busy = host_is_overloaded();
            seen.load_read_ns = now_ns;
        }
        seen.busy_windows = busy ? seen.busy_windows + 1 : 0;
        if (seen.busy_windows >= 2)
            seen.contended_until_ns = now_ns + HOLD_NS;
        seen.sampled_ns = now_ns;
        seen.preemptions = usage.ru_nivcsw;
    }
    return now_ns < seen.contended_until_ns;
}
