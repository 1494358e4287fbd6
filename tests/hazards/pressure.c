/* A real CPU quota and a real rival for the core. Tests skip where they cannot make a cgroup. */
#include "engine/os/pressure.h"
#include "tests/library/fixture.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(pressure);

#define PERIOD_US 100000
#define PATIENCE_NS (30 * SECOND)
/* What a trial of the driver finds depends on the machine's load, and is not under test here. */
#define KNOWN_QUIRKS ",polling=works,driver-wait=spins"

static char group[PATH_MAX];
static atomic_int quota_notices;

static FILE *open_in_group(const char *file, const char *mode)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", group, file);
    return fopen(path, mode);
}

static bool write_to_group(const char *file, long value)
{
    FILE *stream = open_in_group(file, "r+");
    if (stream)
        fprintf(stream, "%ld\n", value);
    return stream && fclose(stream) == 0;
}

/* Beneath this process's own, so that the test escapes no limit. */
static bool create_group(long quota_us)
{
    FILE *groups = fopen("/proc/self/cgroup", "r");
    for (char line[PATH_MAX / 2]; groups && fgets(line, sizeof line, groups);) {
        bool version_1 = strstr(line, ":cpu:") || strstr(line, ":cpu,");
        line[strcspn(line, "\n")] = '\0';
        if (version_1 || (!*group && strncmp(line, "0::", 3) == 0))
            snprintf(group, sizeof group, "/sys/fs/cgroup%s%s/hywait-test-%d",
                     version_1 ? "/cpu" : "", strchr(line, '/'), getpid());
    }
    if (groups)
        fclose(groups);
    if (mkdir(group, 0700) != 0)
        return false;
    if (write_to_group("cpu.max", quota_us) || write_to_group("cpu.cfs_quota_us", quota_us))
        return true;
    rmdir(group);
    return false;
}

static long read_statistic(const char *key)
{
    long value = -1;
    FILE *stream = open_in_group("cpu.stat", "r");
    REQUIRE(stream);
    for (char line[128]; fgets(line, sizeof line, stream);)
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtol(line + strlen(key), NULL, 10);
    fclose(stream);
    return value;
}

/* Runs a job in a child under a quota, and gives the share of periods in which it was throttled. */
static double run_under_quota(double cores, void (*job)(void))
{
    if (!create_group((long)(cores * PERIOD_US)))
        cr_skip_test("cannot create a cgroup with a CPU quota");
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        alarm(2 * PATIENCE_NS / SECOND);
        REQUIRE(write_to_group("cgroup.procs", getpid()));
        job();
        _exit(0);
    }
    waitpid(child, &status, 0);
    long periods = read_statistic("nr_periods"), throttled = read_statistic("nr_throttled");
    CHECK_EQUAL(rmdir(group), 0);
    CHECK_EQUAL(status, 0);
    cr_log_info("throttled in %ld of %ld periods", throttled, periods);
    return (double)throttled / (double)periods;
}

static void run_kernel(hywait_queue *on)
{
    cl_event event = launch_named(on, "busy", 2 * MS, 1, NULL);
    REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, NULL, NULL));
    clReleaseEvent(event);
}

static void *run_kernels_for_a_while(void *policy)
{
    struct lane lane = open_lane(policy, 0);
    for (int64_t until_ns = rig_now() + 2 * SECOND; rig_now() < until_ns;)
        run_kernel(lane.queue);
    close_lane(lane);
    return NULL;
}

static const char *policy_of_two_threads;

static void run_two_threads(void)
{
    pthread_t other;
    rig = rig_open("");
    REQUIRE_OK(
        pthread_create(&other, NULL, run_kernels_for_a_while, (void *)policy_of_two_threads));
    run_kernels_for_a_while((void *)policy_of_two_threads);
    pthread_join(other, NULL);
}

/* Left to itself, latency would spin through kernels this short. */
TEST_EACH(pressure, the_hybrids_keep_within_half_a_core, 2)
{
    policy_of_two_threads = *each ? "latency" KNOWN_QUIRKS : "balanced" KNOWN_QUIRKS;
    CHECK_BETWEEN(run_under_quota(0.5, run_two_threads), 0, 0.2);
}

static void count_notice(const char *message, void *data)
{
    (void)data;
    quota_notices += strstr(message, "quota of 0.05 cores") != NULL;
}

static void spin_until_warned(void)
{
    hywait_set_notice_handler(count_notice, NULL);
    rig = rig_open("");
    REQUIRE_OK(hywait_attach(rig.queue, "spin,polling=works", &queue));
    for (int64_t until_ns = rig_now() + PATIENCE_NS; !quota_notices && rig_now() < until_ns;)
        run_kernel(queue);
    for (int i = 0; i < 20; i++)
        run_kernel(queue);
    REQUIRE(quota_notices == 1 && stats_of(queue).wakeups == 0);
}

Test(pressure, spin_is_obeyed_with_one_warning)
{
    CHECK_BETWEEN(run_under_quota(0.05, spin_until_warned), 0.01, 1);
}

static atomic_bool rival_rests;

static void *compete(void *unused)
{
    while (!rival_rests)
        continue;
    return unused;
}

/* Kernels of under 2 ms are spun through, unless latency has given way. */
Test(pressure, latency_gives_way_to_a_rival_for_its_core)
{
    cpu_set_t core;
    pthread_t rival;
    CPU_ZERO(&core);
    CPU_SET((size_t)sched_getcpu(), &core);
    REQUIRE_OK(sched_setaffinity(0, sizeof core, &core));
    attach_to(rig_open(""), "latency" KNOWN_QUIRKS);
    REQUIRE_OK(pthread_create(&rival, NULL, compete, NULL));
    int sleepy_waits = 0, waits = 0;
    for (int64_t until_ns = rig_now() + PATIENCE_NS; sleepy_waits < 20 && rig_now() < until_ns;) {
        /* Giving way ends with a queue's allowance for lateness, which other rivals may spend. */
        if (++waits % 100 == 0 && !sleepy_waits) {
            hywait_detach(queue);
            REQUIRE_OK(hywait_attach(rig.queue, "latency" KNOWN_QUIRKS, &queue));
        }
        int64_t slept_ns = stats_of(queue).slept_ns;
        cl_event event = launch(MS);
        /* A deadline keeps it out of the driver's wait, where a rival cannot be seen. */
        REQUIRE_OK(hywait_wait(event, hywait_after(PATIENCE_NS), NULL, NULL));
        clReleaseEvent(event);
        sleepy_waits = stats_of(queue).slept_ns > slept_ns ? sleepy_waits + 1 : 0;
    }
    rival_rests = true;
    pthread_join(rival, NULL);
    CHECK_EQUAL(sleepy_waits, 20);
    detach_and_close();
}

static void *spin_on(void *gate)
{
    REQUIRE_OK(hywait_wait(gate, HYWAIT_FOREVER, OPTIONS(.policy = "spin"), NULL));
    return NULL;
}

static bool is_outnumbered_within(int64_t patience_ns)
{
    for (int64_t until_ns = rig_now() + patience_ns; rig_now() < until_ns; rig_sleep(MS))
        if (hywait__waiters_outnumber_cores(rig_now()))
            return true;
    return false;
}

Test(pressure, waiters_outnumber_the_cores_only_once_there_is_one_too_many)
{
    enum {
        MOST_CORES = 16
    };
    pthread_t waiters[MOST_CORES + 1];
    cpu_set_t allowed;
    long cores = sysconf(_SC_NPROCESSORS_CONF);
    REQUIRE_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    if (cores > MOST_CORES || CPU_COUNT(&allowed) < cores || hywait__cpu_quota() > 0)
        cr_skip_test("it needs the use of all of a small host's cores");
    attach_to(rig_open(""), NULL);
    cl_event gate = rig_user_event(&rig);
    for (long i = 0; i <= cores; i++) {
        cr_assert(i < cores || !is_outnumbered_within(100 * MS));
        REQUIRE_OK(pthread_create(&waiters[i], NULL, spin_on, gate));
    }
    cr_assert(is_outnumbered_within(PATIENCE_NS));
    clRetainEvent(gate);
    open_gate(gate);
    for (long i = 0; i <= cores; i++)
        pthread_join(waiters[i], NULL);
    clReleaseEvent(gate);
    detach_and_close();
}
