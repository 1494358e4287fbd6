#include "tools/bench/suites.h"

extern const struct bench_suite wait_suite;
extern const struct bench_suite shapes_suite;
extern const struct bench_suite power_suite;
extern const struct bench_suite overhead_suite;
extern const struct bench_suite scenarios_suite;
extern const struct bench_suite loop_suite;

const struct bench_suite *const bench_suites[] = {
    &wait_suite, &shapes_suite, &power_suite, &overhead_suite, &scenarios_suite, &loop_suite, NULL,
};
