/* Which budgets the drop-in left unmet. A program cannot ask, so the report is read afterwards. */
#ifndef HYWAIT_TOOLS_BENCH_UNMET_H
#define HYWAIT_TOOLS_BENCH_UNMET_H

#include "tools/bench/rounds.h"

/* Emits unmet_budgets for a method that made one queue for each workload that it measured. */
void bench_read_unmet_budgets(struct bench_results *results, size_t method, int report_file);

#endif
