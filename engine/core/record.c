#include "engine/core/record.h"

#include "engine/core/catalogue.h"
#include "engine/core/status.h"
#include "engine/core/trace_hooks.h"
#include "engine/model/sleep_cost.h"

#include <math.h>

/* On the H100 host a cold core slows a marker twice as much as it does the driver's wait, */
#define MARKER_COLD 2
/* and, with no warm-up, the next enqueue this many times as much as a marker. */
#define ENQUEUE_COLD 2.5
#define WORTH_A_SLEEP_NS (25 * HYWAIT__US) /* On the promptest hosts. */
#define NO_WAIT_NS (100 * HYWAIT__US)      /* A cold marker may take this long on an idle queue. */
/* After such a wait the record's time is nothing, and `hywait status` would miss its figures. */
#define LONG_WAIT_NS (250 * HYWAIT__MS)
#define MUCH_SPIN 12 /* A spin of more than this part of the time asleep. */
#define FORECAST_LEEWAY 0.05
#define GOLDEN_RATIO_32 2654435769U

/* What the driver's call took after the end was known, or -1. */
static int64_t final_call_ns(const struct hywait__outcome *outcome)
{
    return outcome->called && !outcome->blocked && hywait__is_final(outcome->status)
               ? outcome->returned_ns - outcome->final_ns
               : -1;
}

/* Follows the least of them, as a cold call says little of the next. Only a transfer may grow. */
static float usual_final_call_ns(const struct hywait__outcome *outcome)
{
    float most_ns = (float)outcome->expected.final_call_ns * (outcome->transfers ? 1.25F : 1.01F);
    float took_ns = (float)final_call_ns(outcome);
    return most_ns > 0 ? fminf(took_ns, most_ns) : took_ns;
}

static void update_estimator(struct hywait__estimator *estimator,
                             const struct hywait__outcome *outcome, int64_t ended_ns)
{
    const struct hywait__expectation *expected = &outcome->expected;
    struct hywait__sample sample = {
        .pending_ns = (float)hywait__pending_at_ns(outcome),
        .complete_ns = (float)hywait__final_at_ns(outcome),
        .drawn_ns = (float)(ended_ns - expected->forecast.started_ns),
        .final_call_ns = usual_final_call_ns(outcome),
    };
    for (size_t i = 0; i < HYWAIT__FEATURES; i++)
        sample.features[i] = expected->chain.job.features[i];
    hywait__estimator_update(estimator, &expected->chain.job, &sample);
}

/* How much slower than warm the calls after the end were, going by the engine's own. */
static double cold_after(const struct hywait__outcome *outcome)
{
    if (!outcome->deepest_sleep_ns)
        return 0;
    int64_t usual_ns = outcome->expected.final_call_ns;
    bool timed = final_call_ns(outcome) >= 0 && usual_ns && !outcome->transfers;
    int64_t slower_ns = timed ? final_call_ns(outcome) - usual_ns : 0;
    if (outcome->cold_sleep_ns)
        return MARKER_COLD * (double)hywait__max(slower_ns, 0);
    /* The wait also clears away the warm-up's marker, which must not pass for a cold core. */
    return (double)(outcome->warm_up_cold_ns +
                    hywait__max(slower_ns - outcome->driver->marker_ns, 0));
}

static void update_sleep_costs(const struct hywait__outcome *outcome, int64_t ended_ns,
                               const struct hywait__spec *spec)
{
    if (outcome->deepest_sleep_ns && outcome->status == HYWAIT__COMPLETE && !outcome->notified) {
        int64_t overshoot_ns =
            hywait__min(outcome->overshoot_ns, outcome->final_ns - outcome->query_ns - ended_ns);
        hywait__sleep_cost_learn_cold(outcome->deepest_sleep_ns,
                                      (int64_t)cold_after(outcome) + overshoot_ns);
    }
    if (!outcome->wakeups && outcome->cpu_ns > WORTH_A_SLEEP_NS &&
        outcome->cpu_ns < 10 * WORTH_A_SLEEP_NS)
        hywait__sleep_cost_doubt();
    int64_t spun_ns = hywait__min(outcome->spent_ns[HYWAIT_SPIN] + outcome->spent_ns[HYWAIT_NATIVE],
                                  outcome->cpu_ns);
    bool by_choice = spec->policy != &hywait__spin && spec->policy != &hywait__native;
    bool has_room = outcome->wakeups || spun_ns > WORTH_A_SLEEP_NS;
    if (by_choice && has_room && spun_ns > hywait__slept_ns(outcome) / MUCH_SPIN)
        hywait__sleep_cost_note_spin(spun_ns, spec->price);
}

/*
 * The driver's wait spins through work that outlasts its forecast, and a model soon forgets a rare
 * one. This debt lasts until the lateness that handing over saves would have paid for it.
 */
static void update_overrun(struct hywait__queue_state *state, const struct hywait__outcome *outcome,
                           double price)
{
    const struct hywait__expectation *expected = &outcome->expected;
    if (expected->forecast.surprise > HYWAIT__DOUBTFUL || !outcome->called)
        return;
    double over_ns = hywait__pending_at_ns(outcome) - hywait_forecast_time(&expected->forecast, 1);
    double saved_ns = price * (double)expected->final_call_ns;
    state->overrun_ns = (int64_t)fmax((double)state->overrun_ns + fmax(over_ns, 0) - saved_ns, 0);
}

/* A budget is about the program's whole loop, so it also counts the cold calls between waits. */
static void update_budget(struct hywait__budget *budget, const struct hywait__outcome *outcome,
                          int64_t late_ns)
{
    struct hywait__spending spending = {
        .began_ns = outcome->began_ns,
        .ended_ns = outcome->returned_ns,
        .late_ns = (double)late_ns,
        .cpu_ns = (double)outcome->cpu_ns,
        .cold_ns = cold_after(outcome) * (outcome->cold_sleep_ns ? ENQUEUE_COLD : 1),
    };
    hywait__budget_steer(budget, &spending);
}

/* Only a wait that went as planned says anything of its schedule. */
static void offer_for_judging(struct hywait__queue_state *state,
                              const struct hywait__outcome *outcome,
                              const struct hywait__spec *spec, int64_t ended_ns)
{
    const struct hywait__expectation *expected = &outcome->expected;
    const struct hywait_forecast *forecast = &expected->forecast;
    double took_ns = (double)(ended_ns - forecast->started_ns);
    bool as_forecast = took_ns > (1 - FORECAST_LEEWAY) * hywait_forecast_time(forecast, 0) &&
                       took_ns < (1 + FORECAST_LEEWAY) * hywait_forecast_time(forecast, 1);
    bool tested_driver =
        outcome->spent_ns[HYWAIT_NATIVE] > expected->final_call_ns + 2 * HYWAIT__SHALLOW_NS;
    if (outcome->wakeups && !outcome->notified && !outcome->gave_way && as_forecast &&
        !tested_driver && forecast->surprise < HYWAIT__DOUBTFUL)
        state->schedules.last = (struct hywait__last_wait){
            expected->schedule, (float)outcome->cpu_ns,
            (float)hywait__steered_price(&state->budgets, spec), outcome->began_ns, ended_ns};
}

static void record_now(hywait_queue *queue, const struct hywait__outcome *outcome,
                       struct hywait__spec *spec)
{
    struct hywait__queue_state *state = queue->state;
    const struct hywait__expectation *expected = &outcome->expected;
    int64_t ended_ns = 0, late_ns = 0;
    if (hywait__is_final(outcome->status)) {
        /* Draws that are spread evenly, so that a forecast's shape survives in its samples. */
        state->draws += GOLDEN_RATIO_32;
        ended_ns = outcome->notified ? outcome->final_ns
                                     : hywait__ended_ns(outcome, state->draws / 4294967296.0);
        late_ns = hywait__max(
            outcome->final_ns - outcome->query_ns - hywait__max(ended_ns, outcome->began_ns), 0);
        hywait__allowance_charge(&state->allowance, outcome, spec->price, late_ns);
        offer_for_judging(state, outcome, spec, ended_ns);
        update_overrun(state, outcome, spec->price);
        if (expected->on_timeline)
            hywait__timeline_end(&state->timeline, &expected->chain.totals, ended_ns);
        if (expected->from_estimator && outcome->status == HYWAIT__COMPLETE && !outcome->stalled)
            update_estimator(&state->estimator, outcome, ended_ns);
    }
    state->own_waits += expected->on_timeline && !outcome->relayed;
    if (outcome->final_ns - outcome->began_ns > NO_WAIT_NS && !outcome->relayed)
        state->awaited_ns = outcome->final_ns;
    update_sleep_costs(outcome, ended_ns, spec);
    struct hywait__lateness lateness = hywait__lateness_of(outcome, late_ns);
    hywait__tally(&state->tallies, outcome, lateness);
    if (spec->policy->learn)
        spec->policy->learn(spec->state, &(struct hywait_outcome){
                                             .size = sizeof(struct hywait_outcome),
                                             .status = outcome->status,
                                             .wakeups = outcome->wakeups,
                                             .waited_ns = outcome->returned_ns - outcome->began_ns,
                                             .cpu_ns = outcome->cpu_ns,
                                             .late_ns = late_ns,
                                         });
    struct hywait__budget *budget = hywait__budget_for(&state->budgets, spec);
    if (budget)
        update_budget(budget, outcome, late_ns);
    hywait__status_add_figures(queue, outcome, spec, lateness);
    HYWAIT__TRACE(wait, queue, outcome);
}

void hywait__record_stored(hywait_queue *queue)
{
    struct hywait__queue_state *state = queue->state;
    if (!state->has_stored)
        return;
    state->has_stored = false;
    record_now(queue, &state->stored, &state->spec);
}

void hywait__record(hywait_queue *queue, const struct hywait__outcome *outcome,
                    struct hywait__spec *own_policy)
{
    struct hywait__queue_state *state = queue->state;
    hywait__record_stored(queue);
    hywait__status_count_wait(queue, outcome);
    /* A policy's own learning, the trace and the report need the waiter's thread and its time. */
    if (own_policy || state->spec.policy->learn || hywait__is_tracing() || state->listing.account ||
        outcome->returned_ns - outcome->began_ns > LONG_WAIT_NS) {
        record_now(queue, outcome, own_policy ? own_policy : &state->spec);
    } else {
        state->stored = *outcome;
        state->has_stored = true;
    }
}
