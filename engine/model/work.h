/* What the estimator is told about one command. */
#ifndef HYWAIT_ENGINE_MODEL_WORK_H
#define HYWAIT_ENGINE_MODEL_WORK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

static inline uint64_t hywait__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ (hash >> 29);
}

/* Describes a launch that the driver accepted. arguments is a hash of the steady ones, or 0. */
struct hywait__work hywait__kernel_work(const char *name, uint64_t arguments, unsigned dimensions,
                                        const size_t *global_size, const size_t *local_size);

/* Describes a transfer, or other work whose time grows with one size. */
struct hywait__work hywait__sized_work(const char *name, uint64_t size);

#endif
