#include "tools/cli/supervise.h"

#include <errno.h>
#include <error.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "engine/os/os.h"
#include "tools/common/child.h"
#include "tools/common/text.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128
#define WITNESS_TIMEOUT_NS HYWAIT__SECOND

void become_program(char **argv)
{
    execvp(argv[0], argv);
    int cause = errno;
    error(0, cause, "cannot run '%s'", text_make_printable(argv[0]));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* Takes the signal if it is pending. */
static bool take_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    return sigtimedwait(&only, NULL, &(struct timespec){0}) == number;
}

/*
 * A signal to the whole process group, such as the terminal's, reaches the program by itself, and
 * many programs take a second interrupt as an order to drop everything. Nothing in a signal says
 * whom it was for, so an idle member of the group tells whether it got one too.
 */
static int bear_witness(int channel, const void *argument)
{
    (void)argument;
    prctl(PR_SET_NAME, "signal-witness"); /* So that a signal sent to hywait by name misses it. */
    for (int number; child_receive(channel, &number, sizeof number, CHILD_NO_TIMEOUT) == 0;)
        child_send(channel, &(bool){take_signal(number)}, sizeof(bool));
    return EXIT_SUCCESS;
}

static bool reached_program(const struct child *witness, int number, pid_t program)
{
    bool seen = false;
    if (witness->pid > 0 && child_send(witness->channel, &number, sizeof number) == 0)
        child_receive(witness->channel, &seen, sizeof seen, WITNESS_TIMEOUT_NS);
    return seen && getpgid(program) == getpgrp();
}

static int relay_until_end(pid_t program, const struct child *witness, const sigset_t *all)
{
    for (;;) {
        int status, number = sigwaitinfo(all, NULL);
        if (number > 0 && number != SIGCHLD && !reached_program(witness, number, program))
            kill(program, number);
        if (waitpid(program, &status, WNOHANG | WUNTRACED) != program)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        /* A shell waits for its job to stop. Whoever sends SIGSTOP wakes the program directly. */
        if (WSTOPSIG(status) != SIGSTOP)
            raise(SIGSTOP);
    }
}

int supervise(char **argv)
{
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    pid_t launcher = getpid(), program = fork();
    if (program < 0)
        error(EXIT_CANNOT_EXECUTE, errno, "cannot start a process");
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* SIGKILL cannot be passed on. */
        if (getppid() != launcher)
            _exit(EXIT_CANNOT_EXECUTE);
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        become_program(argv);
    }
    struct child witness = {0};
    child_start(&witness, bear_witness, NULL);
    int status = relay_until_end(program, &witness, &all);
    if (witness.pid > 0)
        child_finish(&witness, 0);
    return status;
}

bool failed_to_start(int status)
{
    return WIFEXITED(status) &&
           (WEXITSTATUS(status) == EXIT_NOT_FOUND || WEXITSTATUS(status) == EXIT_CANNOT_EXECUTE);
}

void end_like(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0); /* The core that matters is the program's. */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(EXIT_BY_SIGNAL + number);
}
