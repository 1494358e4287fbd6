/* What a host program may do to the engine's descriptors, locks and handles. */
#include "tests/library/fixture.h"
#include "tests/support/descriptors.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(process);

#define MOST_RINGS 64

static void run_kernel(int64_t duration_ns)
{
    cl_event event = launch(duration_ns);
    REQUIRE_OK(hywait_wait(event, hywait_after(60 * SECOND), NULL, NULL));
    clReleaseEvent(event);
}

/* Attaches, and gives the descriptor of the ring that this thread sleeps in. */
static int open_ring(int64_t kernel_ns)
{
    attach_to(rig_open("sleep-wait"), "uring,polling=works");
    for (int i = 0; i < 4; i++)
        run_kernel(kernel_ns);
    int fd = find_descriptor(RING_DESCRIPTOR);
    if (fd < 0)
        cr_skip_test("io_uring is not available");
    return fd;
}

static void check_in_child(bool (*holds)(int), int argument)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(!holds(argument));
    }
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

Test(process, a_ring_that_is_closed_behind_our_back_causes_no_spin)
{
    close(open_ring(100 * MS));
    uint64_t wakeups = stats_of(queue).wakeups;
    run_kernel(100 * MS);
    run_kernel(100 * MS);
    CHECK_BETWEEN(stats_of(queue).wakeups - wakeups, 0, 500);
    CHECK_EQUAL(stats_of(queue).uring_error, EBADF);
    detach_and_close();
}

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

Test(process, a_child_keeps_a_file_that_has_taken_a_rings_descriptor)
{
    int fd = open_ring(20 * MS);
    CHECK_EQUAL(dup2(STDERR_FILENO, fd), fd);
    check_in_child(is_open, fd);
    detach_and_close();
}

static pthread_barrier_t all_have_slept;

static void *sleep_on(void *event)
{
    while (hywait_wait(event, hywait_after(20 * MS), NULL, NULL) == -ETIMEDOUT &&
           !stats_of(queue).uring_error)
        continue;
    pthread_barrier_wait(&all_have_slept);
    return NULL;
}

Test(process, many_threads_leave_the_program_its_descriptors)
{
    pthread_t threads[2 * MOST_RINGS];
    open_ring(20 * MS);
    cl_event gate = rig_user_event(&rig), event = launch_named(queue, "busy", 0, 1, gate);
    pthread_barrier_init(&all_have_slept, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE_OK(pthread_create(&threads[i], NULL, sleep_on, event));
    while (!stats_of(queue).uring_error && count_descriptors(RING_DESCRIPTOR) <= MOST_RINGS)
        rig_sleep(10 * MS);
    open_gate(gate);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    CHECK_BETWEEN(count_descriptors(RING_DESCRIPTOR), 1, MOST_RINGS);
    clReleaseEvent(event);
    detach_and_close();
}

static sem_t in_handler, forked;

static void linger(const char *message, void *data)
{
    (void)message;
    (void)data;
    sem_post(&in_handler);
    sem_wait(&forked);
}

static void *wait_under_watchdog(void *event)
{
    REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, OPTIONS(.policy = "futex,watchdog=1ms"), NULL));
    return NULL;
}

static bool drops_handler(int unused)
{
    hywait_set_notice_handler(NULL, NULL);
    return !unused;
}

Test(process, a_fork_during_a_notice_leaves_no_lock_held)
{
    pthread_t thread;
    attach_to(rig_open("sleep-wait"), NULL);
    sem_init(&in_handler, 0, 0);
    sem_init(&forked, 0, 0);
    hywait_set_notice_handler(linger, NULL);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(pthread_create(&thread, NULL, wait_under_watchdog, gate));
    sem_wait(&in_handler);
    check_in_child(drops_handler, 0);
    sem_post(&forked);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    pthread_join(thread, NULL);
    clReleaseEvent(gate);
    detach_and_close();
}

Test(process, a_detached_queue_gets_no_mailbox)
{
    hywait_mailbox *mailbox;
    cl_program program;
    attach_to(rig_open(""), NULL);
    cl_kernel kernel = rig_kernel(&rig, "empty");
    hywait_detach(queue);
    CHECK_EQUAL(hywait_mailbox_build(queue, "", NULL, &program), -EINVAL);
    CHECK_EQUAL(hywait_mailbox_open(queue, kernel, NULL, 0, &mailbox), -EINVAL);
    clReleaseKernel(kernel);
    rig_close(&rig);
}
