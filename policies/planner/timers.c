/* The planner's allowance for timers that are late and cores that go cold. */
#include "policies/planner/plan.h"

#include <math.h>

/* Work that ends with no warning is found within this share of the time expected. */
#define GUARD_SHARE (1.0 / 3)
#define LIKELY 0.1
#define LONGEST_TAIL_NS 64e6
/* Overshoot has an exponential tail, whose scale is this many mean deviations. */
#define TAIL_SCALE 1.36

double hywait__margin_ns(const struct hywait__plan *plan, double poll_ns,
                         struct hywait_sleep_cost cost)
{
    /* Being early costs another wake-up, which at a low price is worse than being late. */
    if (plan->aims->price < 1)
        return -fmin(2 * cost.spread_ns, cost.overshoot_ns);
    double at_stake = hywait__chance_by(plan, poll_ns + 3 * cost.spread_ns + cost.overshoot_ns);
    double margin_ns = TAIL_SCALE * cost.spread_ns * log(1 + plan->aims->price * at_stake) +
                       at_stake * cost.cold_ns;
    /* Where there is room for a second, shorter sleep, being earlier still costs nothing more. */
    if (margin_ns > 2 * plan->brief.cpu_ns + plan->brief.overshoot_ns)
        margin_ns +=
            fmin(margin_ns + at_stake * cost.overshoot_ns, (double)plan->situation->shallow_ns);
    /* However erratic the timers seem, only sleeping can show better. */
    double longest_spin_ns = plan->aims->spins ? 2 * cost.overshoot_ns + cost.cold_ns : 0;
    return fmin(margin_ns, fmax((poll_ns - plan->now_ns) / 2, longest_spin_ns));
}

double hywait__parts(const struct hywait__plan *plan, double span_ns, double poll_ns)
{
    /* No timer can guard more closely than it fires. */
    double longest_ns =
        fmax(poll_ns * GUARD_SHARE, fmax(HYWAIT__GUARD_FLOOR_NS, 4 * plan->brief.overshoot_ns));
    double parts = plan->aims->guards ? ceil(span_ns / longest_ns - 0.01) : 1;
    double allowed_ns = (double)(plan->situation->poll_by_ns - plan->situation->now_ns);
    return fmax(fmax(parts, plan->situation->polling ? ceil(span_ns / allowed_ns) : 1), 1);
}

double hywait__tail_ns(const struct hywait__plan *plan, double poll_ns)
{
    if (!plan->aims->tails)
        return 0;
    /* A poll that only covers a slight chance of an early end gets no tail of its own. */
    double end_ns =
        fmax(poll_ns, hywait_forecast_time(plan->forecast, plan->done + LIKELY * (1 - plan->done)));
    double tail_ns = fmin(plan->situation->tail_share * end_ns, LONGEST_TAIL_NS);
    return fmax(tail_ns - (end_ns - poll_ns), 0);
}

/* A warm-up would itself delay an end that came before it was through. */
static bool has_time_to_warm_up(const struct hywait__plan *plan)
{
    return hywait__chance_by(plan, plan->now_ns + 2 * (double)plan->situation->marker_ns) < 0.5;
}

struct hywait_step hywait__sleep_or_spin(const struct hywait__plan *plan,
                                         enum hywait_mechanism mechanism, double gap_ns,
                                         double parts, double late_ns)
{
    const struct hywait_situation *situation = plan->situation;
    struct hywait_sleep_cost cost = hywait__cost_of(plan, gap_ns);
    bool saves = gap_ns > cost.overshoot_ns && gap_ns > cost.cpu_ns + plan->aims->price * late_ns;
    bool spins = !saves && plan->aims->spins;
    /* Timers that seem later than they are must not turn a run of sleeps into a spin. */
    double shortest_ns = fmax(plan->aims->spins ? 0 : gap_ns / 4, plan->brief.cpu_ns / 2);
    double length_ns = spins ? plan->brief.cpu_ns : fmax(gap_ns - cost.overshoot_ns, shortest_ns);
    return (struct hywait_step){
        .mechanism = spins ? HYWAIT_SPIN : mechanism,
        .until_ns = situation->now_ns + (int64_t)length_ns,
        .repeats = saves ? (uint32_t)fmin(parts - 1, UINT32_MAX) : 0,
        .every_ns = (int64_t)gap_ns,
        .warm_up = situation->warm_up_due && length_ns <= (double)situation->shallow_ns &&
                   has_time_to_warm_up(plan),
    };
}
