/* Living in someone else's process, in real time. */
#include "tests/library/fixture.h"
#include "tests/support/descriptors.h"

#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(host);

/* With deadlines, so that the engine sleeps rather than use the driver's wait. */
static void run_kernels(int count)
{
    for (int i = 0; i < count; i++) {
        cl_int status = CL_QUEUED;
        cl_event event = launch(5 * MS);
        REQUIRE_OK(hywait_wait(event, hywait_after(60 * SECOND), NULL, &status));
        REQUIRE(status == CL_COMPLETE && rig.sim->end_ns(event) >= 0);
        clReleaseEvent(event);
    }
}

/* As a container's profile does, for this process alone. */
static void answer_ring_set_up_with(unsigned verdict)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program))
        cr_skip_test("seccomp filters are not available: %s", strerror(errno));
}

TEST_EACH(host, a_futex_stands_in_for_a_refused_ring, 3)
{
    const unsigned errors[] = {EPERM, ENOSYS, ENOMEM};
    answer_ring_set_up_with(SECCOMP_RET_ERRNO | errors[*each]);
    attach_to(rig_open(""), "uring,io-uring=on");
    run_kernels(10);
    struct hywait_stats stats = stats_of(queue);
    CHECK_EQUAL(stats.uring_error, errors[*each]);
    CHECK_EQUAL(stats.chosen[HYWAIT_URING], 0);
    CHECK_BETWEEN(stats.chosen[HYWAIT_FUTEX], 1, 10);
    detach_and_close();
}

Test(host, one_setting_keeps_the_ring_from_being_tried)
{
    answer_ring_set_up_with(SECCOMP_RET_KILL_PROCESS);
    attach_to(rig_open(""), NULL);
    for (size_t i = 0; i < POLICIES; i++) {
        char policy[64];
        snprintf(policy, sizeof policy, "%s,io-uring=off", policies[i]);
        REQUIRE_OK(hywait_set_policy(queue, policy));
        run_kernels(2);
    }
    CHECK_EQUAL(stats_of(queue).chosen[HYWAIT_URING], 0);
    detach_and_close();
}

static long tasks_in_iowait(void)
{
    char line[256];
    long count = -1;
    FILE *file = fopen("/proc/stat", "r");
    REQUIRE(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "procs_blocked ", 14) == 0)
            count = strtol(line + 14, NULL, 10);
    fclose(file);
    return count;
}

/* Others may be in iowait now and then, but a sleep that counted as such would never give 0. */
static bool iowait_reaches_zero(void)
{
    int zeros = 0;
    for (int i = 0; i < 200 && zeros < 5; i++) {
        zeros = tasks_in_iowait() == 0 ? zeros + 1 : 0;
        rig_sleep(2 * MS);
    }
    return zeros == 5;
}

static atomic_bool slept_without_iowait;

static void sample_then_open(void *gate)
{
    slept_without_iowait = iowait_reaches_zero();
    open_gate(gate);
}

static void sleep_while_sampling(void)
{
    cl_event gate = rig_user_event(&rig);
    cl_event event = launch_named(queue, "busy", MS, 1, gate);
    rig.sim->at(rig_now() + 20 * MS, sample_then_open, gate);
    CHECK_EQUAL(hywait_wait(event, hywait_after(60 * SECOND), NULL, NULL), 0);
    clReleaseEvent(event);
}

/* The count is the whole machine's, so iowait is ours only if it comes and goes with each sleep. */
TEST_EACH(host, sleeping_is_not_iowait, 2)
{
    const int tries = 8;
    int came_and_went = 0;
    attach_to(rig_open(""), *each ? "power" : "uring");
    for (int i = 0; i < tries && !slept_without_iowait; i++) {
        sleep_while_sampling();
        came_and_went += !slept_without_iowait && iowait_reaches_zero();
    }
    detach_and_close();
    if (!slept_without_iowait && came_and_went < tries)
        cr_skip_test("other processes keep being in iowait");
    cr_assert(slept_without_iowait);
}

static size_t count_of(const char *pattern)
{
    glob_t found;
    REQUIRE_OK(glob(pattern, 0, NULL, &found));
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

TEST_EACH(host, waits_leave_the_timer_slack_and_keep_descriptors_flat, POLICIES)
{
    REQUIRE_OK(prctl(PR_SET_TIMERSLACK, 77777L, 0L, 0L, 0L));
    size_t descriptors = count_of("/proc/self/fd/*");
    attach_to(rig_open(""), policies[*each]);
    run_kernels(5);
    CHECK_EQUAL(prctl(PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L), 77777);
    CHECK_EQUAL(count_status_pages(), 1);
    CHECK_BETWEEN(count_of("/proc/self/fd/*") - 1, descriptors, descriptors + 1);
    detach_and_close();
}

TEST_EACH(host, the_default_opens_a_ring_only_under_a_large_timer_slack, 2)
{
    REQUIRE_OK(prctl(PR_SET_TIMERSLACK, *each ? 2 * MS : 50 * US, 0L, 0L, 0L));
    if (prctl(PR_GET_SECCOMP) != 0)
        cr_skip_test("a seccomp filter keeps the default from any ring");
    attach_to(rig_open(""), "balanced,driver-wait=spins");
    /* From here on every sleep is late, as on a busy host. */
    REQUIRE_OK(prctl(PR_SET_TIMERSLACK, 2 * MS, 0L, 0L, 0L));
    run_kernels(20);
    struct hywait_stats stats = stats_of(queue);
    CHECK_EQUAL(stats.chosen[HYWAIT_URING] > 0 || stats.uring_error != 0, *each);
    detach_and_close();
}

Test(host, plain_waits_start_no_thread)
{
    size_t threads = count_of("/proc/self/task/*");
    attach_to(rig_open(""), NULL);
    for (int i = 0; i < 10; i++)
        late_for(launch(2 * MS));
    CHECK_EQUAL(count_of("/proc/self/task/*"), threads);
    detach_and_close();
}

TEST_EACH(host, both_sides_of_a_fork_go_on_waiting, 2 * (size_t)POLICIES)
{
    attach_to(rig_open(*each % 2 ? "status-in-wait,sleep-wait" : ""), policies[*each / 2]);
    run_kernels(2);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        alarm(60);
        run_kernels(2);
        close_lane(open_lane(NULL, 0));
        _exit(stats_of(queue).waits >= 2 ? 0 : 1);
    }
    run_kernels(2);
    int status = -1;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    detach_and_close();
}
