/* The least that any schedule of polls and sleeps could cost on a workload. */
#ifndef HYWAIT_TOOLS_BENCH_BOUND_H
#define HYWAIT_TOOLS_BENCH_BOUND_H

#include "tools/bench/suite.h"

#define BOUND_SLEEP_LENGTHS 5

/* The CPU time that a sleep costs: straight between ascending lengths, and flat outside them. */
struct sleep_costs {
    double length_ns[BOUND_SLEEP_LENGTHS];
    double cpu_ns[BOUND_SLEEP_LENGTHS];
};

/* The mean of CPU + price * lateness, for a wait that ends at any one of the times. Sorts them. */
double bound_for_wait(double *ends_ns, size_t count, const struct sleep_costs *costs, double price);

/* Measures the host, and emits the workload's bound as cost_ns. */
void bound_measure(struct bench_cell *cell);

#endif
