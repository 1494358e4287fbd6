/* The planner's allowance for timers that are late and cores that go cold. */
#include "policies/planner/plan.h"

#include <math.h>

/* Work that ends with no warning is found within this share of the time expected. */
#define GUARD_SHARE (1.0 / 3)
/* A chain of short sleeps saves less power than its CPU time suggests, so it must win clearly. */
#define CHAIN_ADVANTAGE 0.75
#define LONGEST_CHAIN_NS 16e6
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
    return fmin(margin_ns,
                fmax((poll_ns - plan->now_ns) / 2, 3 * cost.overshoot_ns + cost.cold_ns));
}

double hywait__parts(const struct hywait__plan *plan, double span_ns)
{
    double end_ns = plan->now_ns + span_ns;
    /* No timer can guard more closely than it fires. */
    double longest_ns =
        fmax(end_ns * GUARD_SHARE, fmax(HYWAIT__GUARD_FLOOR_NS, 4 * plan->brief.overshoot_ns));
    double parts = plan->aims->guards ? ceil(span_ns / longest_ns - 0.01) : 1;
    double allowed_ns = (double)(plan->situation->poll_by_ns - plan->situation->now_ns);
    parts = fmax(fmax(parts, plan->situation->polling ? ceil(span_ns / allowed_ns) : 1), 1);

    double shallow_ns = (double)plan->situation->shallow_ns;
    double links = ceil(span_ns / shallow_ns);
    bool still_warm = (double)plan->situation->last_sleep_ns <= shallow_ns;
    if (!plan->aims->chains || !still_warm || links <= parts || end_ns > LONGEST_CHAIN_NS)
        return parts;
    /* Deep sleeps also need a margin, a warm-up and a short last sleep, all on a cold core. */
    struct hywait_sleep_cost deep = hywait__cost_of(plan, span_ns / parts);
    double deep_ns = parts * deep.cpu_ns + plan->brief.cpu_ns + deep.spread_ns +
                     (3 + plan->aims->price) * deep.cold_ns;
    struct hywait_sleep_cost link = hywait__cost_of(plan, shallow_ns);
    bool pays =
        link.overshoot_ns < shallow_ns / 2 && links * link.cpu_ns < CHAIN_ADVANTAGE * deep_ns;
    return pays ? links : parts;
}

/* A warm-up pays for cold code before the end, rather than after it as lateness. */
static bool warm_up_pays(const struct hywait__plan *plan)
{
    const struct hywait_situation *situation = plan->situation;
    if (!situation->cold_sleep_ns)
        return false;
    /* It would itself delay an end that comes before it is through. */
    double marker_ns = (double)situation->marker_ns;
    double cold_ns = hywait__cost_of(plan, (double)situation->cold_sleep_ns).cold_ns;
    return cold_ns > marker_ns && hywait__chance_by(plan, plan->now_ns + 2 * marker_ns) < 0.5;
}

struct hywait_step hywait__sleep_or_spin(const struct hywait__plan *plan,
                                         enum hywait_mechanism mechanism, double gap_ns,
                                         double parts, double late_ns)
{
    const struct hywait_situation *situation = plan->situation;
    struct hywait_sleep_cost cost = hywait__cost_of(plan, gap_ns);
    bool saves = gap_ns > cost.overshoot_ns && gap_ns > cost.cpu_ns + plan->aims->price * late_ns;
    bool spins = !saves && plan->aims->spins;
    double length_ns =
        spins ? plan->brief.cpu_ns : fmax(gap_ns - cost.overshoot_ns, plan->brief.cpu_ns / 2);
    return (struct hywait_step){
        .mechanism = spins ? HYWAIT_SPIN : mechanism,
        .until_ns = situation->now_ns + (int64_t)length_ns,
        .repeats = saves ? (uint32_t)fmin(parts - 1, UINT32_MAX) : 0,
        .every_ns = (int64_t)gap_ns,
        .warm_up = length_ns <= (double)situation->shallow_ns && warm_up_pays(plan),
    };
}
