#include "engine/core/decide.h"

#include "engine/core/catalogue.h"
#include "engine/model/sleep_cost.h"
#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/os/pressure.h"

/* Some drivers never call back for a failure, so even a notified sleeper looks now and then. */
#define SHORTEST_NOTIFIED_SLEEP_NS (2 * HYWAIT__MS)
#define LONGEST_NOTIFIED_SLEEP_NS (250 * HYWAIT__MS)
#define TRIAL_NS HYWAIT__MS
#define SHORTEST_TRIAL_NS (300 * HYWAIT__US)
#define TRIAL_SURPRISE 0.07 /* A busy host keeps a forecast from ever being sure. */

static struct hywait_sleep_cost sleep_cost(const struct hywait_situation *situation,
                                           double length_ns)
{
    return hywait__host_cost(length_ns, situation->last_sleep_ns);
}

static struct hywait_situation describe(const struct hywait__watch *watch,
                                        const struct hywait__spec *spec, int64_t now_ns)
{
    bool pollable = hywait__watch_is_pollable(watch);
    bool asleep_in_driver = watch->driver_wait == HYWAIT_DRIVER_SLEEPS;
    return (struct hywait_situation){
        .size = sizeof(struct hywait_situation),
        .now_ns = now_ns,
        .began_ns = watch->began_ns,
        .price = spec->price * (watch->override ? 1 : watch->queue->ledger->budget.factor),
        .forecast = &watch->forecast,
        .backlog_ns = watch->backlog_ns,
        .sleep_cost = sleep_cost,
        .shallow_ns = watch->relayed ? HYWAIT__SECOND : hywait__host_shallow_ns(),
        .last_sleep_ns = watch->last_sleep_ns,
        .driver_wait = watch->driver_wait,
        .marker_ns = watch->driver->marker_ns,
        .closing_ns = watch->usual_closing_ns,
        .handover_ns = hywait__watch_handover_ns(watch),
        /* Inside the driver no watchdog can bark, and no sleep can be cut short. */
        .may_hand_over = watch->closing && !watch->stalled_ns && spec->watchdog_ns == 0 &&
                         !(asleep_in_driver && spec->max_sleep_ns > 0),
        .looking = watch->looking,
        .pollable = pollable,
        .notified = !watch->probe && !watch->self_driven &&
                    (!pollable || hywait__driver_calls_back(watch->driver, spec)),
        .cold_sleep_ns = watch->probe || !pollable ? 0 : watch->cold_sleep_ns,
        .late_budget = hywait__has_late_budget(spec),
    };
}

static void open_ring(struct hywait__watch *watch, const struct hywait__spec *spec,
                      struct hywait__sleeper *sleeper)
{
    bool wanted = sleeper && spec->io_uring != HYWAIT__NO;
    int error = wanted ? hywait__sleeper_open_ring(sleeper) : 0;
    if (error)
        watch->queue->ledger->uring_error = error;
    if (error || !wanted)
        watch->step.mechanism = HYWAIT_FUTEX;
}

/* Cuts a step short wherever the engine has something to do. */
static void limit(struct hywait__watch *watch, const struct hywait__spec *spec,
                  const struct hywait_situation *situation)
{
    int64_t now_ns = situation->now_ns;
    int64_t until_ns = hywait__min(watch->step.until_ns, hywait__watch_stalls_at_ns(watch));
    if (spec->max_sleep_ns > 0) {
        /* The overshoot is part of the sleep. */
        double overshoot_ns = sleep_cost(situation, spec->max_sleep_ns).overshoot_ns;
        until_ns =
            hywait__min(until_ns, now_ns + hywait__max((int64_t)(spec->max_sleep_ns - overshoot_ns),
                                                       (int64_t)spec->max_sleep_ns / 2));
    }
    if (spec->watchdog_ns > 0 && !watch->has_barked)
        until_ns = hywait__min(until_ns, watch->began_ns + (int64_t)spec->watchdog_ns);
    /* An endless sleep that nothing notifies would hang, so it gets the same limit. */
    if ((situation->notified && !watch->step.blind) || watch->step.until_ns == HYWAIT_FOREVER) {
        int64_t longest_ns =
            hywait__max((now_ns - watch->began_ns) / 2, SHORTEST_NOTIFIED_SLEEP_NS);
        int64_t latest_ns = (int64_t)(1.5 * hywait_forecast_time(&watch->forecast, 0.9));
        longest_ns = hywait__max(longest_ns, watch->forecast.started_ns + latest_ns - now_ns);
        until_ns =
            hywait__min(until_ns, now_ns + hywait__min(longest_ns, LONGEST_NOTIFIED_SLEEP_NS));
    }
    struct hywait_step *step = &watch->step;
    bool unlimited =
        until_ns == step->until_ns && spec->max_sleep_ns == 0 && spec->watchdog_ns == 0;
    if (!unlimited || step->every_ns <= 0 ||
        (double)until_ns + (double)step->repeats * (double)step->every_ns >=
            (double)hywait__watch_stalls_at_ns(watch))
        step->repeats = 0;
    step->until_ns = hywait__max(until_ns, now_ns);
}

/* To learn how an untried driver waits, it is given the last stretch of some wait. */
static struct hywait_step with_trial(const struct hywait_situation *situation,
                                     struct hywait_step step)
{
    const struct hywait_forecast *forecast = situation->forecast;
    if (situation->driver_wait != HYWAIT_DRIVER_UNTRIED || !situation->may_hand_over ||
        forecast->count == 0 || forecast->surprise > TRIAL_SURPRISE)
        return step;
    int64_t end_ns = forecast->started_ns + (int64_t)hywait_forecast_time(forecast, 0.1);
    int64_t left_ns = end_ns - situation->now_ns;
    if (left_ns <= 2 * TRIAL_NS)
        return left_ns > SHORTEST_TRIAL_NS ? (struct hywait_step){.mechanism = HYWAIT_NATIVE}
                                           : step;
    step.repeats = 0;
    if (step.until_ns > end_ns - TRIAL_NS)
        step.until_ns = end_ns - TRIAL_NS;
    return step;
}

static void ask_policy(struct hywait__watch *watch, struct hywait__spec *spec, bool crowded,
                       struct hywait__sleeper *sleeper, int64_t now_ns)
{
    watch->driver_wait = hywait__driver_wait(watch->driver, spec);
    struct hywait_situation situation = describe(watch, spec, now_ns);
    situation.crowded = crowded;
    struct hywait_step *step = &watch->step;
    *step = spec->policy->decide(spec->state, &situation);
    /* Whatever the policy, the layer's transfers and its report depend on how the driver waits. */
    if (step->allows_trial || (watch->queue->borrowed && step->mechanism != HYWAIT_SPIN))
        *step = with_trial(&situation, *step);
    if ((unsigned)step->mechanism >= HYWAIT_NATIVE &&
        !(step->mechanism == HYWAIT_NATIVE && situation.may_hand_over)) {
        bool sleeps = watch->driver_wait == HYWAIT_DRIVER_SLEEPS || !situation.pollable;
        *step = sleeps ? hywait_plan_sleep(&situation, HYWAIT_FUTEX)
                       : (struct hywait_step){.mechanism = HYWAIT_SPIN, .until_ns = HYWAIT_FOREVER};
    }
    step->blind &= situation.may_hand_over && !watch->shared && !watch->looking &&
                   step->mechanism != HYWAIT_SPIN;
    step->rehearse &= situation.cold_sleep_ns && !step->blind;
    if (step->mechanism == HYWAIT_URING)
        open_ring(watch, spec, sleeper);
    watch->notified = situation.notified && !step->blind &&
                      (step->mechanism == HYWAIT_FUTEX || step->mechanism == HYWAIT_URING);
    limit(watch, spec, &situation);
}

static bool keeps_step(struct hywait__watch *watch, int64_t now_ns)
{
    struct hywait_step *step = &watch->step;
    if (step->mechanism == HYWAIT_SPIN)
        return now_ns < hywait__min(step->until_ns, watch->decided_ns + HYWAIT__MS);
    if (step->repeats && now_ns >= step->until_ns && now_ns - step->until_ns < step->every_ns / 2) {
        step->repeats--;
        step->until_ns += step->every_ns;
        watch->decided_ns = now_ns;
        return true;
    }
    /* Woken for another's sake half-way through a sleep, it may be able to drop its own wake-up. */
    return now_ns < step->until_ns - (step->until_ns - watch->decided_ns) / 2;
}

void hywait__decide(struct hywait__watch *watch, struct hywait__sleeper *sleeper, int64_t now_ns)
{
    static atomic_bool warned_of_quota;
    hywait_queue *queue = watch->queue;
    if (watch->policy_version == queue->policy_version && watch->decided_for == sleeper &&
        keeps_step(watch, now_ns))
        return;

    bool over_quota = hywait__quota_is_tight(now_ns);
    bool crowded = over_quota || hywait__core_is_contended(now_ns);
    hywait__ledger_lock(queue->ledger);
    struct hywait__spec *spec = watch->override ? watch->override : &queue->ledger->spec;
    bool barks = spec->watchdog_ns > 0 && !watch->has_barked &&
                 (double)(now_ns - watch->began_ns) >= spec->watchdog_ns;
    bool forced_to_spin = spec->policy == &hywait__spin;
    watch->has_barked |= barks;
    watch->policy_version = queue->policy_version;
    watch->decided_ns = now_ns;
    watch->decided_for = sleeper;
    ask_policy(watch, spec, crowded, sleeper, now_ns);
    pthread_mutex_unlock(&queue->ledger->lock);

    if (barks)
        hywait__notice("queue %u (%p) has waited %.3f s for %s", queue->number,
                       (void *)queue->handle, (double)(now_ns - watch->began_ns) / 1e9,
                       watch->is_user_event ? "a user event" : watch->chain.name);
    if (forced_to_spin && over_quota && !atomic_exchange(&warned_of_quota, true))
        hywait__notice("policy spin is spending a CPU quota of %.2f cores, so expect throttling; "
                       "balanced would not",
                       hywait__cpu_quota());
}
