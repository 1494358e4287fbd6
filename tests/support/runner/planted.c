/* Tests that the runner must fail, and one each that it must pass and skip. */
#include "tests/support/each.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(planted, .timeout = 60);

static int shared;
static atomic_bool written;

static void *write_shared(void *unused)
{
    shared++;
    atomic_store_explicit(&written, true, memory_order_relaxed);
    return unused;
}

Test(planted, race)
{
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, write_shared, NULL), 0);
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        continue;
    shared++;
    pthread_join(thread, NULL);
}

TEST_EACH(planted, assertion_in_the_second_case, 2)
{
    cr_assert_eq(*each, 0);
}

Test(planted, expectation)
{
    cr_expect_lt(getpid(), 0);
}

Test(planted, hang, .timeout = 1)
{
    pause();
}

Test(planted, missing_signal, .signal = SIGABRT)
{
}

Test(planted, skip)
{
    cr_skip_test("as planned");
}
