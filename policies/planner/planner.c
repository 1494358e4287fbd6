/*
 * The planner. One rule places every poll: sleep until the lateness to be expected from sleeping on
 * would cost as much as one more wake-up. Where that comes so soon that a sleep saves nothing,
 * spin.
 */
#include "policies/planner/plan.h"

#include <math.h>

/* Work that nothing predicts ends at this rate over its age: half of it outlasts a fivefold age. */
#define UNKNOWN_HAZARD 0.4
#define LONGEST_BACKOFF_NS 500e6
#define NEARLY_ALL 0.85

/* The lateness to be expected if the next poll is after gap_ns. */
static double lateness_after(const struct hywait__plan *plan, double gap_ns)
{
    const struct hywait_forecast *forecast = plan->forecast;
    double late_ns = gap_ns * (forecast->done[forecast->count - 1] - plan->done) -
                     hywait_forecast_left(forecast, plan->now_ns) +
                     hywait_forecast_left(forecast, plan->now_ns + gap_ns);
    return late_ns / (1 - plan->done);
}

/* The time by which the expected lateness reaches allowed_ns, or else the last quantile. */
static double lateness_reaches(const struct hywait__plan *plan, double allowed_ns)
{
    const struct hywait_forecast *forecast = plan->forecast;
    double left = allowed_ns * (1 - plan->done);
    double from_ns = plan->now_ns;
    double ended = 0;
    for (size_t i = 0; i < forecast->count; i++) {
        double span_ns = forecast->at_ns[i] - from_ns;
        if (span_ns <= 0)
            continue;
        double ending = fmax(forecast->done[i] - plan->done - ended, 0);
        double added = (ended + ending / 2) * span_ns;
        if (added >= left)
            return from_ns + 2 * left / (ended + sqrt(ended * ended + 2 * left * ending / span_ns));
        left -= added;
        ended += ending;
        from_ns = forecast->at_ns[i];
    }
    return from_ns;
}

/* The rule, for a forecast. A poll is not put off through a lull in which nothing would end. */
static double next_poll(const struct hywait__plan *plan, double wake_ns)
{
    double poll_ns = lateness_reaches(plan, wake_ns / plan->aims->price);
    double ended = hywait_forecast_done(plan->forecast, poll_ns) - plan->done;
    if (ended <= 0)
        return poll_ns;
    return fmin(poll_ns, hywait_forecast_time(plan->forecast, plan->done + 0.95 * ended));
}

/* The rule, for the given chance that the work may end at any age. */
static double backoff_gap(const struct hywait__plan *plan, double chance, double age_ns)
{
    double scale =
        2 * fmax(age_ns, plan->brief.cpu_ns) / (plan->aims->price * chance * UNKNOWN_HAZARD);
    double gap_ns = sqrt(scale * (plan->brief.cpu_ns + plan->aims->wake_charge_ns));
    gap_ns = sqrt(scale * (hywait__cost_of(plan, gap_ns).cpu_ns + plan->aims->wake_charge_ns));
    return fmax(gap_ns, fmin(age_ns * plan->aims->least_backoff, LONGEST_BACKOFF_NS));
}

static struct hywait_step back_off(const struct hywait__plan *plan, double age_ns)
{
    double gap_ns = backoff_gap(plan, 1, age_ns);
    double hazard = UNKNOWN_HAZARD / fmax(age_ns, plan->brief.cpu_ns);
    return hywait__sleep_or_spin(plan, HYWAIT_BACKOFF, gap_ns, 1, hazard * gap_ns * gap_ns / 2);
}

/* The longest gap that doubt about the forecast allows. */
static double doubtful_gap(const struct hywait__plan *plan, struct hywait_sleep_cost cost)
{
    const struct hywait_forecast *forecast = plan->forecast;
    double gap_ns = backoff_gap(plan, forecast->surprise, plan->now_ns);
    /* Past nearly all of the forecast, the work may be overdue rather than a rare case. */
    if (plan->done > NEARLY_ALL) {
        double overdue = (1 - forecast->done[forecast->count - 1]) / (1 - plan->done);
        double age_ns = plan->now_ns - hywait_forecast_time(forecast, NEARLY_ALL);
        gap_ns = fmin(gap_ns, backoff_gap(plan, overdue, age_ns));
    }
    double asked_gap_ns = forecast->poll_at_ns - plan->now_ns - 2 * cost.spread_ns;
    bool is_asked = asked_gap_ns > fmax(cost.overshoot_ns, plan->now_ns / 8);
    return is_asked ? fmin(gap_ns, asked_gap_ns) : gap_ns;
}

static struct hywait_step follow_forecast(const struct hywait__plan *plan)
{
    const struct hywait_aims *aims = plan->aims;
    double shallow_ns = (double)plan->situation->shallow_ns;
    double poll_ns = next_poll(plan, plan->brief.cpu_ns + aims->wake_charge_ns);
    double tail_ns = poll_ns - plan->now_ns > shallow_ns ? hywait__tail_ns(plan, poll_ns) : 0;
    if (poll_ns - plan->now_ns > shallow_ns && tail_ns == 0)
        poll_ns = next_poll(plan, hywait__cost_of(plan, poll_ns - plan->now_ns).cpu_ns +
                                      aims->wake_charge_ns);

    double span_ns = poll_ns - plan->now_ns - aims->lead_ns;
    /* The driver's call should be under way before the end. */
    if (plan->situation->may_hand_over && aims->spins)
        span_ns -= hywait__chance_by(plan, poll_ns + plan->brief.cpu_ns) * 2 *
                   fmin((double)plan->situation->final_call_ns, plan->brief.cpu_ns);
    /* A deep sleep that would spare only one or two shallow ones is not worth its cold. */
    bool in_tail = tail_ns > 0 && span_ns < tail_ns + 2 * shallow_ns;
    struct hywait_sleep_cost cost = hywait__cost_of(
        plan, in_tail ? shallow_ns
                      : (span_ns - tail_ns) / hywait__parts(plan, span_ns - tail_ns, poll_ns));
    double margin_ns = hywait__margin_ns(plan, poll_ns, cost);
    span_ns -= tail_ns > 0 && !in_tail ? fmax(margin_ns, tail_ns) : margin_ns;
    double parts =
        fmax(hywait__parts(plan, span_ns, poll_ns), in_tail ? ceil(span_ns / shallow_ns) : 1);
    double gap_ns = span_ns / parts;

    double longest_ns = doubtful_gap(plan, cost);
    if (gap_ns > longest_ns) {
        gap_ns = longest_ns;
        parts = 1;
    }
    return hywait__sleep_or_spin(plan, aims->sleep, gap_ns, parts, lateness_after(plan, gap_ns));
}

struct hywait_step hywait_plan(const struct hywait_situation *situation,
                               const struct hywait_aims *aims)
{
    const struct hywait_forecast *forecast = situation->forecast;
    double now_ns = (double)(situation->now_ns - forecast->started_ns);
    const struct hywait__plan plan = {situation,
                                      aims,
                                      forecast,
                                      now_ns,
                                      hywait_forecast_done(forecast, now_ns),
                                      situation->sleep_cost(situation, 0)};
    struct hywait_step step;
    if (hywait__hands_over(&plan, &step))
        return step;
    if (situation->notified)
        return (struct hywait_step){.mechanism = aims->sleep, .until_ns = HYWAIT_FOREVER};
    double last_ns = forecast->count ? forecast->at_ns[forecast->count - 1] : 0;
    return now_ns >= last_ns ? back_off(&plan, now_ns - last_ns) : follow_forecast(&plan);
}

struct hywait_step hywait_plan_sleep(const struct hywait_situation *situation,
                                     enum hywait_mechanism mechanism)
{
    struct hywait_situation asleep = *situation;
    asleep.may_hand_over = false;
    struct hywait_aims aims = {
        .price = situation->price, .sleep = mechanism, .guards = true, .tails = true};
    struct hywait_step step = hywait_plan(&asleep, &aims);
    step.mechanism = mechanism;
    return step;
}
