/*
 * Decides whether a long transfer is split into an enqueue and a sleeping wait. Some drivers make
 * that slower, or burn another thread meanwhile, so both ways are timed. Each transfer earns a
 * small credit; a split pays for the time that it loses, and is made only while there is credit.
 */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_SPLITTING_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_SPLITTING_H

#include <stdbool.h>

#include "engine/internal.h"

#define SPLITTING_SLOTS 8

/* What is known of transfers of one kind and size. */
struct split_history {
    uint64_t key;
    uint32_t wholes, splits_in_a_row;
    int64_t whole_ns, whole_cpu_ns;
    int64_t credit_ns;
};

struct splitting {
    struct split_history slots[SPLITTING_SLOTS];
    unsigned next;
};

struct split_history *splitting_find(struct splitting *splitting, const struct hywait__work *work);

/* True once such transfers have proved too short to sleep in. */
bool splitting_is_pointless(const struct split_history *history);
bool splitting_is_due(const struct split_history *history);

/* The CPU time is the whole process's. */
void splitting_learn(struct split_history *history, bool split, int64_t took_ns, int64_t cpu_ns);

#endif
