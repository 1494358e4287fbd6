#include "engine/core/stats.h"

#include "engine/core/queue.h"
#include "engine/core/record.h"
#include "engine/os/error.h"

#include <string.h>

static struct hywait_stats *row_for(struct hywait__tallies *tallies, const char *name)
{
    size_t index = tallies->count && tallies->names[tallies->latest] == name ? tallies->latest : 0;
    while (index < tallies->count && tallies->names[index] != name)
        index++;
    if (index == tallies->count && index < HYWAIT__TALLIES) {
        tallies->names[index] = name;
        tallies->of[index] =
            (struct hywait_stats){.name = index + 1 < HYWAIT__TALLIES ? name : "(other)"};
        tallies->count++;
    }
    tallies->latest = index < HYWAIT__TALLIES ? index : HYWAIT__TALLIES - 1;
    return &tallies->of[tallies->latest];
}

/* The earliest end that is plausible. The forecast has a say only if it came true. */
static int64_t earliest_end_ns(const struct hywait__outcome *outcome)
{
    const struct hywait_forecast *forecast = &outcome->expected.forecast;
    double from = hywait_forecast_done(forecast, hywait__pending_at_ns(outcome));
    double to = hywait_forecast_done(forecast, hywait__final_at_ns(outcome));
    /* An estimator that asked for a poll, and got none near that time, is only guessing. */
    bool came_true = forecast->surprise <= HYWAIT__DOUBTFUL && to > from + 1e-3 &&
                     hywait__pending_at_ns(outcome) >= forecast->poll_at_ns / 2;
    return came_true ? hywait__ended_ns(outcome, 0.02) : outcome->pending_ns;
}

struct hywait__lateness hywait__lateness_of(const struct hywait__outcome *outcome, int64_t late_ns)
{
    if (!hywait__is_final(outcome->status))
        return (struct hywait__lateness){0};
    int64_t bound_ns =
        hywait__max(outcome->final_ns - hywait__max(outcome->pending_ns, outcome->began_ns), 0);
    int64_t overslept_ns = late_ns;
    if (outcome->wakeups && !outcome->notified)
        overslept_ns = hywait__max(
            hywait__min(outcome->final_ns - outcome->query_ns - earliest_end_ns(outcome), bound_ns),
            late_ns);
    int64_t lead_ns = outcome->expected.lead_ns;
    return (struct hywait__lateness){hywait__max(late_ns - lead_ns, 0), bound_ns,
                                     hywait__max(overslept_ns - lead_ns, 0)};
}

void hywait__count_wait(struct hywait_stats *row, const struct hywait__outcome *outcome,
                        struct hywait__lateness lateness)
{
    const int64_t *spent_ns = outcome->spent_ns;
    size_t chosen = outcome->blocked ? HYWAIT_NATIVE : HYWAIT_SPIN;
    for (size_t i = 0; i < HYWAIT_MECHANISMS; i++)
        chosen = spent_ns[i] > spent_ns[chosen] ? i : chosen;
    row->chosen[chosen]++;
    row->waits++;
    row->unfinished += !hywait__is_final(outcome->status);
    row->failures += outcome->status < 0;
    row->wakeups += outcome->wakeups;
    row->waited_ns += outcome->returned_ns - outcome->began_ns;
    row->spun_ns += spent_ns[HYWAIT_SPIN];
    row->slept_ns += hywait__slept_ns(outcome);
    row->native_ns += spent_ns[HYWAIT_NATIVE];
    row->cpu_ns += outcome->cpu_ns;
    if (outcome->expected.median_ns)
        row->estimate_ns = outcome->expected.median_ns;
    row->late_ns += lateness.late_ns;
    row->late_bound_ns += lateness.bound_ns;
    row->worst_bound_ns = hywait__max(row->worst_bound_ns, lateness.bound_ns);
    row->overslept_ns += lateness.overslept_ns;
    row->worst_late_ns = hywait__max(row->worst_late_ns, lateness.overslept_ns);
}

void hywait__tally(struct hywait__tallies *tallies, const struct hywait__outcome *outcome,
                   struct hywait__lateness lateness)
{
    hywait__count_wait(row_for(tallies, outcome->expected.chain.name), outcome, lateness);
}

static struct hywait_stats total_of(const struct hywait__tallies *tallies)
{
    struct hywait_stats total = {.estimate_ns =
                                     tallies->count ? tallies->of[tallies->latest].estimate_ns : 0};
    for (const struct hywait_stats *each = tallies->of; each < tallies->of + tallies->count;
         each++) {
        total.waits += each->waits;
        total.unfinished += each->unfinished;
        total.failures += each->failures;
        total.wakeups += each->wakeups;
        total.waited_ns += each->waited_ns;
        total.spun_ns += each->spun_ns;
        total.slept_ns += each->slept_ns;
        total.native_ns += each->native_ns;
        total.cpu_ns += each->cpu_ns;
        total.late_ns += each->late_ns;
        total.late_bound_ns += each->late_bound_ns;
        total.worst_bound_ns = hywait__max(total.worst_bound_ns, each->worst_bound_ns);
        total.overslept_ns += each->overslept_ns;
        total.worst_late_ns = hywait__max(total.worst_late_ns, each->worst_late_ns);
        for (size_t i = 0; i < HYWAIT_MECHANISMS; i++)
            total.chosen[i] += each->chosen[i];
    }
    return total;
}

/* The index'th row, or with NULL their total. False past the end. */
static bool find_stats(hywait_queue *queue, const size_t *index, struct hywait_stats *stats)
{
    struct hywait__queue_state *state = queue->state;
    hywait__lock(&state->lock);
    hywait__record_stored(queue);
    bool exists = !index || *index < state->tallies.count;
    if (exists) {
        *stats = index ? state->tallies.of[*index] : total_of(&state->tallies);
        stats->size = sizeof *stats;
        stats->policy = state->spec.policy->name;
        stats->unmet_budgets = hywait__budgets_unmet(&state->budgets, &state->spec);
        stats->uring_error = state->uring_error;
        stats->driver_wait_spins =
            queue->driver &&
            hywait__driver_wait(queue->driver, state->spec.driver_spins) == HYWAIT_DRIVER_SPINS;
        memcpy(stats->first_chosen, stats->chosen, sizeof stats->first_chosen);
    }
    hywait__unlock(&state->lock);
    return exists;
}

/* Gives as much as the caller's structure holds. */
static int read_stats(hywait_queue *queue, const size_t *index, struct hywait_stats *stats)
{
    if (!stats || stats->size < sizeof stats->size)
        return hywait__fail(EINVAL, "stats is NULL, or its size is not set");
    int error = hywait__queue_acquire(queue);
    if (error)
        return error;
    struct hywait_stats found;
    if (find_stats(queue, index, &found)) {
        found.size = stats->size < sizeof found ? stats->size : sizeof found;
        memcpy(stats, &found, found.size);
    } else {
        error = hywait__fail(ENOENT, "the queue has statistics for fewer kernels than that");
    }
    hywait__queue_release(queue);
    return error;
}

int hywait_queue_stats(hywait_queue *queue, struct hywait_stats *stats)
{
    return read_stats(queue, NULL, stats);
}

int hywait_kernel_stats(hywait_queue *queue, size_t index, struct hywait_stats *stats)
{
    return read_stats(queue, &index, stats);
}
