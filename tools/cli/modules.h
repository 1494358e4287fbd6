/* Finding what is installed with the command, under any prefix or in the build tree. */
#ifndef HYWAIT_TOOLS_CLI_MODULES_H
#define HYWAIT_TOOLS_CLI_MODULES_H

#include <limits.h>
#include <stdbool.h>

#define MODULE_SIMGPU "libhywait-simgpu.so"
#define MODULE_LAYER "libhywait-layer.so"

/* Each gives an absolute path, or prints why it cannot and returns false. */
bool find_own_executable(char path[PATH_MAX]);
bool find_module(const char *name, char path[PATH_MAX]);

#endif
