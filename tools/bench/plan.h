/* Turning the options into the list of what will run. */
#ifndef HYWAIT_TOOLS_BENCH_PLAN_H
#define HYWAIT_TOOLS_BENCH_PLAN_H

#include "tools/bench/suite.h"

/*
 * Has the suite plan, then keeps what the user's lists name and the baselines that it needs. Prints
 * why and returns false if a list is wrong. The plan points into storage that the next call reuses.
 */
bool bench_make_plan(struct bench_plan *plan, const struct bench_suite *suite,
                     const struct bench_options *options);

/* Its index, or method_count if the name is NULL or not in the plan. */
size_t bench_find_method(const struct bench_plan *plan, const char *name);

#endif
