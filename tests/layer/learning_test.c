/* What the layer learns by itself: which arguments matter, and when to split a transfer. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "engine/os/os.h"
#include "tests/layer/shell.h"
#include "tools/dropin/arguments.h"
#include "tools/dropin/opencl/splitting.h"

TestSuite(learning, .init = arguments_start, .timeout = SHELL_TIMEOUT_S);

static struct argument_history history[ARGUMENTS_MAX];
static struct arguments arguments = {.history = history};

static struct argument_digest launch(uint32_t first, uint32_t second)
{
    arguments_set(&arguments, 0, sizeof first, &first);
    arguments_set(&arguments, 1, sizeof second, &second);
    return arguments_digest(&arguments);
}

Test(learning, a_counter_leaves_the_key_and_a_steady_argument_stays)
{
    for (uint32_t i = 0; i < 20; i++)
        launch(i, 7);
    uint64_t key = launch(20, 7).steady;
    cr_assert_eq(launch(21, 7).steady, key);
    cr_assert_neq(launch(22, 8).steady, key);
    cr_assert_eq(launch(23, 7).steady, key);
}

Test(learning, a_counter_that_stops_returns_to_the_key)
{
    for (uint32_t i = 0; i < 1000; i++)
        launch(i, 7);
    uint64_t restless_key = launch(1000, 7).steady;
    for (uint32_t i = 0; i < 20; i++)
        launch(1001, 7);
    cr_assert_neq(launch(1001, 7).steady, restless_key);
}

Test(learning, each_value_of_a_small_set_keeps_a_key_of_its_own)
{
    uint64_t keys[ARGUMENT_MEMORY];
    for (uint32_t i = 0; i < 100; i++) {
        uint32_t member = i % ARGUMENT_MEMORY;
        struct argument_digest digest = launch(100 + member, 0);
        if (i == member)
            keys[member] = digest.steady;
        cr_assert_eq(digest.steady, keys[member]);
        cr_assert(!member || digest.steady != keys[member - 1]);
    }
}

Test(learning, a_changing_size_is_a_better_measure_than_a_counter)
{
    for (uint32_t i = 1; i < 100; i++) {
        uint32_t size = 1000 + i * 37 % 101;
        float measure = launch(i, size).measure;
        cr_assert(i < 20 || measure == (float)size);
    }
}

Test(learning, rotating_handles_share_a_key)
{
    void *handles[] = {malloc(1), malloc(1), NULL};
    for (size_t i = 0; i < 3; i++) {
        arguments_set(&arguments, 0, sizeof *handles, &handles[i]);
        cr_expect_eq(arguments_digest(&arguments).steady, 0);
        free(handles[i]);
    }
    arguments_set(&arguments, 0, sizeof(uint64_t), &(uint64_t){4096});
    cr_assert_neq(arguments_digest(&arguments).steady, 0);
}

#define TRANSFERS 2000

static int count_splits(int64_t whole_ns, int64_t split_ns, int64_t split_cpu_ns)
{
    struct split_history transfers = {0};
    int splits = 0;
    for (int i = 0; i < TRANSFERS; i++) {
        bool split = splitting_is_due(&transfers);
        splitting_learn(&transfers, split, split ? split_ns : whole_ns,
                        split ? split_cpu_ns : whole_ns);
        splits += split;
    }
    return splits;
}

Test(learning, transfers_are_split_only_where_that_is_free_and_saves)
{
    const int64_t long_ns = 50 * HYWAIT__MS;
    cr_assert_gt(count_splits(long_ns, long_ns + 50 * HYWAIT__US, HYWAIT__MS), TRANSFERS * 9 / 10);
    cr_assert_lt(count_splits(long_ns, long_ns, long_ns), TRANSFERS / 50);
    cr_assert_eq(count_splits(HYWAIT__MS, HYWAIT__MS, 0), 0);
    for (int64_t lost_ns = long_ns / 100; lost_ns <= 4 * long_ns; lost_ns *= 2)
        cr_assert_lt(count_splits(long_ns, long_ns + lost_ns, 0) * lost_ns,
                     TRANSFERS * long_ns / 100);
}
