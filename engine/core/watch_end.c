/* The end of a watch: confirming it, counting it, and learning from it. */
#include "engine/core/watch.h"

#include "engine/model/sleep_cost.h"
#include "engine/opencl/blocker.h"
#include "engine/os/os.h"
#include "engine/trace/trace.h"

#include <math.h>

/* On the H100 host a cold core slows a marker twice as much as it does a confirming wait, */
#define MARKER_COLD 2
/* and, with no rehearsal, the next enqueue this many times as much as a marker. */
#define UNREHEARSED_COLD 2.5
#define WORTH_A_SLEEP_NS (25 * HYWAIT__US) /* On the promptest hosts. */
#define GOLDEN_RATIO_32 2654435769U

static double pending_at_ns(const struct hywait__watch *watch)
{
    return (double)hywait__max(watch->pending_ns - watch->forecast.started_ns, 0);
}

static double final_at_ns(const struct hywait__watch *watch)
{
    return fmax((double)(watch->final_ns - watch->answer_ns - watch->forecast.started_ns),
                pending_at_ns(watch));
}

/* Work that ended unexpectedly early: a small change is as likely as one ten times the size. */
static double early_end_ns(double expected_ns, double from_ns, double to_ns)
{
    double least_ns = fmax(expected_ns - to_ns, HYWAIT__US);
    return to_ns + least_ns - sqrt(least_ns * (least_ns + to_ns - from_ns));
}

int64_t hywait__watch_ended_ns(const struct hywait__watch *watch, double place)
{
    const struct hywait_forecast *forecast = &watch->forecast;
    double from_ns = pending_at_ns(watch);
    double to_ns = final_at_ns(watch);
    double ended_ns = (from_ns + to_ns) / 2;
    if (to_ns - from_ns < HYWAIT__US)
        return forecast->started_ns + (int64_t)ended_ns;
    double from = hywait_forecast_done(forecast, from_ns);
    double to = hywait_forecast_done(forecast, to_ns);
    if (to - from > 1e-3)
        ended_ns =
            fmin(fmax(hywait_forecast_time(forecast, from + place * (to - from)), from_ns), to_ns);
    else if (forecast->count && to < 0.5)
        ended_ns = early_end_ns(hywait_forecast_time(forecast, to + 0.02), from_ns, to_ns);
    else if (!watch->pending_ns && forecast->count == 0)
        ended_ns = 0; /* The program may have come very late. Too short a guess only costs looks. */
    return forecast->started_ns + (int64_t)ended_ns;
}

/* Follows the least of them, as a cold call says little of the next. Only a transfer may grow. */
static float usual_closing_ns(const struct hywait__watch *watch)
{
    float most_ns = (float)watch->usual_closing_ns * (watch->transfers ? 1.25F : 1.01F);
    return most_ns > 0 ? fminf((float)watch->closing_ns, most_ns) : (float)watch->closing_ns;
}

static void teach(struct hywait__ledger *ledger, const struct hywait__watch *watch,
                  int64_t ended_ns)
{
    const struct hywait__job *job = &watch->chain.job;
    struct hywait__lesson lesson = {
        .variant = job->variant,
        .family = job->family,
        .seen = {.pending_ns = (float)pending_at_ns(watch),
                 .complete_ns = (float)final_at_ns(watch),
                 .drawn_ns = (float)(ended_ns - watch->forecast.started_ns)},
        .closing_ns = usual_closing_ns(watch),
    };
    for (size_t i = 0; i < HYWAIT__FEATURES; i++)
        lesson.seen.features[i] = job->features[i];
    hywait__teach(&ledger->estimator, &lesson);
}

static void count(struct hywait_stats *tally, const struct hywait__watch *watch,
                  const struct hywait_outcome *outcome)
{
    const int64_t *spent_ns = watch->spent_ns;
    size_t chosen = watch->handed_over ? HYWAIT_NATIVE : HYWAIT_SPIN;
    for (size_t i = 0; i < HYWAIT_MECHANISMS; i++)
        chosen = spent_ns[i] > spent_ns[chosen] ? i : chosen;
    tally->chosen[chosen]++;
    tally->waits++;
    tally->unfinished += watch->status > CL_COMPLETE;
    tally->failures += watch->status < CL_COMPLETE;
    tally->wakeups += watch->wakeups;
    tally->waited_ns += outcome->waited_ns;
    tally->spun_ns += spent_ns[HYWAIT_SPIN];
    tally->slept_ns += spent_ns[HYWAIT_BACKOFF] + spent_ns[HYWAIT_FUTEX] + spent_ns[HYWAIT_URING];
    tally->native_ns += spent_ns[HYWAIT_NATIVE];
    tally->cpu_ns += watch->cpu_ns;
    tally->late_ns += outcome->late_ns;
    tally->estimate_ns = watch->expected_ns ? watch->expected_ns : tally->estimate_ns;
    if (watch->status <= CL_COMPLETE) {
        int64_t bound_ns =
            hywait__max(watch->final_ns - hywait__max(watch->pending_ns, watch->began_ns), 0);
        tally->late_bound_ns += bound_ns;
        tally->worst_bound_ns = hywait__max(tally->worst_bound_ns, bound_ns);
    }
}

/* How much slower than warm the calls after the end were, going by the engine's own. */
static double cold_after(const struct hywait__watch *watch)
{
    if (!watch->deepest_sleep_ns)
        return 0;
    bool timed = watch->closing_ns >= 0 && watch->usual_closing_ns && !watch->transfers;
    int64_t closing_ns = timed ? watch->closing_ns - watch->usual_closing_ns : 0;
    if (watch->cold_sleep_ns)
        return MARKER_COLD * (double)hywait__max(closing_ns, 0);
    /* The wait also clears away the rehearsal's marker, which must not pass for a cold core. */
    return (double)(watch->rehearsed_cold_ns +
                    hywait__max(closing_ns - watch->driver->marker_ns, 0));
}

/* A budget is about the program's whole loop, so it also counts the cold calls between waits. */
static void steer(struct hywait__ledger *ledger, const struct hywait__watch *watch,
                  const struct hywait_outcome *outcome)
{
    struct hywait__spending spending = {
        .began_ns = watch->began_ns,
        .ended_ns = watch->began_ns + outcome->waited_ns,
        .late_ns = (double)outcome->late_ns,
        .cpu_ns = (double)outcome->cpu_ns,
        .cold_ns = cold_after(watch) * (watch->cold_sleep_ns ? UNREHEARSED_COLD : 1),
    };
    hywait__budget_steer(&ledger->budget, &ledger->spec, &spending);
}

static void report(struct hywait__ledger *ledger, const struct hywait__watch *watch,
                   int64_t ended_ns)
{
    /* A callback or a helper thread wakes the waiter when the work ends, whatever was forecast. */
    bool timed = watch->status <= CL_COMPLETE && !watch->notified;
    struct hywait_outcome outcome = {
        .size = sizeof outcome,
        .status = watch->status,
        .wakeups = watch->wakeups,
        .waited_ns = (watch->closed ? watch->closed_ns : hywait__now()) - watch->began_ns,
        .cpu_ns = watch->cpu_ns,
        .late_ns = timed ? hywait__max(watch->final_ns - watch->answer_ns -
                                           hywait__max(ended_ns, watch->began_ns),
                                       0)
                         : 0,
    };
    count(&ledger->tallies.of[watch->tally], watch, &outcome);
    struct hywait__spec *spec = watch->override ? watch->override : &ledger->spec;
    if (spec->policy->learn)
        spec->policy->learn(spec->state, &outcome);
    if (!watch->override && hywait__has_budget(spec))
        steer(ledger, watch, &outcome);
}

/* A later wait for the event carries on from this one; a later event with its handle must not. */
static void update_command(struct hywait__ledger *ledger, const struct hywait__watch *watch)
{
    bool final = watch->status <= CL_COMPLETE;
    if (!watch->event || (final && watch->queue->in_order))
        return;
    struct hywait__command *command =
        hywait__timeline_find(&ledger->timeline, watch->event, watch->queue->in_order);
    if (command && final)
        command->event = NULL;
    else if (command)
        command->notifies = watch->notifies;
}

static void learn_about_host(const struct hywait__watch *watch, int64_t ended_ns)
{
    if (watch->deepest_sleep_ns && watch->status == CL_COMPLETE && !watch->notified) {
        int64_t overslept_ns =
            hywait__min(watch->overslept_ns, watch->final_ns - watch->answer_ns - ended_ns);
        hywait__host_learn_cold(watch->deepest_sleep_ns, (int64_t)cold_after(watch) + overslept_ns);
    }
    if (!watch->wakeups && watch->cpu_ns > WORTH_A_SLEEP_NS &&
        watch->cpu_ns < 10 * WORTH_A_SLEEP_NS)
        hywait__host_doubt();
}

static void settle(struct hywait__ledger *ledger, const struct hywait__watch *watch)
{
    int64_t ended_ns = 0;
    if (watch->status <= CL_COMPLETE) {
        /* Draws that are spread evenly, so that a forecast's shape survives in its samples. */
        ledger->draws += GOLDEN_RATIO_32;
        ended_ns = watch->notified ? watch->final_ns
                                   : hywait__watch_ended_ns(watch, ledger->draws / 4294967296.0);
        if (watch->on_timeline)
            hywait__timeline_end(&ledger->timeline, &watch->chain.totals, ended_ns);
        if (watch->learns && watch->status == CL_COMPLETE && !watch->stalled_ns)
            teach(ledger, watch, ended_ns);
    }
    learn_about_host(watch, ended_ns);
    update_command(ledger, watch);
    if (!watch->unreported)
        report(ledger, watch, ended_ns);
    HYWAIT__TRACE(wait, watch);
}

void hywait__ledger_lock(struct hywait__ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    if (ledger->has_unsettled) {
        ledger->has_unsettled = false;
        settle(ledger, ledger->unsettled);
    }
}

void hywait__watch_end(struct hywait__watch *watch)
{
    if (watch->status <= CL_COMPLETE && !watch->closed && !watch->probe && watch->event)
        hywait__watch_close(watch);
    /* While the work is pending, a later wait may come back for the helper's answer. */
    if (watch->with_helper && watch->status <= CL_COMPLETE)
        hywait__blocker_forget(watch->event);

    struct hywait__ledger *ledger = watch->queue->ledger;
    hywait__ledger_lock(ledger);
    /* Every moment from here to the return is lateness, so the books are left to the next comer. */
    if (watch->closed && !watch->override && !ledger->spec.policy->learn && !hywait__is_tracing()) {
        *ledger->unsettled = *watch;
        ledger->has_unsettled = true;
    } else {
        settle(ledger, watch);
    }
    pthread_mutex_unlock(&ledger->lock);
    hywait__queue_release(watch->queue);
}
