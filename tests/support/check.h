/*
 * Assertions that Criterion suites share. Give all suites of one program the same timeout: with
 * mixed ones, Criterion 2.4.1 drops some and leaks them.
 */
#ifndef HYWAIT_TESTS_SUPPORT_CHECK_H
#define HYWAIT_TESTS_SUPPORT_CHECK_H

#include "tests/support/rig.h"

#include <criterion/criterion.h>

/* These show the value that was found. */
#define CHECK_BETWEEN(value, least, most)                                                \
    do {                                                                                 \
        const __auto_type checked_value = (value);                                       \
        const __auto_type checked_least = (least);                                       \
        const __auto_type checked_most = (most);                                         \
        const double checked[] = {(double)checked_least, (double)checked_value,          \
                                  (double)checked_most};                                 \
        cr_assert(checked[0] <= checked[1] && checked[1] <= checked[2],                  \
                  "%s is %.10g, outside %.10g to %.10g", #value, checked[1], checked[0], \
                  checked[2]);                                                           \
    } while (0)
#define CHECK_EQUAL(value, expected)                                                \
    do {                                                                            \
        const long long found = (long long)(value), wanted = (long long)(expected); \
        cr_assert(found == wanted, "%s is %lld, not %lld", #value, found, wanted);  \
    } while (0)

#endif
