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

/* One wait's, as struct hywait_stats describes them. */
struct hywait__lateness {
    int64_t late_ns, bound_ns, overslept_ns;
};

struct hywait__lateness hywait__lateness_of(const struct hywait__outcome *outcome, int64_t late_ns);

/* The time that a waiter slept and a spinning driver would have burnt: so not its oversleep. */
static inline int64_t hywait__saved_ns(int64_t waited_ns, int64_t slept_ns, int64_t cpu_ns,
                                       int64_t overslept_ns)
{
    return hywait__max(hywait__min(slept_ns, waited_ns - cpu_ns) - overslept_ns, 0);
}

void hywait__count_wait(struct hywait_stats *row, const struct hywait__outcome *outcome,
                        struct hywait__lateness lateness);

/* Counts a wait under its work's name. Once the table is full, new names share the last row. */
void hywait__tally(struct hywait__tallies *tallies, const struct hywait__outcome *outcome,
                   struct hywait__lateness lateness);

#endif
