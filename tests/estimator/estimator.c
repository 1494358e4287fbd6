/* What each of the estimator's heuristics is for, on samples alone, with no policy and no host. */
#include "engine/model/estimator.h"

#include "tests/support/check.h"
#include "tests/support/each.h"

#define FAMILY 1000000

TestSuite(estimator, .timeout = 120);

static struct hywait__estimator estimator;
static struct hywait__job job = {.variant = 2, .family = FAMILY};
static struct hywait_forecast forecast;
static uint64_t seed = 1;

static double between(int64_t least, int64_t most)
{
    return (double)rig_random_between(&seed, least, most);
}

/* The job was pending at one poll and complete at the next. */
static void see_between(double pending_us, double complete_us)
{
    struct hywait__sample sample = {(float)(pending_us * US), (float)(complete_us * US),
                                    (float)((pending_us + complete_us) / 2 * US),
                                    .final_call_ns = -1};
    for (size_t i = 0; i < HYWAIT__FEATURES; i++)
        sample.features[i] = job.features[i];
    hywait__estimator_update(&estimator, &job, &sample);
}

static void see(double duration_us, int times)
{
    for (int i = 0; i < times; i++)
        see_between(duration_us - 1, duration_us + 1);
}

static const struct hywait_forecast *estimate(void)
{
    hywait__estimate(&estimator, &job, &forecast);
    return &forecast;
}

static double quantile_us(double done)
{
    return hywait_forecast_time(estimate(), done) / US;
}

static double done_by(double time_us)
{
    return hywait_forecast_done(estimate(), time_us * US);
}

/* A duration of 10 us for each unit of a feature that lies between 100 and 500. */
static void learn_line(size_t feature)
{
    for (int i = 0; i < 60; i++) {
        job.features[feature] = (float)between(100, 500);
        see(10 * job.features[feature] + between(-8, 8), 1);
    }
}

static double median_at_us(size_t feature, float value)
{
    job.features[feature] = value;
    return quantile_us(0.5);
}

TEST_EACH(estimator, a_line_follows_any_feature_to_a_little_beyond_its_range, HYWAIT__FEATURES)
{
    learn_line(*each);
    CHECK_BETWEEN(median_at_us(*each, 150), 1470, 1530);
    CHECK_BETWEEN(median_at_us(*each, 550), 5400, 5600);
    CHECK_BETWEEN(forecast.surprise, 0, 0.001);
}

Test(estimator, a_line_is_neither_followed_nor_trusted_far_beyond_it)
{
    learn_line(0);
    CHECK_BETWEEN(median_at_us(0, 1e6F), 5000, 6100);
    CHECK_BETWEEN(forecast.surprise, HYWAIT__DOUBTFUL, 1);
}

Test(estimator, an_argument_that_means_no_limit_does_not_flatten_the_line)
{
    learn_line(0);
    job.features[0] = 1e8F;
    see(3000, 1);
    job.features[0] = 200;
    see(2000, 1);
    CHECK_BETWEEN(median_at_us(0, 450), 4300, 4700);
}

Test(estimator, the_last_duration_follows_a_drift)
{
    for (int i = 0; i < 100; i++)
        see(1000 + 40 * i, 1);
    CHECK_BETWEEN(quantile_us(0.1), 4980, 5100);
}

/* The last duration would send the next forecast after every outlier. */
Test(estimator, the_constant_takes_over_again_once_a_step_is_past)
{
    for (int i = 0; i < 120; i++) {
        double duration_us = (i < 30 ? 1000 : 3000) + between(0, 50) / 100;
        see_between(duration_us, duration_us + 0.01);
    }
    see(500, 1);
    CHECK_BETWEEN(done_by(2000), 0, 0.7);
}

Test(estimator, a_few_samples_that_agree_are_sharp_but_not_yet_trusted)
{
    see(1000, 1);
    CHECK_BETWEEN(estimate()->surprise, 0.05, 1);
    see(1000, 1);
    CHECK_BETWEEN(quantile_us(0.05), 990, 1000);
    see(1000, HYWAIT__MATURE);
    CHECK_BETWEEN(estimate()->surprise, 0, 1e-6);
}

Test(estimator, a_wide_interval_is_bisected)
{
    see_between(1000, 3000);
    CHECK_BETWEEN(estimate()->poll_at_ns, 1900 * US, 2100 * US);
    see_between(2000, 3000);
    CHECK_BETWEEN(estimate()->poll_at_ns, 2400 * US, 2600 * US);
}

Test(estimator, an_unexplained_early_end_is_searched_for)
{
    see(4000, 50);
    see_between(0, 3000);
    see(4000, 1);
    CHECK_BETWEEN(estimate()->poll_at_ns, 1400 * US, 1600 * US);
    see(4000, 10);
    CHECK_EQUAL(estimate()->poll_at_ns, 0);
}

/* A waiter that only ever wakes after the end would never learn that the work had got shorter. */
Test(estimator, an_end_that_goes_unconfirmed_gets_a_poll_just_before_it)
{
    see(300, 50);
    CHECK_EQUAL(estimate()->poll_at_ns, 0);
    for (int i = 0; i < 8; i++)
        see_between(0, 310);
    CHECK_BETWEEN(estimate()->poll_at_ns, 290 * US, 300 * US);
}

Test(estimator, work_that_ended_long_before_a_poll_may_have_been_very_short)
{
    see(20000, 50);
    see_between(0, 4800);
    CHECK_BETWEEN(done_by(300) / done_by(4800), 0.25, 0.75);
}

Test(estimator, a_new_short_duration_may_overrun_without_being_the_old_one)
{
    see(20000, 50);
    see(1000, 2);
    CHECK_BETWEEN(done_by(1010), 0.8, 0.95);
    CHECK_BETWEEN(done_by(2000) - done_by(1050), 0.01, 0.1);
}

Test(estimator, surprises_that_never_last_are_hedged_less)
{
    double hedges[5];
    for (size_t i = 0; i < COUNT_OF(hedges); i++) {
        see(4000, 2 * HYWAIT__SAMPLES);
        see(1000, 1);
        hedges[i] = done_by(2000);
    }
    CHECK_BETWEEN(hedges[0], 0.5, 0.7);
    CHECK_BETWEEN(hedges[4], 0, 0.1);
}

Test(estimator, a_new_variant_borrows_from_a_reliable_family)
{
    for (; job.variant < 20; job.variant++)
        see(2000, 1);
    CHECK_BETWEEN(quantile_us(0.5), 1990, 2010);
    CHECK_BETWEEN(forecast.surprise, 0, 0.05);
    see_between(0, 10000);
    CHECK_BETWEEN(quantile_us(0.5), 1990, 2010);
}

Test(estimator, a_family_that_was_just_wrong_is_not_trusted)
{
    for (; job.variant < 20; job.variant++)
        see(job.variant < 19 ? 2000 : 500, 1);
    CHECK_BETWEEN(estimate()->surprise, HYWAIT__DOUBTFUL, 1);
}

Test(estimator, a_new_kernel_is_expected_to_be_like_other_new_ones)
{
    for (; job.variant < 20; job.variant++, job.family++)
        see(2000, 1);
    CHECK_BETWEEN(quantile_us(0.5), 1990, 2010);
    CHECK_BETWEEN(forecast.surprise, HYWAIT__DOUBTFUL, 1);
}

Test(estimator, a_flood_of_work_that_never_repeats_displaces_little)
{
    int kept = 0;
    for (job.variant = 2; job.variant < 102; job.variant++)
        see(5000, 5);
    for (; job.variant < 2 * (uint64_t)HYWAIT__MODELS; job.variant++)
        see(100, 1);
    for (job.variant = 2; job.variant < 102; job.variant++)
        kept += quantile_us(0.5) > 4000;
    CHECK_BETWEEN(kept, 90, 100);
}

Test(estimator, a_first_launch_is_soon_forgotten)
{
    see(700, 1);
    see(1000, HYWAIT__MATURE);
    CHECK_BETWEEN(quantile_us(0), 980, 1000);
}

Test(estimator, a_forecast_that_no_poll_confirms_is_checked_before_its_time)
{
    const struct hywait__sample vague = {0, 2000 * US, 900 * US, .final_call_ns = -1};
    for (int i = 0; i < 20; i++)
        hywait__estimator_update(&estimator, &job, &vague);
    CHECK_BETWEEN(estimate()->poll_at_ns, 1, 900 * US);
}
