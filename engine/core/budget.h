/* Steering a queue's price of lateness so that its budgets hold. They are ceilings, not targets. */
#ifndef HYWAIT_ENGINE_CORE_BUDGET_H
#define HYWAIT_ENGINE_CORE_BUDGET_H

#include "engine/core/spec.h"

struct hywait__budget {
    /* From the policy. */
    const struct hywait_policy *policy;
    double price, max_late_ns, max_slowdown, max_cpu;

    unsigned waits;
    double raised;  /* The logarithm of what the lateness budgets multiply the price by, */
    double lowered; /* and of what the CPU budget divides it by. */
    double factor;  /* What both together multiply it by. */
    int64_t last_ended_ns;
    double least_gap_ns; /* Between waits: the program at its warmest. */
    /* Recent means, for each wait. */
    double late_ns;
    double cpu_ns;
    double cold_ns;
    double period_ns;
};

static inline bool hywait__has_late_budget(const struct hywait__spec *spec)
{
    return spec->max_late_ns > 0 || spec->max_slowdown > 0;
}

static inline bool hywait__has_budget(const struct hywait__spec *spec)
{
    return hywait__has_late_budget(spec) || spec->max_cpu > 0;
}

#define HYWAIT__BUDGETS 8

/* A queue's own, then those of the policies that single waits have named. All zero has none. */
struct hywait__budgets {
    struct hywait__budget of[HYWAIT__BUDGETS];
    unsigned next_to_replace;
};

void hywait__budgets_start(struct hywait__budgets *budgets, const struct hywait__spec *spec);

/* The budget that the waits under such a policy share, or NULL if it sets none. */
struct hywait__budget *hywait__budget_for(struct hywait__budgets *budgets,
                                          const struct hywait__spec *spec);

/* What lateness costs under such a policy, once its budgets have steered that. */
static inline double hywait__steered_price(struct hywait__budgets *budgets,
                                           const struct hywait__spec *spec)
{
    const struct hywait__budget *budget = hywait__budget_for(budgets, spec);
    return spec->price * (budget ? budget->factor : 1);
}

/* One wait. */
struct hywait__spending {
    int64_t began_ns;
    int64_t ended_ns;
    double late_ns;
    double cpu_ns;
    double cold_ns; /* A guess at how much slower the program's next calls will be. */
};

void hywait__budget_steer(struct hywait__budget *budget, const struct hywait__spending *spending);

/* Bits of enum hywait_budget. */
uint32_t hywait__budgets_unmet(const struct hywait__budgets *budgets,
                               const struct hywait__spec *spec);

#endif
