/* A Criterion test that runs once for each index below a count, given as *each. */
#ifndef HYWAIT_TESTS_SUPPORT_EACH_H
#define HYWAIT_TESTS_SUPPORT_EACH_H

#include <criterion/parameterized.h>

#define TEST_EACH(suite, name, count)                       \
    ParameterizedTestParameters(suite, name)                \
    {                                                       \
        static size_t indices[count];                       \
        for (size_t i = 0; i < (count); i++)                \
            indices[i] = i;                                 \
        return cr_make_param_array(size_t, indices, count); \
    }                                                       \
    ParameterizedTest(const size_t *each, suite, name)

#endif
