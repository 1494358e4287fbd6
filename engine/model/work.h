/* What the estimator is told about one command. */
#ifndef HYWAIT_ENGINE_MODEL_WORK_H
#define HYWAIT_ENGINE_MODEL_WORK_H

#include "engine/os/os.h"

#define HYWAIT__MEASURES 2

struct hywait__work {
    const char *name; /* From hywait__intern, so the pointer identifies it. */
    uint64_t variant; /* A hash of what else may decide its duration: sizes, steady arguments. */
    /* Numbers that the duration may grow with: work-items or bytes; an ever-changing argument. */
    float measures[HYWAIT__MEASURES];
    bool is_kernel;
};

/*
 * The process's one lasting copy of a name, cut at 255 bytes. Lock-free. Never NULL: past 4096
 * names, or without memory, it gives "(other)".
 */
const char *hywait__intern(const char *name);

/* Describes a launch that the driver accepted. arguments is a hash of the steady ones, or 0. */
struct hywait__work hywait__kernel_work(const char *name, uint64_t arguments, unsigned dimensions,
                                        const size_t *global_size, const size_t *local_size);

/* Describes work that the user has named, with any text. */
struct hywait__work hywait__named_work(const char *name, uint64_t size);

/* Describes a transfer, or other work whose time grows with one size. */
struct hywait__work hywait__sized_work(const char *name, uint64_t size);

#endif
