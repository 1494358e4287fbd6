#include "tools/bench/suites.h"

extern const struct bench_suite wait_suite;
extern const struct bench_suite shapes_suite;
extern const struct bench_suite power_suite;
extern const struct bench_suite overhead_suite;
extern const struct bench_suite scenarios_suite;
extern const struct bench_suite loop_suite;
extern const struct bench_suite notify_suite;
extern const struct bench_suite feed_suite;
extern const struct bench_suite many_suite;
extern const struct bench_suite forecast_suite;

const struct bench_suite *const bench_suites[] = {
    &wait_suite,      &shapes_suite,   &power_suite,  &overhead_suite,
    &scenarios_suite, &loop_suite,     &notify_suite, &feed_suite,
    &many_suite,      &forecast_suite, NULL,
};
