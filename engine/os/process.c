#include "engine/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int hywait__forbid_cancel(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void hywait__allow_cancel(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}

int hywait__start_thread(const char *name, void *(*run)(void *), void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    HYWAIT__NO_CANCEL;
    sigset_t blocked, saved;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error)
        return -error;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return 0;
}

int hywait__above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    HYWAIT__NO_CANCEL;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return moved;
}

bool hywait__is_sandboxed(void)
{
    HYWAIT__NO_CANCEL;
    FILE *status = fopen("/proc/thread-self/status", "re");
    bool sandboxed = !status;
    for (char line[128]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "Seccomp:", strlen("Seccomp:")) == 0)
            sandboxed = !strchr(line, '0');
    if (status)
        fclose(status);
    return sandboxed;
}
