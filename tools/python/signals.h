/* Ending a wait on Python's main thread when a signal's handler is due. Call these with the GIL. */
#ifndef HYWAIT_TOOLS_PYTHON_SIGNALS_H
#define HYWAIT_TOOLS_PYTHON_SIGNALS_H

#include <Python.h>

#include <hywait/queue.h>

struct signal_watch {
    hywait_cancel *cancel; /* For the wait. NULL on a thread that runs no handlers. */
    int program_fd;        /* The program's own wakeup descriptor, or -1. */
};

/* These return 0, or -1 with an exception set. */
int signals_set_up(void);
int signals_watch(struct signal_watch *watch);

/* Gives the program its wakeup descriptor back, with what it has missed. */
void signals_unwatch(const struct signal_watch *watch);

PyObject *signals_after_fork(PyObject *module, PyObject *unused);

#endif
