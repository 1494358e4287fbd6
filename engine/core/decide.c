/* Asking the policy for a step, and holding that step to limits that no forecast can move. */
#include "engine/core/watch.h"

#include "engine/core/catalogue.h"
#include "engine/core/status.h"
#include "engine/model/sleep_cost.h"
#include "engine/os/error.h"
#include "engine/os/pressure.h"

/* Some drivers never call back for a failure, so even a notified sleeper polls now and then. */
#define SHORTEST_NOTIFIED_SLEEP_NS (2 * HYWAIT__MS)
#define LONGEST_NOTIFIED_SLEEP_NS (250 * HYWAIT__MS)
#define GAP_SHARE_ASLEEP 0.97 /* The rest of a gap between polls goes on a cold core's work. */
#define LONGEST_REPEATS_NS (50 * HYWAIT__MS) /* By then a longer gap may be allowed. */
#define SHORT_WORK_NS (200 * HYWAIT__US)
#define TRIAL_NS HYWAIT__MS
#define SHORTEST_TRIAL_NS (400 * HYWAIT__US)

static struct hywait_sleep_cost sleep_cost(const struct hywait_situation *situation,
                                           double length_ns)
{
    return hywait__sleep_cost(length_ns, situation->last_sleep_ns);
}

static int64_t gap_after(const struct hywait__spec *spec, int64_t waited_ns)
{
    int64_t gap_ns =
        hywait__max(spec->max_gap_ns, (int64_t)(spec->max_gap_share * (double)waited_ns));
    return (int64_t)(GAP_SHARE_ASLEEP *
                     (spec->max_sleep_ns > 0 ? spec->max_sleep_ns : (double)gap_ns));
}

int64_t hywait__longest_gap_ns(hywait_queue *queue, int64_t waited_ns)
{
    hywait__lock(&queue->state->lock);
    int64_t gap_ns = gap_after(&queue->state->spec, waited_ns);
    hywait__unlock(&queue->state->lock);
    return gap_ns;
}

/* The longest that the work may go unpolled. It rests only on what has been seen. */
static int64_t longest_gap_ns(const struct hywait__watch *watch, const struct hywait__spec *spec)
{
    if (spec->max_sleep_ns > 0) {
        /* The overshoot is part of the sleep. */
        double overshoot_ns =
            hywait__sleep_cost(spec->max_sleep_ns, watch->state.last_sleep_ns).overshoot_ns;
        return hywait__max((int64_t)(spec->max_sleep_ns - overshoot_ns),
                           (int64_t)spec->max_sleep_ns / 2);
    }
    return gap_after(spec, watch->outcome.pending_ns - watch->outcome.began_ns);
}

static bool can_be_notified(const struct hywait__watch *watch, const struct hywait__spec *spec,
                            bool pollable)
{
    const struct hywait__driver *driver = watch->target.driver;
    bool calls_back = driver->source->notify &&
                      hywait__driver_callbacks(driver, spec->prompt_callbacks) == HYWAIT__YES;
    return watch->terms.waker && (!pollable || calls_back);
}

static struct hywait_situation describe(const struct hywait__watch *watch,
                                        const struct hywait__spec *spec, int64_t now_ns)
{
    const struct hywait__loop_state *state = &watch->state;
    const struct hywait__outcome *outcome = &watch->outcome;
    bool pollable = hywait__watch_is_pollable(watch);
    bool asleep_in_driver = state->driver_wait == HYWAIT_DRIVER_SLEEPS;
    bool can_warm_up = watch->target.stream && pollable && outcome->expected.schedule.warms_up;
    bool prefers_ring = spec->io_uring == HYWAIT__YES || hywait__futex_is_coarse();
    return (struct hywait_situation){
        .size = sizeof(struct hywait_situation),
        .now_ns = now_ns,
        .began_ns = outcome->began_ns,
        .price = hywait__steered_price(&watch->target.queue->state->budgets, spec) *
                 (outcome->expected.overdrawn ? HYWAIT__OVERDRAWN_PRICE : 1),
        .forecast = &outcome->expected.forecast,
        .backlog_ns = outcome->expected.backlog_ns,
        .sleep_cost = sleep_cost,
        .shallow_ns = watch->terms.relays ? HYWAIT__SECOND : HYWAIT__SHALLOW_NS,
        .last_sleep_ns = state->last_sleep_ns,
        .tail_share = outcome->expected.schedule.tail_share,
        .warm_up_due = can_warm_up && outcome->cold_sleep_ns,
        .driver_wait = state->driver_wait,
        .marker_ns = watch->target.driver->marker_ns,
        .final_call_ns = outcome->expected.final_call_ns,
        .min_block_ns = hywait__watch_min_block_ns(watch),
        /* Inside the driver no watchdog can warn, and no sleep can be cut short. */
        .may_hand_over = watch->terms.call && spec->watchdog_ns == 0 &&
                         !(asleep_in_driver && spec->max_sleep_ns > 0),
        .polling = state->polling,
        .pollable = pollable,
        .notified = can_be_notified(watch, spec, pollable),
        .late_budget = hywait__has_late_budget(spec),
        .timer = prefers_ring ? HYWAIT_URING : HYWAIT_FUTEX,
        .poll_by_ns = (state->polling ? now_ns : outcome->began_ns) + longest_gap_ns(watch, spec),
        .keeps_polling = outcome->expected.keeps_polling,
    };
}

static int64_t notified_sleep_ends_ns(const struct hywait_situation *situation)
{
    const struct hywait_forecast *forecast = situation->forecast;
    int64_t now_ns = situation->now_ns;
    int64_t latest_ns = forecast->started_ns + (int64_t)(1.5 * hywait_forecast_time(forecast, 0.9));
    int64_t length_ns = hywait__max((now_ns - situation->began_ns) / 2, latest_ns - now_ns);
    return now_ns + hywait__min(hywait__max(length_ns, SHORTEST_NOTIFIED_SLEEP_NS),
                                LONGEST_NOTIFIED_SLEEP_NS);
}

/* Cuts a step short wherever the engine has something to do. */
static void limit(struct hywait__watch *watch, const struct hywait__spec *spec,
                  const struct hywait_situation *situation)
{
    struct hywait_step *step = &watch->state.step;
    int64_t now_ns = situation->now_ns, gap_ns = longest_gap_ns(watch, spec);
    int64_t check_ns = hywait__watch_check_ns(watch);
    if (spec->watchdog_ns > 0 && !watch->state.has_warned)
        check_ns = hywait__min(check_ns, situation->began_ns + (int64_t)spec->watchdog_ns);

    int64_t until_ns = hywait__min(step->until_ns, check_ns);
    if (watch->outcome.notified)
        until_ns = hywait__min(until_ns, notified_sleep_ends_ns(situation));
    if (!watch->outcome.notified || spec->max_sleep_ns > 0)
        until_ns = hywait__min(until_ns, now_ns + gap_ns);
    until_ns = hywait__max(until_ns, now_ns);

    int64_t repeats_by_ns = hywait__min(check_ns, now_ns + LONGEST_REPEATS_NS);
    if (step->without_marker)
        repeats_by_ns = hywait__min(repeats_by_ns, situation->poll_by_ns);
    bool repeats = until_ns == step->until_ns && step->every_ns > 0 && step->every_ns <= gap_ns;
    int64_t room = repeats ? hywait__max(repeats_by_ns - until_ns, 0) / step->every_ns : 0;
    step->repeats = (uint32_t)hywait__min(step->repeats, room);
    step->until_ns = until_ns;
}

/* To see how the driver waits, it is given the last stretch of some wait. */
static struct hywait_step with_trial(const struct hywait_situation *situation,
                                     struct hywait_step step)
{
    const struct hywait_forecast *forecast = situation->forecast;
    if (forecast->count == 0 || forecast->surprise > HYWAIT__DOUBTFUL)
        return step;
    int64_t end_ns = forecast->started_ns + (int64_t)hywait_forecast_time(forecast, 0.1);
    int64_t left_ns = end_ns - situation->now_ns;
    if (left_ns <= 2 * TRIAL_NS)
        return left_ns > SHORTEST_TRIAL_NS ? (struct hywait_step){.mechanism = HYWAIT_NATIVE}
                                           : step;
    step.repeats = 0;
    step.until_ns = hywait__min(step.until_ns, end_ns - TRIAL_NS);
    return step;
}

static struct hywait_step ask_policy(const struct hywait__watch *watch, struct hywait__spec *spec,
                                     const struct hywait_situation *situation)
{
    /* A status that has stood still is checked by the driver's own wait. */
    if (situation->may_hand_over && watch->state.stalled_ns)
        return (struct hywait_step){.mechanism = HYWAIT_NATIVE};
    struct hywait_step step = spec->policy->decide(spec->state, situation);
    /* Short work that has been late too often is the driver's, unless the user forbids a spin. */
    const struct hywait__expectation *expected = &watch->outcome.expected;
    if (expected->overdrawn && situation->may_hand_over && step.allows_trial && spec->price >= 1 &&
        !situation->crowded && !situation->polling && expected->median_ns &&
        expected->median_ns < SHORT_WORK_NS && spec->max_cpu == 0)
        return (struct hywait_step){.mechanism = HYWAIT_NATIVE};
    /* Whatever the policy, the drop-in's transfers and its report depend on how the driver waits.
     */
    bool allows_trial = step.allows_trial || (watch->target.queue->observed &&
                                              situation->driver_wait == HYWAIT_DRIVER_UNTRIED);
    if (allows_trial && situation->may_hand_over && spec->driver_spins == HYWAIT__AUTO &&
        step.mechanism != HYWAIT_NATIVE && (step.mechanism != HYWAIT_SPIN || step.allows_trial) &&
        hywait__driver_wants_trial(watch->target.driver, situation->now_ns))
        step = with_trial(situation, step);
    if ((unsigned)step.mechanism < HYWAIT_NATIVE ||
        (step.mechanism == HYWAIT_NATIVE && situation->may_hand_over))
        return step;
    /* The driver's wait is not open, so the most similar thing stands in. */
    if (situation->driver_wait == HYWAIT_DRIVER_SLEEPS || !situation->pollable)
        return hywait_plan_sleep(situation, HYWAIT_FUTEX);
    return (struct hywait_step){.mechanism = HYWAIT_SPIN, .until_ns = HYWAIT_FOREVER};
}

static void take_step(struct hywait__watch *watch, struct hywait__spec *spec, bool crowded,
                      int64_t now_ns)
{
    struct hywait__loop_state *state = &watch->state;
    state->driver_wait = hywait__driver_wait(watch->target.driver, spec->driver_spins);
    state->io_uring = spec->io_uring;
    struct hywait_situation situation = describe(watch, spec, now_ns);
    situation.crowded = crowded;
    struct hywait_step step = ask_policy(watch, spec, &situation);
    state->meant_no_marker = step.without_marker;
    step.without_marker &= situation.may_hand_over && !state->shared && !state->polling &&
                           step.mechanism != HYWAIT_SPIN && step.until_ns <= situation.poll_by_ns;
    step.warm_up &= situation.warm_up_due && !step.without_marker;
    watch->outcome.notified = situation.notified && !step.without_marker &&
                              (step.mechanism == HYWAIT_FUTEX || step.mechanism == HYWAIT_URING);
    state->step = step;
    state->poll_by_ns = situation.poll_by_ns;
    limit(watch, spec, &situation);
}

static bool keeps_step(struct hywait__loop_state *state, int64_t now_ns)
{
    struct hywait_step *step = &state->step;
    if (step->mechanism == HYWAIT_SPIN)
        return now_ns < hywait__min(step->until_ns, state->decided_ns + HYWAIT__MS);
    if (step->repeats && now_ns >= step->until_ns && now_ns - step->until_ns < step->every_ns / 2) {
        step->repeats--;
        step->until_ns += step->every_ns;
        state->decided_ns = now_ns;
        return true;
    }
    /* Woken for another's sake half-way through a sleep, it may be able to drop its own wake-up. */
    return now_ns < step->until_ns - (step->until_ns - state->decided_ns) / 2;
}

void hywait__decide(struct hywait__watch *watch, int64_t now_ns)
{
    static atomic_bool warned_of_quota;
    struct hywait__loop_state *state = &watch->state;
    hywait_queue *queue = watch->target.queue;
    hywait__check_orders(queue);
    if (state->has_step && state->policy_version == queue->policy_version &&
        keeps_step(state, now_ns))
        return;

    int64_t waited_ns = now_ns - watch->outcome.began_ns;
    bool over_quota = hywait__quota_is_tight(now_ns);
    bool outnumbered = hywait__waiters_outnumber_cores(now_ns);
    hywait__lock(&queue->state->lock);
    struct hywait__spec *spec = watch->terms.policy ? watch->terms.policy : &queue->state->spec;
    bool warns =
        spec->watchdog_ns > 0 && !state->has_warned && (double)waited_ns >= spec->watchdog_ns;
    bool forced_to_spin = spec->policy == &hywait__spin;
    state->has_warned |= warns;
    state->has_step = true;
    state->policy_version = queue->policy_version;
    state->decided_ns = now_ns;
    /* Giving way to other threads is paid for in lateness. It stops well short of an overdraft. */
    bool gives_way =
        outnumbered || (!queue->state->allowance.half_used && hywait__core_is_contended(now_ns));
    watch->outcome.outnumbered |= outnumbered;
    watch->outcome.gave_way |= gives_way;
    watch->outcome.over_quota |= over_quota;
    take_step(watch, spec, over_quota || gives_way, now_ns);
    hywait__unlock(&queue->state->lock);

    if (warns)
        hywait__notice("queue %u (%p) has waited %.3f s for %s", queue->number, queue->stream,
                       (double)waited_ns / 1e9,
                       watch->target.set_by_host ? "a user event"
                                                 : watch->outcome.expected.chain.name);
    if (forced_to_spin && over_quota && !atomic_exchange(&warned_of_quota, true))
        hywait__notice("policy spin is spending a CPU quota of %.2f cores, so expect throttling; "
                       "balanced would not",
                       hywait__cpu_quota());
}
