/* A queue's statistics, kept for each name and summed when they are read. */
#ifndef HYWAIT_ENGINE_CORE_STATS_H
#define HYWAIT_ENGINE_CORE_STATS_H

#include "engine/core/outcome.h"

#include <hywait/stats.h>

#define HYWAIT__TALLIES 256

/* Empty when count is 0. */
struct hywait__tallies {
    size_t count;
    size_t latest;
    const char *names[HYWAIT__TALLIES];
    struct hywait_stats of[HYWAIT__TALLIES];
};

/* Counts a wait under its work's name. Once the table is full, new names share the last row. */
void hywait__tally(struct hywait__tallies *tallies, const struct hywait__outcome *outcome,
                   int64_t late_ns);

/* The index'th row, or with NULL their total. The queue need not be attached. False past the end.
 */
bool hywait__read_stats(hywait_queue *queue, const size_t *index, struct hywait_stats *stats);

#endif
