/* A queue's statistics, kept for each name and summed when they are read. */
#ifndef HYWAIT_ENGINE_CORE_STATS_H
#define HYWAIT_ENGINE_CORE_STATS_H

#include <hywait/stats.h>

#define HYWAIT__TALLIES 256

/* Empty when count is 0. */
struct hywait__tallies {
    size_t count;
    size_t latest;
    const char *names[HYWAIT__TALLIES];
    struct hywait_stats of[HYWAIT__TALLIES];
};

/* The index for an interned name. Once the table is full, new names share the last. */
size_t hywait__tally_for(struct hywait__tallies *tallies, const char *name);

#endif
