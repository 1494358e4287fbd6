#include "tools/cli/supervise.h"

#include <errno.h>
#include <error.h>
#include <fcntl.h>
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

static void pass_on(const struct child *witness, int number, pid_t program)
{
    bool seen = false;
    if (number <= 0 || number == SIGCHLD)
        return;
    if (witness->pid > 0 && child_send(witness->channel, &number, sizeof number) == 0)
        child_receive(witness->channel, &seen, sizeof seen, WITNESS_TIMEOUT_NS);
    if (!seen || getpgid(program) != getpgrp())
        kill(program, number);
}

struct plan {
    char **argv;
    const struct follower *follower;
    sigset_t inherited_mask;
    sighandler_t inherited_action;
};

static pid_t start_program(const struct plan *plan, int channel)
{
    pid_t parent = getpid(), program = fork();
    if (program < 0)
        error(EXIT_CANNOT_EXECUTE, errno, "cannot start a process");
    if (program > 0)
        return program;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* SIGKILL cannot be passed on. */
    if (getppid() != parent || child_receive(channel, &(char){0}, 1, CHILD_NO_TIMEOUT) != 0)
        _exit(EXIT_CANNOT_EXECUTE);
    close(channel);
    signal(SIGCHLD, plan->inherited_action);
    sigprocmask(SIG_SETMASK, &plan->inherited_mask, NULL);
    become_program(plan->argv);
}

/* Whoever reads the launcher's output must see its end, though this process lives on. */
static void leave_foreground(int channel, bool needs_stderr)
{
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO - needs_stderr; fd++)
        if (fd != channel)
            dup2(nowhere, fd);
    close_range(STDERR_FILENO + 1, (unsigned)channel - 1, 0);
    close_range((unsigned)hywait__max(channel, STDERR_FILENO) + 1, ~0U, 0);
}

/*
 * The program's parent. It adopts every process that the program leaves, and so can follow a daemon
 * after the launcher has returned, as whoever started that expects it to.
 */
static int keep_program(int channel, const void *argument)
{
    const struct plan *plan = argument;
    pid_t launcher = getppid();
    prctl(PR_SET_NAME, "report-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t program = start_program(plan, channel), ended;
    child_send(channel, &program, sizeof program);
    struct ending ending = {0};
    while ((ended = waitpid(-1, &ending.status, WUNTRACED)) != program || WIFSTOPPED(ending.status))
        /* A shell waits for its job to stop. Whoever sends SIGSTOP wakes the program directly. */
        if (ended == program && WSTOPSIG(ending.status) != SIGSTOP)
            kill(launcher, SIGSTOP);
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    ending.left_processes = ended == 0;
    if (ending.left_processes)
        leave_foreground(channel, plan->follower->needs_stderr);
    child_send(channel, &ending, sizeof ending);
    kill(launcher, SIGCHLD);
    if (!ending.left_processes)
        return EXIT_SUCCESS;
    child_receive(channel, &(char){0}, 1, CHILD_NO_TIMEOUT); /* Until the launcher has gone. */
    while (wait(NULL) > 0)
        continue;
    plan->follower->finish(plan->follower->argument);
    return EXIT_SUCCESS;
}

struct ending supervise(char **argv, const struct follower *follower)
{
    struct plan plan = {argv, follower, .inherited_action = signal(SIGCHLD, SIG_DFL)};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &plan.inherited_mask);

    struct child keeper, witness = {0};
    pid_t program;
    int failure = child_start(&keeper, keep_program, &plan);
    if (failure)
        error(EXIT_CANNOT_EXECUTE, -failure, "cannot start a process");
    if (child_receive(keeper.channel, &program, sizeof program, CHILD_NO_TIMEOUT) != 0)
        exit(EXIT_CANNOT_EXECUTE);
    child_start(&witness, bear_witness, NULL);
    /* The program is still held with its signals blocked, so one that it gets twice counts once. */
    for (int number; (number = sigtimedwait(&all, NULL, &(struct timespec){0})) > 0;)
        pass_on(&witness, number, program);
    child_send(keeper.channel, &(char){0}, 1);
    struct ending ending;
    while ((failure = child_receive(keeper.channel, &ending, sizeof ending, 0)) == -ETIMEDOUT)
        pass_on(&witness, sigwaitinfo(&all, NULL), program);
    if (witness.pid > 0)
        child_finish(&witness, 0);
    /* A keeper that was killed took the program with it. */
    if (failure)
        ending = (struct ending){.status = W_EXITCODE(0, SIGKILL)};
    if (!ending.left_processes)
        waitpid(keeper.pid, NULL, 0);
    return ending;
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
