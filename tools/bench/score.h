/* Scoring hywait against the peers, from a report's rows. */
#ifndef HYWAIT_TOOLS_BENCH_SCORE_H
#define HYWAIT_TOOLS_BENCH_SCORE_H

#include "tools/bench/suite.h"

/* The methods and groups that scoring knows by name. */
#define SCORE_DRIVER "driver"
#define SCORE_NOISE "driver/again"
#define SCORE_BOUND "lower-bound"
#define SCORE_HEADLINE "balanced"
#define SCORE_DROP_IN "drop-in/finish"
#define SCORE_PEERS "peers"
#define SCORE_CURVE "curve"

/*
 * Gives, for each method, means over the workloads and its cost against the best peer's; and for
 * each workload, the library and the drop-in beside the best peer, the best published one and the
 * bound. A peer is taken, on each workload, at whichever timer slack costs less.
 */
json_t *score_report(const json_t *report);

/* False for a peer at its worse slack. */
bool score_counts_row(const json_t *report, const json_t *row);

/* Adds the score to the report, and prints both. */
void score_conclude(const struct bench_plan *plan, json_t *report);

#endif
