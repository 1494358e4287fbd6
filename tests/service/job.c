/*
 * service_job [SCENE [COUNT]]: a stand-in for a service, on the simulated GPU. It prints a line
 * once it is up, and another after each further step. Only the library's scene knows of hywait.
 */
#include <hywait/hywait.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/rig.h"

#define KERNEL_NS (5 * MS)
#define HANG_SECONDS 250

static struct rig rig;

static void say_ready(void)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
}

/* The end of the input ends the job. ThreadSanitizer would hold a signal back inside a read. */
static void await_step(void)
{
    say_ready();
    poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        exit(EXIT_SUCCESS);
}

static void work(cl_command_queue queue, long count)
{
    while (count--) {
        REQUIRE_OK(clReleaseEvent(rig_run(&rig, queue, KERNEL_NS)));
        REQUIRE_OK(clFinish(queue));
    }
}

static void serve(long count)
{
    rig = rig_open("");
    cl_command_queue second = rig_queue(&rig, 0);
    for (long round = 0;; round++) {
        work(rig.queue, 1);
        work(second, 1);
        if (round == count)
            say_ready();
    }
}

static void *serve_in_thread(void *unused)
{
    work(rig.queue, HANG_SECONDS * SECOND / KERNEL_NS);
    return unused;
}

static void serve_on_a_small_stack(long count)
{
    pthread_t thread;
    pthread_attr_t small;
    rig = rig_open("");
    work(rig.queue, count);
    pthread_attr_init(&small);
    REQUIRE_OK(pthread_attr_setstacksize(&small, (size_t)sysconf(_SC_THREAD_STACK_MIN)));
    REQUIRE_OK(pthread_create(&thread, &small, serve_in_thread, NULL));
    say_ready();
    pause();
}

static void work_in_steps(long count)
{
    const char *quirks = getenv(SIMGPU_VARIABLE);
    for (rig = rig_open(quirks ? quirks : "");; await_step())
        work(rig.queue, count);
}

/* Half of the first queues are released. Each further step makes one more. */
static void make_queues(long count)
{
    rig = rig_open("");
    for (long i = 0; i < count; i++) {
        cl_command_queue queue = rig_queue(&rig, 0);
        work(queue, 1);
        if (i % 2)
            REQUIRE_OK(clReleaseCommandQueue(queue));
    }
    for (;;) {
        await_step();
        work(rig_queue(&rig, 0), 1);
    }
}

static void *wait_for_ever(void *event)
{
    clWaitForEvents(1, &(cl_event){event});
    return NULL;
}

static void stay_in_one_wait(long count)
{
    pthread_t waiter;
    rig = rig_open("");
    work(rig.queue, count);
    cl_event event = rig_run_after(&rig, rig.queue, KERNEL_NS, rig_user_event(&rig));
    REQUIRE_OK(pthread_create(&waiter, NULL, wait_for_ever, event));
    rig_sleep(100 * MS);
    say_ready();
    pause();
}

static void use_the_library(long count)
{
    hywait_queue *queue;
    rig = rig_open("");
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    for (;; await_step()) {
        for (long i = 0; i < count; i++) {
            cl_event event = rig_run(&rig, rig.queue, KERNEL_NS);
            REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, NULL, NULL) | clReleaseEvent(event));
        }
        work(rig.queue, 1);
    }
}

/* Each round has four blocking calls, which take from none to three of the engine's waits. */
static void wait_in_odd_ways(long count)
{
    rig = rig_open("");
    cl_command_queue second = rig_queue(&rig, 0);
    while (count--) {
        cl_event user = rig_user_event(&rig);
        cl_event events[] = {rig_run(&rig, rig.queue, 2 * KERNEL_NS),
                             rig_run(&rig, second, KERNEL_NS), user};
        REQUIRE_OK(clSetUserEventStatus(user, CL_COMPLETE) | clWaitForEvents(1, &user));
        REQUIRE_OK(clWaitForEvents(COUNT_OF(events), events) | clFinish(rig.queue));
        REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, sizeof(cl_uint),
                                       &(cl_uint){0}, 0, NULL, NULL));
        for (size_t i = 0; i < COUNT_OF(events); i++)
            REQUIRE_OK(clReleaseEvent(events[i]));
    }
}

/* It works only when told to, by which time whoever started it has returned. */
static void become_a_daemon(long count)
{
    REQUIRE_OK(daemon(0, 1));
    await_step();
    work_in_steps(count);
}

static void become_a_daemon_late(long count)
{
    rig = rig_open("");
    work(rig.queue, 1);
    become_a_daemon(count);
}

static void fork_workers(long count)
{
    rig = rig_open("");
    work(rig.queue, 2);
    for (long i = 0; i < count; i++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(rig_queue(&rig, 0), 1);
        break;
    }
    say_ready();
    pause();
}

static void fork_late(long count)
{
    rig = rig_open("");
    say_ready();
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
        work(rig.queue, 1);
    if (fork() != 0)
        pause();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cl_command_queue queue = rig_queue(&rig, 0);
    work(queue, count);
    say_ready();
    work(queue, HANG_SECONDS * SECOND / KERNEL_NS);
}

static void filter_memory_files(unsigned action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    REQUIRE_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE_OK(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}));
}

static void forbid_memory_files(long count)
{
    filter_memory_files(SECCOMP_RET_KILL_PROCESS);
    serve(count);
}

static void refuse_memory_files(long count)
{
    filter_memory_files(SECCOMP_RET_ERRNO | EPERM);
    work_in_steps(count);
}

static void allow_memory_files(long count)
{
    filter_memory_files(SECCOMP_RET_ALLOW);
    work_in_steps(count);
}

static struct sigaction earlier;
static volatile sig_atomic_t was_told_to_end;

static void pass_on(int number)
{
    if (earlier.sa_handler != SIG_DFL)
        earlier.sa_handler(number);
    was_told_to_end = true;
}

static void handle_termination(long count)
{
    REQUIRE_OK(sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on}, &earlier));
    say_ready();
    while (!was_told_to_end)
        rig_sleep(MS);
    work(rig.queue, count);
}

static void handle_termination_late(long count)
{
    rig = rig_open("");
    work(rig.queue, 1);
    handle_termination(count - 1);
}

static void require_default_termination(void)
{
    REQUIRE_OK(sigaction(SIGTERM, NULL, &earlier));
    REQUIRE(earlier.sa_handler == SIG_DFL);
}

/* Some toolkits set their handler only where they find none. */
static void look_before_handling(long count)
{
    int status;
    rig = rig_open("");
    require_default_termination();
    work(rig.queue, 1);
    if (fork() == 0) {
        require_default_termination();
        _exit(EXIT_SUCCESS);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    work(rig.queue, count - 1);
    await_step();
}

/* In these two the first process never waits. The signal is for it alone here, */
static void fork_a_worker(long count)
{
    rig = rig_open("");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(rig_queue(&rig, 0), count);
        say_ready();
    }
    pause();
}

/* and for both here. */
static void spawn_a_worker(long count)
{
    (void)count;
    rig = rig_open("");
    REQUIRE_OK(posix_spawn(&(pid_t){0}, program_invocation_name, NULL, NULL,
                           (char *[]){program_invocation_name, (char[]){"steps"}, NULL}, environ));
    pause();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(long count);
    } scenes[] = {{"serve", serve},
                  {"small-stack", serve_on_a_small_stack},
                  {"steps", work_in_steps},
                  {"queues", make_queues},
                  {"one-wait", stay_in_one_wait},
                  {"library", use_the_library},
                  {"odd-ways", wait_in_odd_ways},
                  {"daemon", become_a_daemon},
                  {"late-daemon", become_a_daemon_late},
                  {"workers", fork_workers},
                  {"late-fork", fork_late},
                  {"sandboxed", forbid_memory_files},
                  {"refusing-filter", refuse_memory_files},
                  {"mild-filter", allow_memory_files},
                  {"handler", handle_termination_late},
                  {"looks-first", look_before_handling},
                  {"forked-worker", fork_a_worker},
                  {"spawned-worker", spawn_a_worker}};
    alarm(HANG_SECONDS);
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        if (strcmp(argc > 1 ? argv[1] : "serve", scenes[i].name) == 0) {
            scenes[i].play(argc > 2 ? strtol(argv[2], NULL, 10) : 10);
            return EXIT_SUCCESS;
        }
    }
    rig_abort(__FILE__, __LINE__, "finding the scene", -1);
}
