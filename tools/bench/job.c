#include "tools/bench/job.h"

#include "tools/common/random.h"

#include <math.h>

#define LAUNCH_NS 10e3 /* Roughly what a launch adds; it only sizes cells. */
#define MEAN_STEPS 256
#define LEAST_MEASURED 5
#define MOST_MEASURED 1000000
#define MOST_NEW_KERNELS JOB_FULL_CELL_STEPS /* In a round, as each has to be compiled. */

/* The first warm-up lets the slowest learner among the peers, pas, settle. */
#define LEAST_FIRST_WARM_UP 16
#define LEAST_LATER_WARM_UP 1

#define STEPS_PER_LEVEL 32
#define DRIFT_PERIOD 200
#define MANY_KERNELS 24

/* Keeps apart the random numbers that one launch draws. */
enum stream {
    CHOICE,
    RADIUS,
    ANGLE,
    LEVEL
};

static uint64_t mix(uint64_t x)
{
    return random_next(&x);
}

/* Strictly between 0 and 1. */
static double uniform(const struct job *job, enum stream stream, uint64_t number)
{
    return ((double)(mix(mix(mix(job->seed) + stream) + number) >> 12) + 0.5) / 0x1p52;
}

static double normal(const struct job *job, uint64_t number)
{
    return sqrt(-2 * log(uniform(job, RADIUS, number))) *
           cos(2 * M_PI * uniform(job, ANGLE, number));
}

/* Between 1 / reach and reach, evenly in the logarithm. */
static double level(const struct job *job, uint64_t number, double reach)
{
    return pow(reach, 2 * uniform(job, LEVEL, number) - 1);
}

static size_t choose(const struct job *job, uint64_t number, size_t count)
{
    return (size_t)(uniform(job, CHOICE, number) * (double)count);
}

static struct launch lasting(const struct job *job, size_t kernel, double times_base)
{
    return (struct launch){kernel, llround(job->base_ns * times_base), .items = 1};
}

static struct launch draw_steady(const struct job *job, uint64_t number)
{
    (void)number;
    return lasting(job, 0, 1);
}

static struct launch draw_jitter(const struct job *job, uint64_t number)
{
    return lasting(job, 0, 1 + 0.05 * normal(job, number));
}

static struct launch draw_heavy_tail(const struct job *job, uint64_t number)
{
    return lasting(job, 0, exp(0.8 * normal(job, number)));
}

static struct launch draw_two_modes(const struct job *job, uint64_t number)
{
    return lasting(job, 0, choose(job, number, 2) ? 1.7 : 0.3);
}

static struct launch draw_three_kernels(const struct job *job, uint64_t number)
{
    static const double durations[] = {0.1, 0.6, 2.3};
    size_t kernel = choose(job, number, BENCH_COUNT(durations));
    return lasting(job, kernel, durations[kernel]);
}

/* Low and high levels alternate, so that each change is one of at least 1.7 times. */
static struct launch draw_steps(const struct job *job, uint64_t number)
{
    uint64_t stretch = number / STEPS_PER_LEVEL;
    return lasting(job, 0, (stretch % 2 ? 1.7 : 0.5) * level(job, stretch, 1.4));
}

static struct launch draw_drift(const struct job *job, uint64_t number)
{
    double phase = (double)number / DRIFT_PERIOD + uniform(job, LEVEL, 0);
    return lasting(job, 0, 1 + 0.4 * sin(2 * M_PI * phase));
}

static struct launch draw_first_ever(const struct job *job, uint64_t number)
{
    return lasting(job, 0, level(job, number, 8));
}

static struct launch draw_outliers(const struct job *job, uint64_t number)
{
    size_t lot = choose(job, number, 50);
    return lasting(job, 0, lot == 0 ? 10 : lot == 1 ? 0.2 : 1);
}

static struct launch draw_many_kernels(const struct job *job, uint64_t number)
{
    size_t kernel = choose(job, number, MANY_KERNELS);
    return lasting(job, kernel, level(job, kernel, 6));
}

static struct launch draw_in_turn(const struct job *job, uint64_t number)
{
    size_t kernel = number % job->shape->launches;
    return lasting(job, kernel, level(job, kernel, 3));
}

static struct launch draw_sized(const struct job *job, uint64_t number)
{
    size_t items = 8 + choose(job, number, 113);
    struct launch launch = lasting(job, 0, (double)items / 64);
    launch.items = items;
    return launch;
}

static struct launch draw_host_work(const struct job *job, uint64_t number)
{
    struct launch launch = lasting(job, 0, 1);
    launch.host_work_ns = llround(0.8 * job->base_ns * uniform(job, CHOICE, number));
    return launch;
}

#define ONE_LAUNCH .launches = 1, .queues = 1
const struct shape steady_shape = {draw_steady, 1, ONE_LAUNCH, .in_argument = true,
                                   .cell_share = 1};
const struct shape jitter_shape = {draw_jitter, 1, ONE_LAUNCH, .unforeseeable = true,
                                   .cell_share = 1.25};
const struct shape heavy_tail_shape = {draw_heavy_tail, 1, ONE_LAUNCH, .unforeseeable = true,
                                       .cell_share = 1.75};
const struct shape two_modes_shape = {draw_two_modes, 1, ONE_LAUNCH, .unforeseeable = true,
                                      .cell_share = 1.5};
const struct shape three_kernels_shape = {draw_three_kernels, 3, ONE_LAUNCH, .in_argument = true,
                                          .cell_share = 1.25};
const struct shape steps_shape = {draw_steps, 1, ONE_LAUNCH, .cell_share = 2};
const struct shape drift_shape = {draw_drift, 1, ONE_LAUNCH, .cell_share = 2};
const struct shape first_ever_shape = {draw_first_ever, 0, ONE_LAUNCH, .unforeseeable = true,
                                       .cell_share = 1};
const struct shape outliers_shape = {draw_outliers, 1, ONE_LAUNCH, .unforeseeable = true,
                                     .cell_share = 2};
const struct shape many_kernels_shape = {draw_many_kernels, MANY_KERNELS, ONE_LAUNCH,
                                         .cell_share = 2};
const struct shape sized_shape = {draw_sized, 1, ONE_LAUNCH, .cell_share = 1.5};
const struct shape host_work_shape = {draw_host_work, 1, ONE_LAUNCH, .cell_share = 1};
const struct shape chain_shape = {draw_in_turn, 4, .launches = 4, .queues = 1, .cell_share = 1};
const struct shape two_queues_shape = {
    draw_in_turn, 2, .launches = 2, .queues = 2, .in_argument = true, .cell_share = 1};

struct job job_of(const struct bench_workload *workload, const struct bench_options *options)
{
    uint64_t seed = options->seed;
    for (const char *letter = workload->name; *letter; letter++)
        seed = mix(seed) + (unsigned char)*letter;
    return (struct job){workload->data, (double)workload->duration_ns * options->scale, seed};
}

int64_t job_step_ns(const struct job *job, uint64_t step)
{
    const struct shape *shape = job->shape;
    int64_t step_ns = 0;
    for (size_t i = 0; i < shape->launches; i++) {
        int64_t duration_ns = shape->draw(job, step * shape->launches + i).duration_ns;
        step_ns = shape->queues > 1 ? hywait__max(step_ns, duration_ns) : step_ns + duration_ns;
    }
    return step_ns;
}

int64_t job_host_work_ns(const struct job *job, uint64_t step)
{
    return job->shape->draw(job, (step + 1) * job->shape->launches - 1).host_work_ns;
}

static size_t steps_in(const struct job *job, double time_ns, size_t least)
{
    double mean_ns = LAUNCH_NS;
    for (uint64_t step = 0; step < MEAN_STEPS; step++)
        mean_ns += (double)job_step_ns(job, step) / MEAN_STEPS;
    double most = job->shape->kernels ? MOST_MEASURED : MOST_NEW_KERNELS;
    return (size_t)fmin(fmax(time_ns * job->shape->cell_share / mean_ns, (double)least), most);
}

struct segment job_segment(const struct job *job, int64_t cell_ns, unsigned round)
{
    int64_t least = JOB_FULL_CELL_STEPS * hywait__min(cell_ns, JOB_FULL_CELL_NS) / JOB_FULL_CELL_NS;
    size_t measured = steps_in(job, (double)cell_ns, (size_t)hywait__max(least, LEAST_MEASURED));
    size_t first_warm_up = steps_in(job, 0.6 * (double)cell_ns, LEAST_FIRST_WARM_UP);
    size_t later_warm_up = steps_in(job, 0.05 * (double)cell_ns, LEAST_LATER_WARM_UP);
    if (round == 0)
        return (struct segment){0, first_warm_up, measured};
    uint64_t first = first_warm_up + measured + (uint64_t)(round - 1) * (later_warm_up + measured);
    return (struct segment){first, later_warm_up, measured};
}
