#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "engine/os/os.h"
#include "tools/common/child.h"

#define AMPLE_NS (60 * HYWAIT__SECOND)

TestSuite(child, .timeout = 120);

static void add(const void *argument, void *result)
{
    *(int *)result += *(const int *)argument;
}

static void hang(const void *argument, void *result)
{
    (void)argument;
    (void)result;
    pause();
}

static void die(const void *argument, void *result)
{
    add(argument, result);
    raise(SIGKILL);
}

Test(child, a_call_brings_back_its_result)
{
    int two = 2, sum = 40;
    cr_assert_eq(child_call(add, &two, &sum, sizeof sum, AMPLE_NS), 0);
    cr_assert_eq(sum, 42);
}

Test(child, a_hang_and_a_death_are_told_apart)
{
    int two = 2, sum = 40;
    cr_assert_eq(child_call(hang, &two, &sum, sizeof sum, 20 * HYWAIT__MS), -ETIMEDOUT);
    cr_assert_eq(child_call(die, &two, &sum, sizeof sum, AMPLE_NS), -EPIPE);
    cr_assert_eq(sum, 40);
}

Test(child, a_program_gets_its_settings_and_its_output_is_cut_to_fit)
{
    const char *const argv[] = {"/bin/sh", "-c", "echo $WORD", NULL};
    const char *const settings[] = {"WORD=abcdefgh", NULL};
    char output[5];
    cr_assert_eq(child_capture(argv, settings, output, sizeof output, AMPLE_NS), 0);
    cr_assert_str_eq(output, "abcd");
}
