#include "tools/bench/suites.h"

extern const struct bench_suite wait_suite;
extern const struct bench_suite shapes_suite;

const struct bench_suite *const bench_suites[] = {
    &wait_suite,
    &shapes_suite,
    NULL,
};
