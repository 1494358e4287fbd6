#include "tools/dropin/summary.h"

#include <inttypes.h>
#include <string.h>

#include "engine/internal.h"
#include "tools/common/format.h"
#include "tools/common/table.h"

#define DURATION(ns) format_duration((double)(ns)).text

/* Enqueues that took less than this share of the waits' time are not worth a line. */
#define NOTABLE_ENQUEUE_DIVISOR 20
#define NOTABLE_LOOP_NS (10 * HYWAIT__MS)
#define NOTABLE_SLEEPS 8 /* At least so many, and one wait in so many. */

static const char *most_chosen(const struct hywait_stats *stats)
{
    enum hywait_mechanism most = HYWAIT_NATIVE;
    for (enum hywait_mechanism way = HYWAIT_SPIN; way < HYWAIT_MECHANISMS; way++)
        if (stats->chosen[way] > stats->chosen[most])
            most = way;
    return stats->waits ? hywait_mechanism_name(most) : "-";
}

static void add_figures(struct table *table, const struct summary_row *row)
{
    const struct hywait_stats *stats = &row->figures.stats;
    table_cell(table, "%" PRIu64, stats->waits);
    table_text(table, DURATION(stats->waited_ns));
    table_text(table, DURATION(stats->cpu_ns));
    table_text(table, DURATION(row->saved_ns));
    table_cell(table, "%" PRIu64, stats->wakeups);
    table_text(table, DURATION((double)stats->late_ns / (double)stats->waits));
    table_text(table, DURATION(stats->worst_late_ns));
    table_text(table, most_chosen(stats));
    table_text(table, row->figures.policy);
}

static void add_queue(struct table *table, const struct summary *summary, uint32_t index)
{
    const struct report_queue *queue = &summary->buffer->queues[index];
    struct summary_row row = summary_queue(summary, index);
    if (summary->buffer->processes > 1)
        table_cell(table, "%u of pid %d: %.32s", queue->index, queue->pid, row.figures.name);
    else
        table_cell(table, "%u: %.32s", queue->index, row.figures.name);
    add_figures(table, &row);
    for (uint32_t i = 0; i < summary->kernel_count; i++) {
        if (summary->buffer->kernels[i].queue_row != index)
            continue;
        row = summary_kernel(summary, i);
        table_cell(table, "   %.48s", row.figures.name);
        add_figures(table, &row);
    }
}

static void write_table(const struct summary *summary, FILE *out)
{
    static const char *const figures[] = {"waits",    "waited", "CPU",  "saved",
                                          "wake-ups", "late",   "worst"};
    struct table table = {0};
    table_column(&table, "queue and kernel", TABLE_LEFT);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        table_column(&table, figures[i], TABLE_RIGHT);
    table_column(&table, "mostly", TABLE_LEFT);
    table_column(&table, "policy", TABLE_LEFT);
    for (uint32_t i = 0; i < summary->queue_count; i++)
        if (summary->buffer->queues[i].waits || summary->buffer->queues[i].row.stats.waits)
            add_queue(&table, summary, i);
    table_print(&table, out);
}

static void write_own_waits(const struct report_own_waits *own, const char *name, int64_t waits,
                            FILE *out)
{
    if (own->loop_ns >= NOTABLE_LOOP_NS)
        fprintf(out,
                "Queue %s cost %s of CPU in the program's own loop over a status query; "
                "--poll-wait turns a loop on one event into a wait.\n",
                name, DURATION(own->loop_ns));
    if (own->sleeps >= hywait__max(NOTABLE_SLEEPS, waits / NOTABLE_SLEEPS))
        fprintf(out,
                "Queue %s ran out of work %" PRId64 " times while the program slept, for %s in "
                "all. If an option makes it sleep to spare the CPU, turn that off.\n",
                name, (int64_t)own->sleeps, DURATION(own->sleep_ns));
}

static void write_remarks(const struct report_queue *queue, FILE *out)
{
    const struct hywait_stats *stats = &queue->row.stats;
    if (queue->enqueue_ns > hywait__max(queue->waited_ns / NOTABLE_ENQUEUE_DIVISOR, HYWAIT__MS))
        fprintf(out, "Queue %u spent %s inside the driver, in transfers asked not to block.\n",
                queue->index, DURATION(queue->enqueue_ns));
    if (!stats->driver_wait_spins && stats->slept_ns > queue->waited_ns / 2)
        fprintf(out,
                "Queue %u slept %s, but its driver was not seen to spin; 'hywait doctor' checks.\n",
                queue->index, DURATION(stats->slept_ns));
    char name[16];
    snprintf(name, sizeof name, "%u", queue->index);
    write_own_waits(&queue->own_waits, name, queue->waits, out);
    if (stats->uring_error)
        fprintf(out, "Queue %u fell back to a futex, as io_uring was refused: %s.\n", queue->index,
                strerror(stats->uring_error));
    for (unsigned bit = 0; summary_budget_name(bit); bit++)
        if (stats->unmet_budgets >> bit & 1)
            fprintf(out, "Queue %u left its budget %s unmet.\n", queue->index,
                    summary_budget_name(bit));
}

static void write_verdict(const struct summary *summary, FILE *out)
{
    const struct report_buffer *buffer = summary->buffer;
    fprintf(out, "Process CPU: %s in all, %s during waits (waiters %s, other threads %s).\n",
            DURATION(buffer->process_cpu_ns), DURATION(buffer->waiting_cpu_ns),
            DURATION(buffer->waiting_cpu_ns - summary->other_cpu_ns),
            DURATION(summary->other_cpu_ns));
    if (summary->others_busy)
        fputs("No saving is claimed: other threads, perhaps the driver's, were busy.\n", out);
    else if (summary->saved_ns > 0)
        fprintf(out, "Saved %s of CPU.\n", DURATION(summary->saved_ns));
    else
        fputs("No saving is claimed: no wait slept where the driver is known to spin.\n", out);
}

void summary_write_text(const struct summary *summary, FILE *out)
{
    const struct report_buffer *buffer = summary->buffer;
    fprintf(out, "hywait: %" PRId64 " waits, %s waited\n", (int64_t)buffer->waits,
            DURATION(buffer->waited_ns));
    if (buffer->waits)
        write_table(summary, out);
    for (uint32_t i = 0; i < summary->queue_count; i++)
        write_remarks(&buffer->queues[i], out);
    if (summary->rows_dropped)
        fprintf(out, "%u more queues and kernels count only in the totals.\n",
                summary->rows_dropped);
    if (buffer->waits)
        write_verdict(summary, out);
}
