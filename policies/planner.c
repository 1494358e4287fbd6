/*
 * The planner. One rule places every look: sleep until the lateness to be expected from sleeping on
 * would cost as much as one more wake-up. Where that comes so soon that a sleep saves nothing,
 * spin. The rest of this file allows for timers that are late and cores that go cold.
 *
 * Times here count from the start of the work.
 */
#include <hywait/policy.h>

#include <math.h>

/* Work that nothing predicts ends at this rate over its age: half of it outlasts a fivefold age. */
#define UNKNOWN_HAZARD 0.4
/* Work that ends with no warning is found within this share of the time expected, */
#define GUARD_SHARE (1.0 / 3)
/* or this long: guarding shorter work would double the cost of waiting for it. */
#define GUARD_FLOOR_NS 250e3
#define LONGEST_BACKOFF_NS 500e6
#define CHAIN_ADVANTAGE 0.75
#define LONGEST_CHAIN 40
#define NEARLY_ALL 0.85
/* A forecast is trusted with a blind sleep once its chance of a surprise is below this. */
#define TRUSTED 0.005

struct plan {
    const struct hywait_situation *situation;
    const struct hywait_aims *aims;
    const struct hywait_forecast *forecast;
    double now_ns;
    double done;                    /* The forecast's chance that the work had ended by now. */
    struct hywait_sleep_cost brief; /* Of the shortest sleep. */
};

static struct hywait_sleep_cost cost_of(const struct plan *plan, double length_ns)
{
    return plan->situation->sleep_cost(plan->situation, length_ns);
}

/* The chance that work which is pending now ends by at_ns. */
static double chance_by(const struct plan *plan, double at_ns)
{
    return (hywait_forecast_done(plan->forecast, at_ns) - plan->done) / (1 - plan->done);
}

/* The lateness to be expected if the next look is after gap_ns. */
static double lateness_after(const struct plan *plan, double gap_ns)
{
    const struct hywait_forecast *forecast = plan->forecast;
    double late_ns = gap_ns * (forecast->done[forecast->count - 1] - plan->done) -
                     hywait_forecast_left(forecast, plan->now_ns) +
                     hywait_forecast_left(forecast, plan->now_ns + gap_ns);
    return late_ns / (1 - plan->done);
}

/* The time by which the expected lateness reaches allowed_ns, or else the last knot. */
static double lateness_reaches(const struct plan *plan, double allowed_ns)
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

/* The rule, for a forecast. A look is not put off through a lull in which nothing more would end.
 */
static double forecast_look(const struct plan *plan, double wake_ns)
{
    double look_ns = lateness_reaches(plan, wake_ns / plan->aims->price);
    double ended = hywait_forecast_done(plan->forecast, look_ns) - plan->done;
    if (ended <= 0)
        return look_ns;
    return fmin(look_ns, hywait_forecast_time(plan->forecast, plan->done + 0.95 * ended));
}

/* The rule, for the given chance that the work may end at any age. */
static double backoff_gap(const struct plan *plan, double chance, double age_ns)
{
    double scale =
        2 * fmax(age_ns, plan->brief.cpu_ns) / (plan->aims->price * chance * UNKNOWN_HAZARD);
    double gap_ns = sqrt(scale * (plan->brief.cpu_ns + plan->aims->wake_charge_ns));
    gap_ns = sqrt(scale * (cost_of(plan, gap_ns).cpu_ns + plan->aims->wake_charge_ns));
    return fmax(gap_ns, fmin(age_ns * plan->aims->least_backoff, LONGEST_BACKOFF_NS));
}

/* How much sooner than its mean overshoot a timer is set, when the work may end just after look_ns.
 */
static double margin_for(const struct plan *plan, double look_ns, struct hywait_sleep_cost cost)
{
    /* Being early costs another wake-up, which at a low price is worse than being late. */
    if (plan->aims->price < 1)
        return -fmin(2 * cost.spread_ns, cost.overshoot_ns);
    double at_stake = chance_by(plan, look_ns + 3 * cost.spread_ns + cost.overshoot_ns);
    double margin_ns = cost.spread_ns * log1p(plan->aims->price * at_stake);
    /* Where there is room for a second, shorter sleep, being earlier still costs nothing more. */
    if (margin_ns > 2 * plan->brief.cpu_ns)
        margin_ns *= 2;
    return margin_ns + at_stake * cost.cold_ns;
}

/* The first of the equal sleeps into which a span is cut: at least `parts`, more if a chain pays.
 */
static double first_of(const struct plan *plan, double span_ns, double parts)
{
    double shallow_ns = (double)plan->situation->shallow_ns;
    double links = ceil(span_ns / shallow_ns);
    bool warm = (double)plan->situation->last_sleep_ns <= shallow_ns;
    if (plan->aims->chains && warm && links > parts &&
        plan->now_ns + span_ns < LONGEST_CHAIN * shallow_ns) {
        struct hywait_sleep_cost deep = cost_of(plan, span_ns / parts);
        /* Deep sleeps also need a rehearsal or a short last sleep. */
        double deep_ns =
            parts * deep.cpu_ns + plan->brief.cpu_ns + plan->aims->price * deep.cold_ns;
        if (links * cost_of(plan, shallow_ns).cpu_ns < CHAIN_ADVANTAGE * deep_ns)
            parts = links;
    }
    return span_ns / parts;
}

static double first_guarded(const struct plan *plan, double span_ns)
{
    double longest_ns = fmax((plan->now_ns + span_ns) * GUARD_SHARE, GUARD_FLOOR_NS);
    /* No timer can guard more closely than it fires. */
    longest_ns = fmax(longest_ns, 4 * plan->brief.overshoot_ns);
    return first_of(plan, span_ns,
                    plan->aims->guards ? fmax(ceil(span_ns / longest_ns - 0.01), 1) : 1);
}

/* A rehearsal moves the cost of cold code from after the end, where it is lateness, to before it.
 */
static bool rehearsal_pays(const struct plan *plan)
{
    const struct hywait_situation *situation = plan->situation;
    if (!situation->cold_sleep_ns || (plan->aims->price < 1 && !situation->late_budget))
        return false;
    return cost_of(plan, (double)situation->cold_sleep_ns).cold_ns >
           (double)situation->marker_ns / 2;
}

static struct hywait_step step_for(const struct plan *plan, enum hywait_mechanism mechanism,
                                   double length_ns)
{
    return (struct hywait_step){
        .mechanism = mechanism,
        .until_ns = plan->situation->now_ns + (int64_t)length_ns,
        .rehearse = length_ns <= (double)plan->situation->shallow_ns && rehearsal_pays(plan),
    };
}

/* Sleeps so as to wake after gap_ns; or spins, if that costs less than the sleep and its lateness.
 */
static struct hywait_step sleep_or_spin(const struct plan *plan, enum hywait_mechanism mechanism,
                                        double gap_ns, double late_ns)
{
    struct hywait_sleep_cost cost = cost_of(plan, gap_ns);
    bool saves = gap_ns > cost.overshoot_ns && gap_ns > cost.cpu_ns + plan->aims->price * late_ns;
    if (!saves && plan->aims->spins)
        return step_for(plan, HYWAIT_SPIN, plan->brief.cpu_ns);
    return step_for(plan, mechanism, fmax(gap_ns - cost.overshoot_ns, plan->brief.cpu_ns / 2));
}

static struct hywait_step back_off(const struct plan *plan, double age_ns)
{
    double gap_ns = backoff_gap(plan, 1, age_ns);
    double hazard = UNKNOWN_HAZARD / fmax(age_ns, plan->brief.cpu_ns);
    return sleep_or_spin(plan, HYWAIT_BACKOFF, gap_ns, hazard * gap_ns * gap_ns / 2);
}

/* A closing call that does work of its own, such as a read, should be under way before the end. */
static bool closes_slowly(const struct plan *plan)
{
    return plan->situation->may_hand_over && plan->aims->spins &&
           (double)plan->situation->closing_ns > plan->brief.cpu_ns;
}

static struct hywait_step follow_forecast(const struct plan *plan)
{
    const struct hywait_aims *aims = plan->aims;
    double look_ns = forecast_look(plan, plan->brief.cpu_ns + aims->wake_charge_ns);
    struct hywait_sleep_cost cost = cost_of(plan, look_ns - plan->now_ns);
    if (look_ns - plan->now_ns > (double)plan->situation->shallow_ns)
        look_ns = forecast_look(plan, cost.cpu_ns + aims->wake_charge_ns);

    double span_ns = look_ns - plan->now_ns - aims->lead_ns;
    if (closes_slowly(plan))
        span_ns -= chance_by(plan, look_ns + plan->brief.cpu_ns) * 2 * plan->brief.cpu_ns;
    cost = cost_of(plan, first_guarded(plan, span_ns));
    double gap_ns = first_guarded(plan, span_ns - margin_for(plan, look_ns, cost));
    gap_ns = fmin(gap_ns, backoff_gap(plan, plan->forecast->surprise, plan->now_ns));
    /* Past nearly all of the forecast, the work may be overdue rather than one of its rare cases.
     */
    if (plan->done > NEARLY_ALL) {
        double overdue = (1 - plan->forecast->done[plan->forecast->count - 1]) / (1 - plan->done);
        double age_ns = plan->now_ns - hywait_forecast_time(plan->forecast, NEARLY_ALL);
        gap_ns = fmin(gap_ns, backoff_gap(plan, overdue, age_ns));
    }

    double probe_gap_ns = plan->forecast->probe_ns - plan->now_ns - 2 * cost.spread_ns;
    if (plan->situation->last_sleep_ns == 0 && probe_gap_ns > cost.overshoot_ns)
        gap_ns = fmin(gap_ns, probe_gap_ns);
    return sleep_or_spin(plan, aims->sleep, gap_ns, lateness_after(plan, gap_ns));
}

/* The driver's wait cannot be left again, so it is entered only with little time to go. */
static bool handover_pays(const struct plan *plan, bool sleeps_first, double at_ns)
{
    const struct hywait_situation *situation = plan->situation;
    double saved_ns =
        (double)(situation->closing_ns + (situation->looking ? 0 : situation->marker_ns)) / 2;
    if (situation->driver_wait == HYWAIT_DRIVER_WAKES_LATE)
        return false;
    if (situation->looking &&
        (plan->done > 0.5 || (situation->last_sleep_ns && !closes_slowly(plan))))
        return false;
    double worth_ns = (double)situation->handover_ns + plan->aims->price * saved_ns;
    if (!sleeps_first)
        return hywait_forecast_left(plan->forecast, at_ns) < worth_ns + 2 * plan->brief.cpu_ns;
    if (situation->looking || at_ns > GUARD_FLOOR_NS || !plan->aims->spins ||
        !plan->forecast->confirmed)
        return false;
    /* A blind wait has no rehearsal. */
    double cold_ns = cost_of(plan, first_of(plan, at_ns - plan->now_ns, 1)).cold_ns;
    return hywait_forecast_left(plan->forecast, at_ns) + plan->aims->price * cold_ns < worth_ns;
}

/*
 * Looking has a price of its own. Where the end is near or sharply known, it costs less to sleep
 * blind until just before it, and leave the rest to the driver's wait.
 */
static bool hands_over(const struct plan *plan, struct hywait_step *step)
{
    const struct hywait_situation *situation = plan->situation;
    const struct hywait_forecast *forecast = plan->forecast;
    if (!situation->may_hand_over)
        return false;
    *step = (struct hywait_step){.mechanism = HYWAIT_NATIVE};
    if (forecast->count == 0 || forecast->surprise > TRUSTED)
        return !situation->pollable;

    double earliest_ns = hywait_forecast_time(forecast, 0.05) - plan->aims->lead_ns;
    struct hywait_sleep_cost cost = cost_of(plan, first_of(plan, earliest_ns - plan->now_ns, 1));
    double wake_ns = earliest_ns - (double)situation->handover_ns - 2 * cost.spread_ns;
    bool sleeps = wake_ns - plan->now_ns > cost.overshoot_ns + cost.cpu_ns;
    if (situation->pollable && !handover_pays(plan, sleeps, sleeps ? wake_ns : plan->now_ns))
        return false;
    if (sleeps) {
        *step = step_for(plan, plan->aims->sleep,
                         first_of(plan, wake_ns - plan->now_ns, 1) - cost.overshoot_ns);
        step->blind = true;
    }
    return true;
}

struct hywait_step hywait_plan(const struct hywait_situation *situation,
                               const struct hywait_aims *aims)
{
    const struct hywait_forecast *forecast = situation->forecast;
    double now_ns = (double)(situation->now_ns - forecast->started_ns);
    const struct plan plan = {situation,
                              aims,
                              forecast,
                              now_ns,
                              hywait_forecast_done(forecast, now_ns),
                              situation->sleep_cost(situation, 0)};
    struct hywait_step step;
    if (hands_over(&plan, &step))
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
    struct hywait_aims aims = {.price = situation->price, .sleep = mechanism, .guards = true};
    struct hywait_step step = hywait_plan(&asleep, &aims);
    step.mechanism = mechanism;
    return step;
}
