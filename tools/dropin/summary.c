#include "tools/dropin/summary.h"

#include <errno.h>
#include <string.h>

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "tools/dropin/settings.h"

/*
 * The saving is what the waiters spared, but never more than the whole process left unused. A busy
 * thread may be the driver's, burning in the waiter's place, so then nothing is claimed.
 */
static struct summary summarise(const struct ledger *ledger)
{
    uint32_t queues = ledger->queue_count, kernels = ledger->kernel_count;
    struct summary summary = {
        .ledger = ledger,
        .queue_count = (uint32_t)hywait__min(queues, LEDGER_MAX_QUEUES),
        .kernel_count = (uint32_t)hywait__min(kernels, LEDGER_MAX_KERNELS),
        .other_cpu_ns = hywait__max(ledger->waiting_cpu_ns - ledger->waiter_cpu_ns, 0),
    };
    summary.rows_dropped = queues - summary.queue_count + kernels - summary.kernel_count;
    summary.others_busy = ledger->spared_ns > 0 && summary.other_cpu_ns > ledger->waiting_ns / 3;
    int64_t unused_ns = hywait__max(ledger->waited_ns - ledger->waiting_cpu_ns, 0);
    summary.saved_ns = summary.others_busy ? 0 : hywait__min(ledger->spared_ns, unused_ns);
    return summary;
}

static struct summary_row show(const struct summary *summary, const struct ledger_row *source)
{
    struct summary_row row = {.figures = *source};
    row.figures.name[sizeof row.figures.name - 1] = '\0';
    row.figures.policy[sizeof row.figures.policy - 1] = '\0';
    double share = (double)ledger_spared_ns(&row.figures.stats) /
                   (double)hywait__max(summary->ledger->spared_ns, 1);
    row.saved_ns = (int64_t)(share * (double)summary->saved_ns);
    return row;
}

struct summary_row summary_queue(const struct summary *summary, uint32_t index)
{
    const struct ledger_queue *queue = &summary->ledger->queues[index];
    struct summary_row row = show(summary, &queue->row);
    /* The engine's figures may lag, but only they have a wait in which the queue was released. */
    struct hywait_stats *stats = &row.figures.stats;
    stats->waits = queue->waits ? (uint64_t)queue->waits : stats->waits;
    stats->waited_ns = hywait__max(queue->waited_ns, stats->waited_ns);
    return row;
}

struct summary_row summary_kernel(const struct summary *summary, uint32_t index)
{
    return show(summary, &summary->ledger->kernels[index].row);
}

const char *summary_budget_name(unsigned bit)
{
    static const char *const names[] = {"max-late", "max-slowdown", "max-cpu", "max-sleep"};
    return bit < sizeof names / sizeof *names ? names[bit] : NULL;
}

void summary_write(const struct ledger *ledger, const char *target)
{
    struct summary summary = summarise(ledger);
    if (strcmp(target, REPORT_TO_STDERR) == 0) {
        summary_write_text(&summary, stderr);
        return;
    }
    FILE *out = fopen(target, "we");
    if (out)
        summary_write_json(&summary, out);
    if (!out || (ferror(out) | fclose(out)))
        hywait__notice("cannot write the report to %s: %s", target, strerror(errno));
}
