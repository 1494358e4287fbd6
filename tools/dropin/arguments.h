/*
 * Which of a kernel's arguments may tell its duration. One that is steady, or comes from a small
 * set, belongs in the estimator's key. One that is nearly always new, such as a counter or a seed,
 * would make every key new, so at most one such becomes a measure instead.
 * Handles count as neither.
 */
#ifndef HYWAIT_TOOLS_DROPIN_ARGUMENTS_H
#define HYWAIT_TOOLS_DROPIN_ARGUMENTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARGUMENTS_MAX 64 /* Later ones are not looked at. */
#define ARGUMENT_MEMORY 8

/* Shared by all kernels of one name. Threads that race here only blur the statistics. */
struct argument_history {
    _Atomic uint32_t recent[ARGUMENT_MEMORY]; /* Folded values. */
    _Atomic uint8_t newest;
    _Atomic uint8_t novelty; /* How often the value is new, out of 255. */
    atomic_bool restless;    /* Nearly always new. */
    atomic_bool falls;       /* It has been seen to go down, as counters do not. */
    atomic_bool is_number;   /* It has had a value that no handle has. */
};

/* What one kernel object's arguments are set to. */
struct arguments {
    uint64_t scalars;  /* A bit for each that is not a handle. */
    uint64_t handles;  /* A bit for each that may be one. */
    uint64_t integers; /* A bit for each that may be a count. */
    struct argument_history *history;
    atomic_uint launches;
    uint64_t values[ARGUMENTS_MAX];
};

struct argument_digest {
    uint64_t steady; /* A hash. */
    float measure;   /* Or 0. */
};

void arguments_start(void);

/* Takes a value that the driver accepted. The history must reach to the index. */
void arguments_set(struct arguments *arguments, unsigned index, size_t size, const void *value);

/* Learns from a launch. */
struct argument_digest arguments_digest(struct arguments *arguments);

#endif
