#ifndef HYWAIT_TESTS_SUPPORT_RUNNER_PARAMETERIZED_H
#define HYWAIT_TESTS_SUPPORT_RUNNER_PARAMETERIZED_H

#include "criterion.h"

#define cr_make_param_array(type, array, count) \
    ((struct criterion_test_params){sizeof(type), array, count})

#define ParameterizedTestParameters(group, title) \
    static struct criterion_test_params group##_##title##_parameters(void)

#define ParameterizedTest(parameter, group, title, ...)                                        \
    static void group##_##title##_test(parameter);                                             \
    static void group##_##title##_call(void *given)                                            \
    {                                                                                          \
        group##_##title##_test(given);                                                         \
    }                                                                                          \
    RUNNER_ADD(group##_##title, .suite = #group, .name = #title,                               \
               .run_with = group##_##title##_call, .parameters = group##_##title##_parameters, \
               __VA_ARGS__)                                                                    \
    static void group##_##title##_test(parameter)

#endif
