/* latency, balanced and power: the same choice among all the mechanisms, with different aims. */
#include <hywait/policy.h>

#include <math.h>

/* Below 1, a spin never pays. */
#define NO_SPIN_PRICE 0.5

/* Leaving a deep idle state takes energy that CPU time does not show, */
#define WAKE_CHARGE_NS 30e3
/* and the longer the work, the less a little lateness is worth it. */
#define WAKE_CHARGE_SHARE 0.001

static struct hywait_step choose(const struct hywait_situation *situation, struct hywait_aims aims)
{
    /* A driver is left alone until its wait is seen to spin. */
    if (situation->may_hand_over && situation->driver_wait != HYWAIT_DRIVER_SPINS)
        return (struct hywait_step){.mechanism = HYWAIT_NATIVE};

    /* A futex is the cheaper to wake. */
    aims.sleep = situation->notified ? HYWAIT_FUTEX : situation->timer;
    if (situation->crowded) {
        aims.price = fmin(aims.price, NO_SPIN_PRICE);
        aims.lead_ns = 0;
    }
    aims.spins = aims.price >= 1;
    aims.tails &= aims.spins;
    struct hywait_step step = hywait_plan(situation, &aims);
    step.allows_trial = true;
    return step;
}

/* While the device has work queued behind, being late by a small part of that costs nothing. */
static void allow_for_backlog(const struct hywait_situation *situation, struct hywait_aims *aims)
{
    if (situation->backlog_ns == 0 || situation->late_budget)
        return;
    double wake_ns = situation->sleep_cost(situation, 0).cpu_ns + aims->wake_charge_ns;
    aims->price = fmin(aims->price, 16 * wake_ns / (double)situation->backlog_ns);
}

static struct hywait_step decide_latency(void *state, const struct hywait_situation *situation)
{
    (void)state;
    /* The lead covers a timer's worst overshoot, and lets the core warm up. */
    return choose(situation,
                  (struct hywait_aims){
                      .price = situation->price, .lead_ns = 2e6, .guards = true, .tails = true});
}

static struct hywait_step decide_balanced(void *state, const struct hywait_situation *situation)
{
    (void)state;
    struct hywait_aims aims = {
        .price = situation->price, .guards = situation->price >= 1, .tails = true};
    allow_for_backlog(situation, &aims);
    return choose(situation, aims);
}

static struct hywait_step decide_power(void *state, const struct hywait_situation *situation)
{
    (void)state;
    double expected_ns =
        situation->late_budget ? 0 : hywait_forecast_time(situation->forecast, 0.5);
    struct hywait_aims aims = {.price = situation->price,
                               .wake_charge_ns =
                                   fmax(WAKE_CHARGE_NS, WAKE_CHARGE_SHARE * expected_ns),
                               .least_backoff = situation->late_budget ? 0 : 0.5,
                               .guards = situation->late_budget};
    allow_for_backlog(situation, &aims);
    return choose(situation, aims);
}

const struct hywait_policy hywait__latency = {.size = sizeof hywait__latency,
                                              .name = "latency",
                                              .price = 1000,
                                              .decide = decide_latency,
                                              .max_gap_ns = 500000,
                                              .max_gap_share = 0.001};
const struct hywait_policy hywait__balanced = {
    .size = sizeof hywait__balanced, .name = "balanced", .price = 10, .decide = decide_balanced};
const struct hywait_policy hywait__power = {.size = sizeof hywait__power,
                                            .name = "power",
                                            .price = 0.3,
                                            .decide = decide_power,
                                            .max_gap_ns = 25000000,
                                            .max_gap_share = 0.1};
