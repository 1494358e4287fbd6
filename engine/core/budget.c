#include "engine/core/budget.h"

#include "engine/model/sleep_cost.h"

#include <hywait/stats.h>

#include <math.h>

/* The waiter sees only part of what a wait costs the program, so it aims below the ceiling. */
#define AIM 0.7
#define GAIN 0.1
#define FIRST_GAIN 1.0
#define CAUTIOUS_PRICE 30.0 /* Where a lateness budget starts, to come down from. */
#define WIDEST_STEP 3.0     /* One stalled wait must not swing the price. */
#define MOST_STEERING 7.0
#define MEMORY 32 /* Waits. */
#define LEARNING_WAITS 4
#define LONGEST_PERIOD 4 /* Times the mean. */
#define ENQUEUE_NS 10e3  /* What a launch takes of the CPU, if the gap has room for it. */
#define TOLERANCE 1.2

static double late_limit_ns(const struct hywait__budget *budget)
{
    return fmin(budget->max_late_ns > 0 ? budget->max_late_ns : INFINITY,
                budget->max_slowdown > 0 ? budget->max_slowdown * budget->period_ns : INFINITY);
}

/* The first waits steer harder, to get near at once. */
static double steer(double steering, double spent, double limit, unsigned waits)
{
    double excess = fmin(spent / (AIM * limit) - 1, WIDEST_STEP);
    return fmin(fmax(steering + fmax(GAIN, FIRST_GAIN / sqrt(waits)) * excess, 0), MOST_STEERING);
}

static struct hywait__budget start(const struct hywait__spec *spec)
{
    double factor = hywait__has_late_budget(spec) ? fmax(CAUTIOUS_PRICE / spec->price, 1) : 1;
    return (struct hywait__budget){spec->policy,       spec->price,   spec->max_late_ns,
                                   spec->max_slowdown, spec->max_cpu, .raised = log(factor),
                                   .factor = factor};
}

void hywait__budgets_start(struct hywait__budgets *budgets, const struct hywait__spec *spec)
{
    budgets->of[0] = start(spec);
}

struct hywait__budget *hywait__budget_for(struct hywait__budgets *budgets,
                                          const struct hywait__spec *spec)
{
    if (!hywait__has_budget(spec))
        return NULL;
    struct hywait__budget *budget = budgets->of;
    for (; budget < budgets->of + HYWAIT__BUDGETS; budget++)
        if (budget->policy == spec->policy && budget->price == spec->price &&
            budget->max_late_ns == spec->max_late_ns &&
            budget->max_slowdown == spec->max_slowdown && budget->max_cpu == spec->max_cpu)
            return budget;
    budget = &budgets->of[1 + budgets->next_to_replace++ % (HYWAIT__BUDGETS - 1)];
    *budget = start(spec);
    return budget;
}

/* The gap between waits holds a cold enqueue and the program's own work: the guess bounds it. */
static double cold_in_gap(struct hywait__budget *budget, double gap_ns)
{
    budget->least_gap_ns =
        budget->least_gap_ns > 0 ? fmin(1.001 * budget->least_gap_ns, gap_ns) : gap_ns;
    return fmin(fmax(gap_ns - budget->least_gap_ns, budget->cold_ns), 4 * budget->cold_ns);
}

void hywait__budget_steer(struct hywait__budget *budget, const struct hywait__spending *spending)
{
    double gap_ns =
        budget->waits ? fmax((double)(spending->began_ns - budget->last_ended_ns), 0) : 0;
    double period_ns = gap_ns + (double)(spending->ended_ns - spending->began_ns);
    double cold_ns = cold_in_gap(budget, gap_ns);
    double late_ns = spending->late_ns + cold_ns;
    double cpu_ns = spending->cpu_ns + fmin(gap_ns, ENQUEUE_NS + 2 * cold_ns);
    budget->last_ended_ns = spending->ended_ns;
    budget->waits += budget->waits < 4 * MEMORY;
    /* The first waits go on learning the work, and say little of the ones to come. */
    double weight = 1 / fmin(fmax((double)budget->waits - LEARNING_WAITS, 1), MEMORY);
    budget->late_ns += weight * (late_ns - budget->late_ns);
    budget->cold_ns += weight * (spending->cold_ns - budget->cold_ns);
    budget->cpu_ns += weight * (cpu_ns - budget->cpu_ns);
    /* A pause in the program is no part of its loop, and buys no allowance. */
    period_ns = budget->waits > 1 ? fmin(period_ns, LONGEST_PERIOD * budget->period_ns) : period_ns;
    budget->period_ns += weight * (fmax(period_ns, 1) - budget->period_ns);

    budget->raised = steer(budget->raised, late_ns, late_limit_ns(budget), budget->waits);
    if (budget->max_cpu > 0)
        budget->lowered =
            steer(budget->lowered, cpu_ns, budget->max_cpu * budget->period_ns, budget->waits);
    budget->factor = exp(budget->raised - budget->lowered);
}

static uint32_t unmet_by(const struct hywait__budget *budget)
{
    uint32_t unmet = 0;
    if (budget->waits < MEMORY)
        return unmet;
    if (budget->max_late_ns > 0 && budget->late_ns > TOLERANCE * budget->max_late_ns)
        unmet |= HYWAIT_MAX_LATE;
    if (budget->max_slowdown > 0 &&
        budget->late_ns > TOLERANCE * budget->max_slowdown * budget->period_ns)
        unmet |= HYWAIT_MAX_SLOWDOWN;
    if (budget->max_cpu > 0 && budget->cpu_ns > TOLERANCE * budget->max_cpu * budget->period_ns)
        unmet |= HYWAIT_MAX_CPU;
    return unmet;
}

uint32_t hywait__budgets_unmet(const struct hywait__budgets *budgets,
                               const struct hywait__spec *spec)
{
    uint32_t unmet = 0;
    /* The engine sets no longer timer, but the host's may be too coarse. */
    if (spec->max_sleep_ns > 0 &&
        hywait__sleep_cost(0, 0).overshoot_ns > TOLERANCE * spec->max_sleep_ns)
        unmet |= HYWAIT_MAX_SLEEP;
    for (size_t i = 0; i < HYWAIT__BUDGETS; i++)
        unmet |= unmet_by(&budgets->of[i]);
    return unmet;
}
