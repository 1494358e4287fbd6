/* Durations from brackets: neither more jitter than the work had, nor less. */
#include "tests/trace/fixture.h"

#include <math.h>

#include "tools/common/random.h"
#include "tools/tune/durations.h"

#define BRACKETS 1000

TRACE_SUITE(durations);

static struct bracket brackets[BRACKETS];

/* Polls come every gap_ns, from a random start. */
static struct bracket observe(uint64_t kind, int64_t duration_ns, int64_t gap_ns, uint64_t *seed)
{
    int64_t least_ns = duration_ns - rig_random_between(seed, 0, gap_ns);
    return (struct bracket){kind, least_ns, least_ns + gap_ns, -1};
}

static double deviation_ns(double mean_ns)
{
    double squares = 0;
    for (size_t i = 0; i < BRACKETS; i++)
        squares += pow((double)brackets[i].chosen_ns - mean_ns, 2);
    return sqrt(squares / BRACKETS);
}

Test(durations, steady_work_stays_steady_under_rare_polls)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < BRACKETS; i++)
        brackets[i] = observe(i % 2, i % 2 ? 1000 * US : 1100 * US, 300 * US, &seed);
    choose_durations(brackets, BRACKETS);
    for (size_t i = 0; i < BRACKETS; i++)
        CHECK_BETWEEN(brackets[i].chosen_ns - (i % 2 ? 1000 * US : 1100 * US), -20 * US, 20 * US);
}

Test(durations, jitter_keeps_its_spread)
{
    uint64_t seed = 2;
    for (size_t i = 0; i < BRACKETS; i++)
        brackets[i] = observe(0, rig_random_between(&seed, 800 * US, 1200 * US), 300 * US, &seed);
    choose_durations(brackets, BRACKETS);
    CHECK_BETWEEN(deviation_ns(1e6) / (400e3 / sqrt(12)), 0.88, 1.12);
}

Test(durations, each_lies_in_its_own_bracket)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint64_t state = seed;
        size_t count = (size_t)rig_random_between(&state, 0, BRACKETS);
        for (size_t i = 0; i < count; i++)
            brackets[i] =
                observe(random_next(&state) % (seed + 1), rig_random_between(&state, 50, 100),
                        rig_random_between(&state, 0, 2) * 20, &state);
        choose_durations(brackets, count);
        for (size_t i = 0; i < count; i++)
            CHECK_BETWEEN(brackets[i].chosen_ns, brackets[i].least_ns, brackets[i].most_ns);
    }
}
