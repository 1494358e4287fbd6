/* The seeded workloads, and how lateness is taken from them. */
#include <criterion/criterion.h>
#include <math.h>

#include "tools/bench/job.h"
#include "tools/bench/runner.h"

#define DRAWS 20000

TestSuite(job, .timeout = 120);

static struct job job_with(const struct shape *shape, uint64_t seed, double scale)
{
    return job_of(&(struct bench_workload){"test", HYWAIT__MS, .data = shape},
                  &(struct bench_options){.seed = seed, .scale = scale});
}

Test(job, a_seed_fixes_the_job_and_a_scale_stretches_it)
{
    struct job job = job_with(&heavy_tail_shape, 1, 1), doubled = job_with(&heavy_tail_shape, 1, 2);
    struct job reseeded = job_with(&heavy_tail_shape, 2, 1);
    for (uint64_t step = 0; step < 100; step++) {
        cr_assert(llabs(job_step_ns(&doubled, step) - 2 * job_step_ns(&job, step)) <= 1);
        cr_assert_neq(job_step_ns(&reseeded, step), job_step_ns(&job, step));
    }
}

Test(job, jitter_is_five_percent)
{
    struct job job = job_with(&jitter_shape, 3, 1);
    double variance = 0;
    for (uint64_t step = 0; step < DRAWS; step++)
        variance += pow((double)job_step_ns(&job, step) / job.base_ns - 1, 2) / DRAWS;
    cr_assert_float_eq(sqrt(variance), 0.05, 0.002);
}

Test(job, rounds_continue_the_job_without_gap_or_overlap)
{
    struct job job = job_with(&drift_shape, 1, 1);
    uint64_t next = 0;
    for (unsigned round = 0; round < 4; round++) {
        struct segment segment = job_segment(&job, 40 * HYWAIT__MS, round);
        cr_assert(segment.first == next && segment.warm_up > 0 && segment.measured > 0);
        next += segment.warm_up + segment.measured;
    }
}

static struct bench_sample sample_of(size_t waits, int64_t wall_ns, double first_four_ns)
{
    struct bench_sample sample = {0};
    bench_emit_usage(&sample, (struct bench_usage){wall_ns, (int64_t)waits * 7, 0}, waits);
    bench_emit(&sample, "waits", (double)waits);
    bench_emit(&sample, "_ns_at_4", first_four_ns);
    return sample;
}

Test(job, a_run_that_was_cut_short_is_compared_over_the_part_that_it_ran)
{
    struct bench_sample driver = sample_of(100, 10000, 80), slow = sample_of(4, 4080, 4080);
    runner_compare(&slow, &driver);
    cr_assert_float_eq(bench_metric(&slow, "late_ns"), 1000, 1e-9);
    cr_assert_float_eq(bench_metric(&slow, "cost_ns"), 10007, 1e-9);
}

Test(job, being_early_earns_nothing)
{
    struct bench_sample driver = sample_of(100, 10000, 80), early = sample_of(100, 9000, 80);
    runner_compare(&early, &driver);
    cr_assert_float_eq(bench_metric(&early, "late_ns"), -10, 1e-9);
    cr_assert_float_eq(bench_metric(&early, "cost_ns"), 7, 1e-9);
}
