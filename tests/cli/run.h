/* Running the built command from a test. */
#ifndef HYWAIT_TESTS_CLI_RUN_H
#define HYWAIT_TESTS_CLI_RUN_H

#include "tools/common/json.h"

extern char output[1 << 16];

/* The arguments go through a shell, and both streams land in output. Gives 0 or a negative errno.
 */
int hywait(const char *arguments);

size_t lines_of_output(void);

#endif
