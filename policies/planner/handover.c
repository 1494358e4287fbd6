/*
 * Polling has a price of its own: a marker, and the driver's wait after the poll that finds the
 * end. Where the end is near, that wait finds it sooner. Short work may need no poll at all.
 */
#include "policies/planner/plan.h"

#include <math.h>

/* A forecast is trusted with the driver's wait once its chance of a surprise is below this. */
#define TRUSTED 0.005
/* Even a short sleep slows the calls after it, on the H100 host by this share of its own cost. */
#define AFTERMATH 0.16

/* The driver's wait cannot be left again, so it is entered only with little time to go. */
static bool pays(const struct hywait__plan *plan, bool sleeps_first, double at_ns)
{
    const struct hywait_situation *situation = plan->situation;
    /* A call that does work of its own, such as a read, has too much to gain to be held back. */
    bool is_held_back = situation->keeps_polling && situation->last_sleep_ns &&
                        (double)situation->final_call_ns <= plan->brief.cpu_ns;
    if (situation->polling && (sleeps_first || is_held_back || plan->done > 0.5))
        return false;
    if (sleeps_first &&
        (at_ns > HYWAIT__GUARD_FLOOR_NS || !plan->aims->spins || !plan->forecast->confirmed))
        return false;
    double saved_ns =
        (double)(situation->final_call_ns + (situation->polling ? 0 : situation->marker_ns)) / 2;
    double worth_ns = (double)situation->min_block_ns + plan->aims->price * saved_ns;
    return hywait_forecast_left(plan->forecast, at_ns) <
           worth_ns + (sleeps_first ? 0 : 2 * plan->brief.cpu_ns);
}

bool hywait__hands_over(const struct hywait__plan *plan, struct hywait_step *step)
{
    const struct hywait_situation *situation = plan->situation;
    const struct hywait_forecast *forecast = plan->forecast;
    if (!situation->may_hand_over)
        return false;
    *step = (struct hywait_step){.mechanism = HYWAIT_NATIVE};
    if (forecast->count == 0 || forecast->surprise > TRUSTED)
        return !situation->pollable;

    double span_ns = hywait_forecast_time(forecast, 0.05) - plan->aims->lead_ns -
                     (double)situation->min_block_ns - plan->now_ns;
    span_ns = fmin(span_ns, (double)(situation->poll_by_ns - situation->now_ns));
    /* With no warm-up to be had, a short wait keeps the core warm. */
    double parts = situation->pollable ? fmax(ceil(span_ns / (double)situation->shallow_ns), 1) : 1;
    struct hywait_sleep_cost cost = hywait__cost_of(plan, span_ns / parts);
    span_ns -= 2 * cost.spread_ns;
    bool sleeps = span_ns > cost.overshoot_ns + cost.cpu_ns * (1 + plan->aims->price * AFTERMATH);
    if (situation->pollable && !pays(plan, sleeps, plan->now_ns + (sleeps ? span_ns : 0)))
        return false;
    if (sleeps) {
        *step = hywait__sleep_or_spin(plan, plan->aims->sleep, span_ns / parts, parts, 0);
        step->without_marker = true;
    }
    return true;
}
