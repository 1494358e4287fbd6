/* Finding out which OpenCL loaders a program may get, without starting any driver. */
#ifndef HYWAIT_TOOLS_CLI_LOADERS_H
#define HYWAIT_TOOLS_CLI_LOADERS_H

#include <limits.h>
#include <stdbool.h>

#define LOADER_SONAME "libOpenCL.so.1"
#define LOADER_LINK_NAME "libOpenCL.so"

struct loader {
    char name[NAME_MAX + 1];
    char path[PATH_MAX]; /* Empty if there is none. */
    bool has_layers;
};

/* What dlopen gives for the name. */
struct loader loader_by_name(const char *name);

/* The one that the program, looked up in PATH, is linked to. It may be the program's own. */
struct loader loader_of_program(const char *program);

/* An installed loader that has layers, even if another hides it. */
struct loader loader_with_layers(void);

static inline bool loader_lacks_layers(const struct loader *loader)
{
    return *loader->path && !loader->has_layers;
}

#endif
