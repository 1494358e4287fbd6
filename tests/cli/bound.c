#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "tools/bench/bound.h"

#define ENDS 6
#define SLEEP_CPU 10.0
#define PRICE 3.0

TestSuite(bound, .timeout = 120);

static const struct sleep_costs costs = {{1, 2, 3, 4, 5},
                                         {SLEEP_CPU, SLEEP_CPU, SLEEP_CPU, SLEEP_CPU, SLEEP_CPU}};

Test(bound, a_known_end_costs_a_spin_or_one_sleep)
{
    cr_assert_float_eq(bound_for_wait((double[]){4}, 1, &costs, PRICE), 4, 1e-9);
    cr_assert_float_eq(bound_for_wait((double[]){4000}, 1, &costs, PRICE), SLEEP_CPU, 1e-9);
}

/* Plays a schedule whose base-3 digits say for each end: pass it, spin to it, or sleep to it. */
static double cost_of_schedule(const double *ends, unsigned schedule, double end)
{
    double now = 0, cost = 0;
    for (size_t i = 0; i < ENDS; i++, schedule /= 3) {
        if (schedule % 3 == 0)
            continue;
        bool spins = schedule % 3 == 1;
        cost += spins ? fmin(ends[i], end) - now : SLEEP_CPU;
        now = ends[i];
        if (now >= end)
            return cost + (spins ? 0 : PRICE * (now - end));
    }
    return INFINITY;
}

Test(bound, it_equals_the_best_of_every_schedule)
{
    unsigned seed = 1, schedules = (unsigned)pow(3, ENDS);
    for (int trial = 0; trial < 100; trial++) {
        double ends[ENDS], least = INFINITY;
        for (size_t i = 0; i < ENDS; i++)
            ends[i] = 1 + rand_r(&seed) % (10 + trial);
        double bound = bound_for_wait(ends, ENDS, &costs, PRICE);
        for (unsigned schedule = 0; schedule < schedules; schedule++) {
            double mean = 0;
            for (size_t i = 0; i < ENDS; i++)
                mean += cost_of_schedule(ends, schedule, ends[i]) / ENDS;
            least = fmin(least, mean);
        }
        cr_assert_float_eq(bound, least, 1e-9);
    }
}
