/* Running a program to its end as a child, while passing for it. */
#ifndef HYWAIT_TOOLS_CLI_SUPERVISE_H
#define HYWAIT_TOOLS_CLI_SUPERVISE_H

#include <stdbool.h>

/* Replaces this process with the program, or exits as a shell would: with 126 or 127. */
_Noreturn void become_program(char **argv);

/* What to do in the background, once both we and the processes that the program left have ended. */
struct follower {
    void (*finish)(void *argument);
    void *argument;
    bool needs_stderr;
};

struct ending {
    int status; /* From waitpid. */
    bool left_processes;
};

/* Runs the program, passing on the signals that were sent to us alone. */
struct ending supervise(char **argv, const struct follower *follower);

/* Whether that status is the one for a program that could not be run. */
bool failed_to_start(int status);

/* Ends this process as that status says: with the same code, or by the same signal. */
_Noreturn void end_like(int status);

#endif
