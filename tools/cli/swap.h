/* A folder that puts a layer-capable loader in front of others, tried out before it is used. */
#ifndef HYWAIT_TOOLS_CLI_SWAP_H
#define HYWAIT_TOOLS_CLI_SWAP_H

#include <stddef.h>

#include "tools/cli/loaders.h"

struct swap {
    struct loader capable;
    const struct loader *displaced; /* Those that lack layers. */
    size_t count;
    bool preload; /* The program names a folder of its own, which the library path cannot beat. */
};

/* Changes the environment only if the platforms stay the same; otherwise prints why not. */
bool swap_loader(const struct swap *swap);

/* Puts the entry at the head of a list joined by ':'. */
void prepend_to_variable(const char *variable, const char *entry);

#endif
