/* What the planner's three parts share. Times here count from the start of the work. */
#ifndef HYWAIT_POLICIES_PLANNER_PLAN_H
#define HYWAIT_POLICIES_PLANNER_PLAN_H

#include <hywait/policy.h>

/* Guarding work that is shorter than this would double the cost of waiting for it. */
#define HYWAIT__GUARD_FLOOR_NS 250e3

struct hywait__plan {
    const struct hywait_situation *situation;
    const struct hywait_aims *aims;
    const struct hywait_forecast *forecast;
    double now_ns;
    double done;                    /* The forecast's chance that the work had ended by now. */
    struct hywait_sleep_cost brief; /* Of the shortest sleep. */
};

static inline struct hywait_sleep_cost hywait__cost_of(const struct hywait__plan *plan,
                                                       double length_ns)
{
    return plan->situation->sleep_cost(plan->situation, length_ns);
}

/* The chance that work which is pending now ends by at_ns. */
static inline double hywait__chance_by(const struct hywait__plan *plan, double at_ns)
{
    return (hywait_forecast_done(plan->forecast, at_ns) - plan->done) / (1 - plan->done);
}

/* timers.c: the sleeps that lead to a poll. */

/* How much sooner than the poll to aim, as timers are late and a core is slow to warm up. */
double hywait__margin_ns(const struct hywait__plan *plan, double poll_ns,
                         struct hywait_sleep_cost cost);

/* Into how many equal sleeps a span is cut, so that work which ends early is found in time. */
double hywait__parts(const struct hywait__plan *plan, double span_ns, double poll_ns);

/* For how long before the poll only shallow sleeps are taken. */
double hywait__tail_ns(const struct hywait__plan *plan, double poll_ns);

/* Sleeps that wake after each gap_ns; or a spin, where they would cost more than they save. */
struct hywait_step hywait__sleep_or_spin(const struct hywait__plan *plan,
                                         enum hywait_mechanism mechanism, double gap_ns,
                                         double parts, double late_ns);

/* handover.c: true, with the step, if the rest is best left to the driver's own wait. */
bool hywait__hands_over(const struct hywait__plan *plan, struct hywait_step *step);

#endif
