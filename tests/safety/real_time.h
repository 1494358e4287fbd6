/* What the tests that need real threads share. Each has a process of its own. */
#ifndef HYWAIT_TESTS_SAFETY_REAL_TIME_H
#define HYWAIT_TESTS_SAFETY_REAL_TIME_H

#include "tests/layer/shell.h"
#include "tests/support/check.h"
#include "tests/support/each.h"

#include <hywait/hywait.h>

#define REAL_TIME_SUITE(name) TestSuite(name, .timeout = SHELL_TIMEOUT_S)
/* So long that only something lost outlasts it, however busy the machine. */
#define PATIENCE_NS (20 * SECOND)

/* The ways to hear of an event's end without waiting for it. */
enum notifier {
    DROP_IN_CALLBACK, /* clSetEventCallback, which the policy has the drop-in take over. */
    LIBRARY_CALLBACK,
    PORT,
    THREADLESS_PORT,
    NOTIFIERS
};
#define CALLBACK_NOTIFIERS PORT

extern struct rig rig;

/* Has the loader put the layer in front of the simulated GPU. */
void open_with_drop_in(const char *quirks, const char *policy);
void open_with_notifier(const char *quirks, const char *policy, enum notifier notifier);

/* Has the counter raised when the event ends. */
void count_end(cl_event event, atomic_int *counter);
/* Waits until the counter has risen so far, draining the port if there is one. */
void await_ends(atomic_int *counter, int count);

#endif
