#include "engine/model/schedule.h"

#include "engine/model/sleep_cost.h"

#include <math.h>
#include <string.h>

enum {
    BARE = 1,
    WARM_UP,
    SHORT_TAIL,
    TAIL,
    LONG_TAIL,
    ALL_SHALLOW
};

static const float tail_shares[HYWAIT__RANKS + 1] = {
    [SHORT_TAIL] = 0.15F, [TAIL] = 0.35F, [LONG_TAIL] = 0.6F, [ALL_SHALLOW] = 1};

/* Each starts with what is most often best on the H100's hosts, where an effect lasts some ms. */
static const struct scale {
    int64_t from_ns;
    int first_rank;
    int settling_waits, trial_waits;
    unsigned early_trials; /* These follow each other closely, so that short runs gain too. */
} scales[HYWAIT__SCALES] = {
    {0, ALL_SHALLOW, 0, 0, 0}, /* There is no room for both a deep sleep and a tail. */
    {400 * HYWAIT__US, ALL_SHALLOW, 8, 12, 0},
    {1500 * HYWAIT__US, ALL_SHALLOW, 4, 8, 4},
    {4500 * HYWAIT__US, TAIL, 2, 4, 4},
    {14 * HYWAIT__MS, TAIL, 1, 4, 4},
    {60 * HYWAIT__MS, WARM_UP, 1, 3, 0},
};

#define FEWEST_SAMPLES 8  /* Of the best, before a trial. */
#define MEMORY 16         /* Waits. */
#define COLDEST_NS 400e3F /* A longer delay is the program's own, or a stall. */
#define COLDER 1.3F /* Once the best costs so many times as much, the warmest is tried at once. */
#define LEAST_CREEP 1.02F
/* Between trials: a time that doubles with the losses, or enough to make the last loss this small.
 */
#define GAP_NS (250 * HYWAIT__MS)
#define EARLY_GAP_NS (30 * HYWAIT__MS)
#define RETREAT_GAP_NS (2 * HYWAIT__SECOND)
#define MOST_DOUBLINGS 4
#define REGRET_SHARE 0.001F
#define LONGEST_GAP_NS 30e9F

/*
 * Short sleeps take more power than their CPU time shows, so a low price takes no tail. Nor does
 * the longest work, which a cold start hardly slows; nor a host whose timers are too coarse.
 */
static int highest_rank(size_t scale, double price)
{
    bool has_tails =
        price >= 1 && scale + 1 < HYWAIT__SCALES &&
        2 * hywait__sleep_cost(HYWAIT__SHALLOW_NS, 0).overshoot_ns < HYWAIT__SHALLOW_NS;
    return has_tails ? ALL_SHALLOW : WARM_UP;
}

/*
 * Where even longer work does best with no tail, the host does not go cold. Where shorter work has
 * come to take little, so does this.
 */
static int first_rank(const struct hywait__schedules *schedules, size_t scale, int highest)
{
    const struct hywait__contest *contests = schedules->contests;
    /* A contest counts only if it could try as much. The shortest scale holds no trials. */
    for (size_t longer = scale + 1; longer + 1 < HYWAIT__SCALES; longer++)
        if (contests[longer].highest >= highest && contests[longer].best <= WARM_UP)
            return contests[longer].best;
    bool takes_little = scale > 1 && contests[scale - 1].highest >= highest &&
                        contests[scale - 1].best <= SHORT_TAIL;
    int rank = (int)hywait__min(scales[scale].first_rank, highest);
    return takes_little ? (int)hywait__min(rank, SHORT_TAIL) : rank;
}

struct hywait__schedule hywait__schedule_choose(struct hywait__schedules *schedules,
                                                int64_t expected_ns, double price)
{
    uint8_t scale = 0;
    while (scale + 1 < HYWAIT__SCALES && expected_ns >= scales[scale + 1].from_ns)
        scale++;
    struct hywait__contest *contest = &schedules->contests[scale];
    int highest = highest_rank(scale, price);
    if (contest->highest != highest) {
        int rank = first_rank(schedules, scale, highest);
        unsigned early_trials = scales[scale].early_trials;
        *contest =
            (struct hywait__contest){rank, rank, highest, .early_trials = early_trials,
                                     .until_trial_ns = early_trials ? EARLY_GAP_NS : 4 * GAP_NS};
    }
    int rank = scale ? contest->current : highest;
    return (struct hywait__schedule){tail_shares[rank], rank == WARM_UP, scale, (uint8_t)rank};
}

static void switch_to(struct hywait__contest *contest, int rank)
{
    contest->current = rank;
    contest->waits = 0;
    contest->trial_ns = contest->trial_cpu_ns = 0;
}

/* Its short sleeps alone may cost more than a whole wait does now. */
static bool could_win(const struct hywait__contest *contest, int rank, int64_t waited_ns)
{
    double sleeps = tail_shares[rank] * (double)waited_ns / HYWAIT__SHALLOW_NS;
    return sleeps * hywait__sleep_cost(HYWAIT__SHALLOW_NS, 0).cpu_ns <= contest->mean_ns;
}

/* Both extremes take turns with the neighbours, as on some hosts nothing between them helps. */
static int next_rival(struct hywait__contest *contest, int64_t waited_ns)
{
    int highest = contest->highest;
    while (highest > contest->best && !could_win(contest, highest, waited_ns))
        highest--;
    const int rivals[] = {highest, contest->best - 1, BARE, contest->best + 1};
    for (;; contest->turn++) {
        int rival = rivals[contest->turn % (sizeof rivals / sizeof *rivals)];
        if (rival != contest->best && rival >= BARE && rival <= highest)
            return rival;
    }
}

static void make_best(struct hywait__contest *contest, int rank, float mean_ns, float cpu_ns)
{
    contest->past[contest->best] =
        (struct hywait__past_cost){contest->mean_ns, contest->mean_cpu_ns};
    contest->best = rank;
    contest->mean_ns = mean_ns;
    contest->mean_cpu_ns = cpu_ns;
    contest->samples = FEWEST_SAMPLES / 2.0F;
    contest->previous_ns = 0;
    contest->losses = 0;
    memset(contest->gains_ns, 0, sizeof contest->gains_ns);
}

/*
 * Cold can take longer to build up than a trial lasts, and as long to wear off. So a schedule that
 * has come to cost more than a warmer one did gives way to it with no trial. One dear wait is not
 * enough, however far it moves the mean.
 */
static bool retreats(struct hywait__contest *contest, float cost_ns)
{
    int rank = contest->best;
    float least_ns = fminf(contest->mean_ns - contest->spread_ns / sqrtf(contest->samples),
                           fminf(cost_ns, contest->previous_ns));
    contest->previous_ns = cost_ns;
    for (int warmer = contest->best + 1; warmer <= contest->highest; warmer++) {
        if (contest->past[warmer].mean_ns > 0 && contest->past[warmer].mean_ns < least_ns) {
            least_ns = contest->past[warmer].mean_ns;
            rank = warmer;
        }
    }
    if (rank == contest->best)
        return false;
    contest->tried_at_ns = contest->mean_ns;
    make_best(contest, rank, least_ns, contest->past[rank].cpu_ns);
    switch_to(contest, rank);
    contest->early_trials = 0;
    contest->until_trial_ns = RETREAT_GAP_NS << hywait__min(contest->retreats++, MOST_DOUBLINGS);
    return true;
}

static void learn_best(struct hywait__contest *contest, float cost_ns, float cpu_ns,
                       int64_t waited_ns)
{
    contest->until_trial_ns -= waited_ns;
    contest->samples = fminf(contest->samples + 1, MEMORY);
    float miss_ns = cost_ns - contest->mean_ns;
    if (contest->samples > 1)
        contest->spread_ns += (fabsf(miss_ns) - contest->spread_ns) / (contest->samples - 1);
    contest->mean_ns += miss_ns / contest->samples;
    contest->mean_cpu_ns += (cpu_ns - contest->mean_cpu_ns) / contest->samples;
    if (contest->tried_at_ns > 0 && contest->mean_ns > COLDER * contest->tried_at_ns &&
        contest->best < contest->highest) {
        contest->turn = contest->losses = 0;
        contest->until_trial_ns = 0;
    }
    if (contest->samples < FEWEST_SAMPLES || retreats(contest, cost_ns) ||
        contest->until_trial_ns > 0)
        return;
    contest->tried_at_ns = contest->mean_ns;
    switch_to(contest, next_rival(contest, waited_ns));
}

/* A CUSUM test: the gains of a rival's trials add up, until they are beyond chance. */
static void end_trial(struct hywait__contest *contest, float samples)
{
    float trial_ns = contest->trial_ns / samples;
    float chance_ns = contest->spread_ns / sqrtf(samples);
    float *gain_ns = &contest->gains_ns[contest->current];
    float saved_ns = contest->mean_ns - trial_ns;
    /* A shorter tail can save only CPU time. Any more is the host's own change. */
    if (contest->current < contest->best && contest->best > WARM_UP)
        saved_ns = fminf(saved_ns, contest->mean_cpu_ns - contest->trial_cpu_ns / samples);
    *gain_ns = fmaxf(*gain_ns + saved_ns - chance_ns / 2, 0);
    contest->until_trial_ns = GAP_NS;
    if (*gain_ns > 2 * chance_ns) {
        contest->tried_at_ns = trial_ns;
        make_best(contest, contest->current, trial_ns, contest->trial_cpu_ns / samples);
        return;
    }
    /* A rival that shows promise keeps its turn. */
    if (*gain_ns == 0) {
        float regret_ns = (trial_ns - contest->mean_ns) * (float)contest->waits;
        int64_t gap_ns = GAP_NS << hywait__min(contest->losses++ / 2, MOST_DOUBLINGS);
        contest->until_trial_ns =
            hywait__max(gap_ns, (int64_t)fminf(regret_ns / REGRET_SHARE, LONGEST_GAP_NS));
        contest->turn++;
    }
    switch_to(contest, contest->best);
}

static void learn_rival(struct hywait__contest *contest, const struct scale *scale, float cost_ns,
                        float cpu_ns)
{
    int samples = contest->waits - scale->settling_waits;
    contest->trial_ns += cost_ns;
    contest->trial_cpu_ns += cpu_ns;
    bool is_lost = samples > 1 &&
                   contest->trial_ns > (float)samples * (contest->mean_ns + 3 * contest->spread_ns);
    if (!is_lost && samples != scale->trial_waits)
        return;
    end_trial(contest, (float)samples);
    if (contest->early_trials && --contest->early_trials)
        contest->until_trial_ns = EARLY_GAP_NS;
}

void hywait__schedule_judge(struct hywait__schedules *schedules, int64_t now_ns)
{
    struct hywait__last_wait *last = &schedules->last;
    const struct scale *scale = &scales[last->schedule.scale];
    struct hywait__contest *contest = &schedules->contests[last->schedule.scale];
    bool counts = last->schedule.scale && last->schedule.rank == contest->current;
    last->schedule.scale = 0;
    if (!counts)
        return;
    float turnaround_ns = (float)hywait__max(now_ns - last->ended_ns, 1);
    float least_ns = contest->turnaround_ns;
    contest->turnaround_ns =
        least_ns > 0 ? fminf(turnaround_ns, LEAST_CREEP * least_ns) : turnaround_ns;
    /* The device idles and the CPU works through all of it. The program's share is alike in all. */
    float cost_ns = last->cpu_ns +
                    (1 + last->price) * fminf(turnaround_ns, contest->turnaround_ns + COLDEST_NS);
    contest->waits += contest->waits < INT16_MAX;
    if (contest->waits <= scale->settling_waits)
        return;
    if (contest->current == contest->best)
        learn_best(contest, cost_ns, last->cpu_ns, last->ended_ns - last->began_ns);
    else
        learn_rival(contest, scale, cost_ns, last->cpu_ns);
}
