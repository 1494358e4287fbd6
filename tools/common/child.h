/*
 * Child processes with timeouts. Drivers do not survive fork, so a process that starts children
 * must not call OpenCL itself. A child dies with its parent.
 *
 * Functions return 0 or a negative errno: -ETIMEDOUT, or -EPIPE once the other side has gone.
 */
#ifndef HYWAIT_TOOLS_COMMON_CHILD_H
#define HYWAIT_TOOLS_COMMON_CHILD_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CHILD_NO_TIMEOUT INT64_C(-1)

struct child {
    pid_t pid;
    int channel; /* A socket to the child that carries whole messages. */
};

/* The child exits with what run returns. Its end of the channel stays open across an exec. */
int child_start(struct child *child, int (*run)(int channel, const void *argument),
                const void *argument);

int child_send(int channel, const void *message, size_t size);
int child_receive(int channel, void *message, size_t size, int64_t timeout_ns);

/* Ends the conversation without waiting, so that several children can leave at once. */
void child_dismiss(struct child *child);

/* Closes the channel, kills the child if it outstays the timeout, and returns its wait status. */
int child_finish(struct child *child, int64_t timeout_ns);

/* Runs a function in a child, on a copy of *result, and copies that back. */
int child_call(void (*run)(const void *argument, void *result), const void *argument, void *result,
               size_t result_size, int64_t timeout_ns);

/*
 * Runs the program at argv[0] with the "NAME=value" settings, a list that may be NULL, added to its
 * environment. Gives its standard output, cut to fit and terminated. -EPIPE means that it failed.
 */
int child_capture(const char *const *argv, const char *const *settings, char *output, size_t size,
                  int64_t timeout_ns);

#endif
