/*
 * The part of Criterion that the suites use, for ThreadSanitizer, under which Criterion cannot
 * start. runner.c forks a process for each test.
 */
#ifndef HYWAIT_TESTS_SUPPORT_RUNNER_CRITERION_H
#define HYWAIT_TESTS_SUPPORT_RUNNER_CRITERION_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct criterion_test_params {
    size_t size;
    void *params;
    size_t length;
};

/* A test; or, with no name, the settings of a suite. */
struct runner_entry {
    const char *suite, *name;
    void (*run)(void);
    void (*run_with)(void *parameter);
    struct criterion_test_params (*parameters)(void);
    void (*init)(void), (*fini)(void);
    unsigned timeout;
    int signal; /* That must end it. */
    struct runner_entry *next;
};

void runner_add(struct runner_entry *entry);
void runner_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void runner_end_test(void);
_Noreturn void runner_skip_test(void);

#define RUNNER_ADD(id, ...)                                 \
    __attribute__((constructor)) static void add_##id(void) \
    {                                                       \
        static struct runner_entry entry = {__VA_ARGS__};   \
        runner_add(&entry);                                 \
    }

#define TestSuite(group, ...)                               \
    RUNNER_ADD(suite_##group, .suite = #group, __VA_ARGS__) \
    struct runner_entry

#define Test(group, title, ...)                                                                 \
    static void group##_##title##_test(void);                                                   \
    RUNNER_ADD(group##_##title, .suite = #group, .name = #title, .run = group##_##title##_test, \
               __VA_ARGS__)                                                                     \
    static void group##_##title##_test(void)

/* The message is optional, and begins with a literal format. */
#define RUNNER_CHECK(then, condition, ...) \
    ((condition) ? (void)0 : (runner_fail(__FILE__, __LINE__, " " __VA_ARGS__), then))
#define cr_assert(condition, ...) RUNNER_CHECK(runner_end_test(), condition, __VA_ARGS__)
#define cr_expect(condition, ...) RUNNER_CHECK((void)0, condition, __VA_ARGS__)

#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_assert_geq(a, b, ...) cr_assert((a) >= (b), __VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), __VA_ARGS__)
#define cr_expect_neq(a, b, ...) cr_expect((a) != (b), __VA_ARGS__)
#define cr_expect_lt(a, b, ...) cr_expect((a) < (b), __VA_ARGS__)
#define cr_expect_leq(a, b, ...) cr_expect((a) <= (b), __VA_ARGS__)
#define cr_expect_gt(a, b, ...) cr_expect((a) > (b), __VA_ARGS__)
#define cr_expect_geq(a, b, ...) cr_expect((a) >= (b), __VA_ARGS__)
#define cr_assert_fail(...) cr_assert(false, __VA_ARGS__)
#define cr_assert_not(a, ...) cr_assert(!(a), __VA_ARGS__)
#define cr_assert_null(a, ...) cr_assert((a) == NULL, __VA_ARGS__)
#define cr_assert_not_null(a, ...) cr_assert((a) != NULL, __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_str_empty(a, ...) cr_assert(*(a) == '\0', __VA_ARGS__)
#define cr_assert_arr_eq(a, b, size, ...) cr_assert(memcmp(a, b, size) == 0, __VA_ARGS__)
#define cr_assert_float_eq(a, b, margin, ...) \
    cr_assert(fabs((double)(a) - (double)(b)) <= (margin), __VA_ARGS__)

#define cr_log_info(...) (printf(__VA_ARGS__), putchar('\n'))
#define cr_skip_test(...) (cr_log_info("skipped: " __VA_ARGS__), runner_skip_test())

#endif
