/*
 * Python writes each signal's number to its wakeup descriptor, whichever thread took the signal.
 * For the length of a wait that is a pipe of ours, and a thread turns each write into a trigger of
 * the wait's token. So no handler is replaced, and nothing wakes while no signal comes.
 */
#include "tools/python/signals.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <unistd.h>

#define NO_FD (-1)
#define REFUSED (-2)

static PyObject *set_wakeup_fd;
static hywait_cancel *token;
static int pipe_fds[2] = {NO_FD, NO_FD}, epoll_fd = NO_FD;
static const struct signal_watch *outermost; /* A handler or a driver's callback may wait too. */
static atomic_bool unread; /* The relay has seen a write since the pipe was last emptied. */
static _Thread_local bool runs_no_handlers;

/* It leaves the reading to the waiter, which alone knows where the numbers belong. */
static void *relay(void *unused)
{
    struct epoll_event event;
    while (epoll_wait(epoll_fd, &event, 1, -1) >= 0 || errno == EINTR) {
        unread = true;
        hywait_cancel_trigger(token);
    }
    return unused;
}

static void close_descriptors(void)
{
    close(epoll_fd);
    close(pipe_fds[0]);
    close(pipe_fds[1]);
    epoll_fd = pipe_fds[0] = pipe_fds[1] = NO_FD;
}

/* A program that has closed a standard stream may open another in its place. */
static int above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

/* Returns 0 or an errno value. */
static int start_relay(void)
{
    struct epoll_event written = {.events = EPOLLIN | EPOLLET};
    if (pipe2(pipe_fds, O_NONBLOCK | O_CLOEXEC) != 0)
        return errno;
    if ((pipe_fds[0] = above_stdio(pipe_fds[0])) < 0 ||
        (pipe_fds[1] = above_stdio(pipe_fds[1])) < 0 ||
        (epoll_fd = above_stdio(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pipe_fds[0], &written) != 0)
        return errno;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, relay, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) {
        pthread_setname_np(thread, "hywait-signals");
        pthread_detach(thread);
    }
    return error;
}

/* Gives the descriptor that was in use, or REFUSED: off the main thread, or for a closed one. */
static int swap_wakeup_fd(int fd)
{
    PyObject *number = PyLong_FromLong(fd);
    PyObject *old = number ? PyObject_CallFunctionObjArgs(set_wakeup_fd, number, NULL) : NULL;
    int old_fd = old ? (int)PyLong_AsLong(old) : REFUSED;
    if (!old)
        PyErr_Clear();
    Py_XDECREF(number);
    Py_XDECREF(old);
    return old_fd;
}

static void restore_wakeup_fd(int program_fd)
{
    int found_fd = swap_wakeup_fd(program_fd);
    if (found_fd == REFUSED)
        swap_wakeup_fd(NO_FD);
    else if (found_fd != pipe_fds[1]) /* A handler has chosen another meanwhile. */
        swap_wakeup_fd(found_fd);
}

/* A read would make the wait's end later, so there is none unless it may matter. */
static void empty_pipe_into(int program_fd)
{
    if (program_fd == NO_FD && !unread)
        return;
    unread = false;
    char numbers[64];
    for (ssize_t count; (count = read(pipe_fds[0], numbers, sizeof numbers)) > 0;)
        if (program_fd != NO_FD && write(program_fd, numbers, (size_t)count) < 0)
            program_fd = NO_FD; /* Python drops them too when that descriptor is full. */
}

int signals_set_up(void)
{
    PyObject *module = PyImport_ImportModule("signal");
    set_wakeup_fd = module ? PyObject_GetAttrString(module, "set_wakeup_fd") : NULL;
    Py_XDECREF(module);
    if (set_wakeup_fd && hywait_cancel_create(&token) != 0)
        PyErr_NoMemory();
    return token ? 0 : -1;
}

int signals_watch(struct signal_watch *watch)
{
    *watch = (struct signal_watch){NULL, NO_FD};
    if (runs_no_handlers)
        return 0;
    int error = epoll_fd == NO_FD ? start_relay() : 0;
    if (error) {
        close_descriptors();
        errno = error;
        PyErr_SetFromErrno(PyExc_OSError);
        return -1;
    }
    if (!outermost)
        empty_pipe_into(NO_FD);
    watch->program_fd = swap_wakeup_fd(pipe_fds[1]);
    runs_no_handlers = watch->program_fd == REFUSED;
    if (runs_no_handlers)
        return 0;
    watch->cancel = token;
    if (!outermost)
        outermost = watch;
    hywait_cancel_reset(token);
    /* A signal from before the swap or the reset has left no trigger. */
    if (PyErr_CheckSignals() == 0)
        return 0;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    signals_unwatch(watch);
    PyErr_Restore(type, value, traceback);
    return -1;
}

void signals_unwatch(const struct signal_watch *watch)
{
    if (watch != outermost)
        return;
    outermost = NULL;
    restore_wakeup_fd(watch->program_fd);
    empty_pipe_into(watch->program_fd);
}

/* The child has no relay, and the thread that forked is its main thread. */
PyObject *signals_after_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    /* The main thread was in a wait. Its stack is still mapped. */
    if (outermost)
        restore_wakeup_fd(outermost->program_fd);
    outermost = NULL;
    runs_no_handlers = false;
    close_descriptors();
    Py_RETURN_NONE;
}
