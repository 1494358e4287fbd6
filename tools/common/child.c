#include "tools/common/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "engine/os/os.h"

#define EXIT_CANNOT_RUN 127
#define EXIT_GRACE_NS (2 * HYWAIT__SECOND)
#define EXIT_POLL_NS (2 * HYWAIT__MS)

int child_start(struct child *child, int (*run)(int channel, const void *argument),
                const void *argument)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    fflush(NULL);
    pid_t parent = getpid();
    pid_t pid = fork();
    int result = pid < 0 ? -errno : 0;
    if (pid == 0) {
        close(ends[0]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        fcntl(ends[1], F_SETFD, 0);
        int status = getppid() == parent ? run(ends[1], argument) : EXIT_CANNOT_RUN;
        fflush(NULL);
        _exit(status);
    }
    close(ends[1]);
    if (result)
        close(ends[0]);
    else
        *child = (struct child){pid, ends[0]};
    return result;
}

int child_send(int channel, const void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(send(channel, message, size, MSG_NOSIGNAL)) < 0 ? -EPIPE : 0;
}

int child_receive(int channel, void *message, size_t size, int64_t timeout_ns)
{
    struct pollfd readable = {.fd = channel, .events = POLLIN};
    int timeout_ms = timeout_ns < 0 ? -1 : (int)hywait__min(timeout_ns / HYWAIT__MS, INT32_MAX);
    long ready = TEMP_FAILURE_RETRY(poll(&readable, 1, timeout_ms));
    if (ready <= 0)
        return ready ? -errno : -ETIMEDOUT;
    return TEMP_FAILURE_RETRY(recv(channel, message, size, 0)) == (ssize_t)size ? 0 : -EPIPE;
}

void child_dismiss(struct child *child)
{
    shutdown(child->channel, SHUT_RDWR); /* Siblings may hold copies that a close leaves open. */
}

int child_finish(struct child *child, int64_t timeout_ns)
{
    int status = 0;
    child_dismiss(child);
    close(child->channel);
    for (int64_t waited_ns = 0; waitpid(child->pid, &status, WNOHANG) == 0;
         waited_ns += EXIT_POLL_NS) {
        if (timeout_ns >= 0 && waited_ns >= timeout_ns)
            kill(child->pid, SIGKILL);
        nanosleep(&(struct timespec){.tv_nsec = EXIT_POLL_NS}, NULL);
    }
    *child = (struct child){0, -1};
    return status;
}

struct call {
    void (*run)(const void *argument, void *result);
    const void *argument;
    void *result;
    size_t result_size;
};

static int make_call(int channel, const void *argument)
{
    const struct call *call = argument;
    call->run(call->argument, call->result);
    return child_send(channel, call->result, call->result_size) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int child_call(void (*run)(const void *argument, void *result), const void *argument, void *result,
               size_t result_size, int64_t timeout_ns)
{
    struct child child = {0};
    int error = child_start(&child, make_call, &(struct call){run, argument, result, result_size});
    if (error)
        return error;
    error = child_receive(child.channel, result, result_size, timeout_ns);
    child_finish(&child, error ? 0 : EXIT_GRACE_NS);
    return error;
}

struct program {
    const char *const *argv;
    const char *const *settings;
    int output;
};

static int execute(int channel, const void *argument)
{
    const struct program *program = argument;
    close(channel);
    for (const char *const *setting = program->settings; setting && *setting; setting++)
        putenv((char *)*setting);
    if (dup2(program->output, STDOUT_FILENO) >= 0)
        execv(program->argv[0], (char *const *)program->argv);
    return EXIT_CANNOT_RUN;
}

int child_capture(const char *const *argv, const char *const *settings, char *output, size_t size,
                  int64_t timeout_ns)
{
    const struct program program = {argv, settings, memfd_create("output", MFD_CLOEXEC)};
    if (program.output < 0)
        return -errno;
    struct child child = {0};
    int error = child_start(&child, execute, &program);
    int status = error ? 0 : child_finish(&child, timeout_ns);
    if (status)
        error = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? -ETIMEDOUT : -EPIPE;
    ssize_t length = pread(program.output, output, size - 1, 0);
    output[length > 0 ? length : 0] = '\0';
    close(program.output);
    return error;
}
