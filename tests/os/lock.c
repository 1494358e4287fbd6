#include "engine/os/lock.h"

#include "tests/support/check.h"

#include <hywait/base.h>

#include <pthread.h>
#include <signal.h>

#define THREADS 4
#define ROUNDS 20000

TestSuite(lock, .timeout = 120);

static struct hywait__lock lock;
static struct hywait__condition changed;
static unsigned count; /* Under the lock. */
static atomic_bool done;

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE_OK(pthread_create(&thread, NULL, run, argument));
    return thread;
}

static void run_together(void *(*run)(void *))
{
    pthread_t threads[THREADS];
    unsigned numbers[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        numbers[i] = i;
        threads[i] = start(run, &numbers[i]);
    }
    for (unsigned i = 0; i < THREADS; i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
}

static void *add_up(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        hywait__lock(&lock);
        unsigned before = count;
        if (i % 500 == 0)
            rig_sleep(50 * US);
        count = before + 1;
        hywait__unlock(&lock);
    }
    return unused;
}

Test(lock, one_thread_holds_it_at_a_time)
{
    run_together(add_up);
    CHECK_EQUAL(count, THREADS * ROUNDS);
    CHECK_EQUAL(lock.word, 0);
}

static void *take_turns(void *number)
{
    hywait__lock(&lock);
    for (int i = 0; i < 200; i++) {
        while (count % THREADS != *(unsigned *)number)
            hywait__condition_wait(&changed, &lock, HYWAIT_FOREVER);
        count++;
        hywait__condition_broadcast(&changed);
    }
    hywait__unlock(&lock);
    return NULL;
}

Test(lock, a_condition_loses_no_wake_up)
{
    run_together(take_turns);
    CHECK_EQUAL(count, THREADS * 200);
}

Test(lock, a_thread_that_left_it_held_carries_on)
{
    hywait__lock(&lock);
    int64_t sleeps = hywait__thread_sleeps();
    hywait__lock(&lock);
    CHECK_BETWEEN(hywait__thread_sleeps() - sleeps, 0, 5); /* Taking it over would take 40. */
    hywait__unlock(&lock);
    CHECK_EQUAL(lock.word, 0);
}

static void *take_and_keep(void *unused)
{
    hywait__lock(&lock);
    done = true;
    return unused;
}

static void ignore(int number)
{
    (void)number;
}

Test(lock, it_is_taken_over_after_two_seconds_even_under_a_stream_of_signals)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ignore}, NULL);
    hywait__lock(&lock);
    int64_t began_ns = rig_now();
    pthread_t heir = start(take_and_keep, NULL);
    for (; !done; rig_sleep(5 * MS)) {
        cr_assert_lt(rig_now() - began_ns, 30 * SECOND);
        pthread_kill(heir, SIGUSR2);
    }
    cr_assert_geq(rig_now() - began_ns, 2 * SECOND);
    REQUIRE_OK(pthread_join(heir, NULL));
    hywait__unlock(&lock);
    cr_assert_neq(lock.word, 0, "its old holder opened it");
}

/* To a waiter, a holder that lets go and at once has it again shows only as a wake-up. */
Test(lock, it_is_not_taken_from_a_holder_that_keeps_letting_go)
{
    hywait__lock(&lock);
    pthread_t waiter = start(take_and_keep, NULL);
    for (int i = 0; i < 25; i++) {
        rig_sleep(100 * MS);
        hywait__futex_wake(&lock.word);
    }
    cr_assert_not(done);
    hywait__unlock(&lock);
    REQUIRE_OK(pthread_join(waiter, NULL));
}
