/* The names under which commands other than kernels are learned and reported. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_COMMANDS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_COMMANDS_H

#include "engine/internal.h"

enum command_kind {
    COMMAND_READ,
    COMMAND_WRITE,
    COMMAND_MAP,
    COMMAND_COPY,
    COMMAND_FILL,
    COMMAND_UNMAP,
    COMMAND_MARKER,
    COMMAND_OTHER,
    COMMAND_KINDS
};

/* The size is in bytes, or in pixels for an image. */
struct hywait__work command_work(enum command_kind kind, uint64_t size);

static inline uint64_t region_size(const size_t *region)
{
    return region ? (uint64_t)region[0] * region[1] * region[2] : 0;
}

#endif
