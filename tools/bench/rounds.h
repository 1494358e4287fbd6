/* Running a plan: a process for each method, measured in turn, round after round. */
#ifndef HYWAIT_TOOLS_BENCH_ROUNDS_H
#define HYWAIT_TOOLS_BENCH_ROUNDS_H

#include "tools/bench/worker.h"
#include "tools/devices/device.h"

struct bench_results {
    const struct bench_plan *plan;
    struct bench_sample *samples;
    char errors[BENCH_MAX_METHODS][BENCH_ERROR_SIZE]; /* Why a method stopped early, or empty. */
};

void bench_results_init(struct bench_results *results, const struct bench_plan *plan);
void bench_results_free(struct bench_results *results);
struct bench_sample *bench_result(const struct bench_results *results, size_t method,
                                  size_t workload, unsigned round);

/* The arguments are the command's own, ending with NULL, from which workers make the same plan. */
void bench_run_rounds(struct bench_results *results, const struct bench_choice *choice,
                      char *const *arguments);

#endif
