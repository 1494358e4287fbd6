/* Questions to ask of a file before overwriting it. */
#ifndef HYWAIT_TOOLS_COMMON_FILES_H
#define HYWAIT_TOOLS_COMMON_FILES_H

#include <stdbool.h>

/* False if either path is NULL or names nothing. */
bool is_same_file(const char *path, const char *other);

/* Whether it is an executable binary or script. */
bool is_program(const char *path);

#endif
