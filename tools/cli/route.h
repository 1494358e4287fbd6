/* Getting the layer into the path of a program and its children, through their environment. */
#ifndef HYWAIT_TOOLS_CLI_ROUTE_H
#define HYWAIT_TOOLS_CLI_ROUTE_H

#include "tools/cli/loaders.h"

enum route_outcome {
    ROUTE_DIRECT,  /* The loaders have layers. */
    ROUTE_SWAPPED, /* One that has layers was put in front, and lists the same platforms. */
    ROUTE_BLOCKED  /* The program will run without hywait. */
};

struct route {
    enum route_outcome outcome;
    struct loader lacking, capable; /* Unless the route is direct. */
};

/*
 * Sets this process's environment for the program, which may be NULL for any program. If the route
 * is blocked, it prints why and how to mend it.
 */
struct route route_prepare(const char *program);

#endif
