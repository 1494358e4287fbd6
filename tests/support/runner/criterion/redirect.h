#ifndef HYWAIT_TESTS_SUPPORT_RUNNER_REDIRECT_H
#define HYWAIT_TESTS_SUPPORT_RUNNER_REDIRECT_H

#include "criterion.h"

void cr_redirect_stderr(void);
const char *runner_redirected_text(void);

#define cr_assert_stderr_eq_str(text, ...) \
    cr_assert_str_eq(runner_redirected_text(), text, __VA_ARGS__)

#endif
