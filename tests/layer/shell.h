/*
 * Running command lines as a user would, in an empty folder, with the simulated GPU. In them
 * $HYWAIT is the command, $BIN holds the test programs,
 * and `run` is `hywait run` with a JSON report.
 */
#ifndef HYWAIT_TESTS_LAYER_SHELL_H
#define HYWAIT_TESTS_LAYER_SHELL_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

/* Criterion loses track of a timeout when a shorter one follows, so all suites here share one. */
#define SHELL_TIMEOUT_S 200
#define SHELL_SUITE(name) \
    TestSuite(name, .init = shell_set_up, .fini = shell_tear_down, .timeout = SHELL_TIMEOUT_S)

#define assert_contains(text, part) cr_assert(strstr(text, part), "no '%s' in:\n%s", part, text)

struct outcome {
    int status; /* From waitpid. */
    char out[16384], err[16384];
};

void shell_set_up(void);
void shell_tear_down(void);

/* The outcome lasts until the next call. */
const struct outcome *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
const struct outcome *assert_exit(const struct outcome *outcome, int code);
const struct outcome *assert_silent(const struct outcome *outcome); /* And successful. */

/* A member of the last report, by a path such as "queues.0.waits". It must be there. */
json_t *reported(const char *path);
long long reported_number(const char *path);
const char *reported_text(const char *path);

#endif
