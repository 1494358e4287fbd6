/* safety_host SCENE: a legal but awkward program, which knows nothing of hywait and must exit 0. */
#include "tests/support/rig.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_LISTED_CALLS 16
#define THREADS 40

static struct rig rig;

static void read_result(cl_command_queue queue)
{
    REQUIRE_OK(clEnqueueReadBuffer(queue, rig.out, CL_TRUE, 0, sizeof(cl_uint), &(cl_uint){0}, 0,
                                   NULL, NULL));
}

static void wait_in_each_way(cl_command_queue queue, int64_t duration_ns, int waits)
{
    for (int i = 0; i < waits; i++) {
        cl_event event = rig_run(&rig, queue, duration_ns);
        if (i % 3 == 0)
            REQUIRE_OK(clFinish(queue));
        else if (i % 3 == 1)
            read_result(queue);
        else
            REQUIRE_OK(clWaitForEvents(1, &event));
        REQUIRE_OK(clReleaseEvent(event));
    }
}

static void run_thread(void *(*run)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, attributes, run, NULL));
    REQUIRE_OK(pthread_join(thread, NULL));
}

static void run_plainly(void)
{
    rig = rig_open("");
    wait_in_each_way(rig.queue, MS, 20);
}

static void run_many_waits(void)
{
    rig = rig_open("");
    wait_in_each_way(rig.queue, 300 * US, 1000);
}

static void filter_calls(const uint32_t *calls, size_t count, uint32_t listed, uint32_t others)
{
    struct sock_filter code[2 * MAX_LISTED_CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    REQUIRE(count <= MAX_LISTED_CALLS);
    for (size_t i = 0; i < count; i++) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    REQUIRE_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE_OK((int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                            &(struct sock_fprog){length, code}));
}

static void forbid_io_uring(void)
{
    static const uint32_t calls[] = {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register};
    filter_calls(calls, COUNT_OF(calls), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

static void *wait_on_a_new_queue(void *unused)
{
    cl_command_queue queue = rig_queue(&rig, 0);
    wait_in_each_way(queue, 2 * MS, 30);
    REQUIRE_OK(clReleaseCommandQueue(queue));
    return unused;
}

static void sandbox_first(void)
{
    forbid_io_uring();
    rig = rig_open("");
    wait_in_each_way(rig.queue, 5 * MS, 50);
}

static void sandbox_when_warm(void)
{
    rig = rig_open("");
    wait_in_each_way(rig.queue, 5 * MS, 50);
    forbid_io_uring();
    wait_in_each_way(rig.queue, 5 * MS, 50);
    run_thread(wait_on_a_new_queue, NULL);
}

static void name_forbidden_call(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    char line[64];
    int length = snprintf(line, sizeof line, "system call %d is forbidden\n", info->si_syscall);
    _exit(write(STDERR_FILENO, line, (size_t)length) > 0 ? 1 : 2);
}

static void allow_little_when_warm(void)
{
    static const uint32_t calls[] = {SYS_futex,  SYS_clock_gettime, SYS_brk,    SYS_mmap,
                                     SYS_munmap, SYS_mprotect,      SYS_mremap, SYS_madvise,
                                     SYS_write,  SYS_rt_sigreturn,  SYS_exit,   SYS_exit_group};
    rig = rig_open("");
    wait_in_each_way(rig.queue, 2 * MS, 100);
    sigaction(SIGSYS,
              &(struct sigaction){.sa_sigaction = name_forbidden_call, .sa_flags = SA_SIGINFO},
              NULL);
    filter_calls(calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
    wait_in_each_way(rig.queue, 2 * MS, 100);
    wait_in_each_way(rig.queue, 300 * MS, 4);
    wait_in_each_way(rig.queue, 50 * US, 300);
}

/* A queue that was left locked has cost each later call a second. */
static void *require_usable_queue(void *unused)
{
    int64_t start_ns = rig_now();
    wait_in_each_way(rig.queue, 10 * US, 9);
    REQUIRE(rig_now() - start_ns < 3 * SECOND);
    return unused;
}

static bool calls_returned;

/* The driver's calls are no cancellation points, so a pending cancel waits for the program's. */
static void *read_with_cancel_pending(void *unused)
{
    REQUIRE_OK(pthread_cancel(pthread_self()));
    for (int i = 0; i < 5; i++) {
        REQUIRE_OK(clReleaseEvent(rig_run(&rig, rig.queue, 300 * MS)));
        read_result(rig.queue);
    }
    wait_in_each_way(rig.queue, 2 * MS, 30);
    calls_returned = true;
    pthread_testcancel();
    return unused;
}

static void cancel_a_reader(void)
{
    rig = rig_open("");
    run_thread(read_with_cancel_pending, NULL);
    REQUIRE(calls_returned);
    require_usable_queue(NULL);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

static void jump_out_of_a_read(void)
{
    static cl_uint word;
    rig = rig_open("");
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(escape, 1)) {
        REQUIRE_OK(clReleaseEvent(rig_run(&rig, rig.queue, SECOND)));
        ualarm(300000, 0);
        clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL);
        pause();
    }
    rig_sleep(SECOND);
    run_thread(require_usable_queue, NULL);
    require_usable_queue(NULL);
}

static void exit_now(int number)
{
    (void)number;
    exit(EXIT_SUCCESS); // NOLINT(bugprone-signal-handler): real programs do.
}

static void exit_in_handlers(void)
{
    for (int i = 0; i < 300; i++) {
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0) {
            rig = rig_open("");
            signal(SIGALRM, exit_now);
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 500 + 7 * i}}, NULL);
            for (cl_kernel kernel = rig_busy_kernel(&rig, "busy", US);;)
                REQUIRE_OK(clEnqueueTask(rig.queue, kernel, 0, NULL, NULL) | clFinish(rig.queue));
        }
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
}

/* The process's first queue is made on the small stack. */
static void *start_on_a_small_stack(void *unused)
{
    const char *source = "kernel void busy(global uint *out, uint ticks) {}";
    rig.program = clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    REQUIRE_OK(clBuildProgram(rig.program, 0, NULL, NULL, NULL, NULL));
    rig.out = rig_buffer(&rig, sizeof(cl_uint), NULL);
    return wait_on_a_new_queue(unused);
}

static void use_a_small_stack(void)
{
    REQUIRE_OK(clGetPlatformIDs(1, &rig.platform, NULL));
    REQUIRE_OK(clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_ALL, 1, &rig.device, NULL));
    rig.sim = simgpu_control_of(rig.platform);
    rig.context = clCreateContext(NULL, 1, &rig.device, NULL, NULL, NULL);
    pthread_attr_t small;
    pthread_attr_init(&small);
    REQUIRE_OK(pthread_attr_setstacksize(&small, (size_t)sysconf(_SC_THREAD_STACK_MIN)));
    run_thread(start_on_a_small_stack, &small);
}

static pthread_barrier_t meeting;

static void *wait_and_linger(void *unused)
{
    wait_on_a_new_queue(NULL);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return unused;
}

static void require_spare_descriptors(void)
{
    int opened[12];
    for (size_t i = 0; i < COUNT_OF(opened); i++)
        REQUIRE((opened[i] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0);
    for (size_t i = 0; i < COUNT_OF(opened); i++)
        close(opened[i]);
}

static void have_few_descriptors(void)
{
    pthread_t threads[THREADS];
    closefrom(STDERR_FILENO + 1);
    rig = rig_open("");
    REQUIRE_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}));
    pthread_barrier_init(&meeting, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE_OK(pthread_create(&threads[i], NULL, wait_and_linger, NULL));
    pthread_barrier_wait(&meeting);
    require_spare_descriptors();
    pthread_barrier_wait(&meeting);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
    require_spare_descriptors();
}

static atomic_int *guarded;
static atomic_bool called;

static void unguard(int number)
{
    (void)number;
    mprotect(guarded, sizeof *guarded, PROT_READ | PROT_WRITE); // NOLINT(bugprone-signal-handler)
}

static void CL_CALLBACK touch(cl_event event, cl_int status, void *counter)
{
    REQUIRE(event && status == CL_COMPLETE);
    ++*(atomic_int *)counter;
    called = true;
}

static void await_callback(atomic_int *counter)
{
    cl_event event = rig_run(&rig, rig.queue, 5 * MS);
    REQUIRE_OK(clSetEventCallback(event, CL_COMPLETE, touch, counter));
    REQUIRE_OK(clFlush(rig.queue) | clReleaseEvent(event));
    while (!called)
        rig_sleep(MS);
}

/* The handler maps the page on demand, as a garbage collector's does. */
static void fault_in_a_callback(void)
{
    guarded = mmap(NULL, sizeof *guarded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unguard);
    await_callback(guarded);
    REQUIRE(*guarded == 1);
}

static void fault_on_pocl(void)
{
    rig = rig_open_pocl();
    fault_in_a_callback();
}

static void fault_on_the_simulated_gpu(void)
{
    rig = rig_open("");
    fault_in_a_callback();
}

static void print_to_closed_streams(void)
{
    rig = rig_open("");
    for (int i = 0; i < 50; i++) {
        wait_in_each_way(rig.queue, 2 * MS, 3);
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            REQUIRE(write(stream, "step\n", strlen("step\n")) < 0);
    }
}

static void end_the_main_thread(void)
{
    run_plainly();
    rig_close(&rig);
    pthread_exit(NULL);
}

static void end_the_main_thread_after_a_callback(void)
{
    static atomic_int calls;
    rig = rig_open("");
    await_callback(&calls);
    rig_close(&rig);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"plain", run_plainly},
                  {"many-waits", run_many_waits},
                  {"sandbox-first", sandbox_first},
                  {"sandbox-when-warm", sandbox_when_warm},
                  {"allow-little", allow_little_when_warm},
                  {"cancel", cancel_a_reader},
                  {"jump", jump_out_of_a_read},
                  {"exit-in-handler", exit_in_handlers},
                  {"small-stack", use_a_small_stack},
                  {"few-descriptors", have_few_descriptors},
                  {"fault-on-pocl", fault_on_pocl},
                  {"fault", fault_on_the_simulated_gpu},
                  {"closed-streams", print_to_closed_streams},
                  {"main-exits", end_the_main_thread},
                  {"main-exits-after-callback", end_the_main_thread_after_a_callback}};
    REQUIRE(argc == 2);
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return EXIT_SUCCESS;
        }
    }
    rig_abort(__FILE__, __LINE__, "finding the scene", -1);
}
