#include "engine/core/stats.h"

#include "engine/core/queue.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <string.h>

size_t hywait__tally_for(struct hywait__tallies *tallies, const char *name)
{
    size_t index = 0;
    while (index < tallies->count && tallies->names[index] != name)
        index++;
    if (index == tallies->count && index < HYWAIT__TALLIES) {
        tallies->names[index] = name;
        tallies->of[index] =
            (struct hywait_stats){.name = index + 1 < HYWAIT__TALLIES ? name : "(other)"};
        tallies->count++;
    }
    return tallies->latest = index < HYWAIT__TALLIES ? index : HYWAIT__TALLIES - 1;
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
        for (size_t i = 0; i < HYWAIT_MECHANISMS; i++)
            total.chosen[i] += each->chosen[i];
    }
    return total;
}

/* Gives as much as the caller's structure holds. With no index, gives the total. */
static int read_stats(hywait_queue *queue, const size_t *index, struct hywait_stats *stats)
{
    if (!stats || stats->size < sizeof stats->size)
        return hywait__fail(EINVAL, "stats is NULL, or its size is not set");
    int error = hywait__queue_acquire(queue);
    if (error)
        return error;
    struct hywait__ledger *ledger = queue->ledger;
    bool spins = hywait__queue_habits(queue).wait_spins;
    hywait__ledger_lock(ledger);
    if (index && *index >= ledger->tallies.count) {
        error =
            hywait__fail(ENOENT, "the queue has statistics for %zu kernels", ledger->tallies.count);
    } else {
        struct hywait_stats found = index ? ledger->tallies.of[*index] : total_of(&ledger->tallies);
        found.size = stats->size < sizeof found ? stats->size : sizeof found;
        found.policy = ledger->spec.policy->name;
        found.unmet_budgets = hywait__budget_unmet(&ledger->budget, &ledger->spec);
        found.uring_error = ledger->uring_error;
        found.driver_wait_spins = spins;
        memcpy(stats, &found, found.size);
    }
    pthread_mutex_unlock(&ledger->lock);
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
