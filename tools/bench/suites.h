/* Every suite that `hywait bench` can run. */
#ifndef HYWAIT_TOOLS_BENCH_SUITES_H
#define HYWAIT_TOOLS_BENCH_SUITES_H

#include "tools/bench/suite.h"

extern const struct bench_suite *const bench_suites[]; /* The default first; ends with NULL. */

#endif
