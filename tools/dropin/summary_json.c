/* Written with stdio, so that the layer brings no JSON library into other people's programs. */
#include "tools/dropin/summary.h"

#include <inttypes.h>
#include <string.h>

#include "tools/common/text.h"

#define FORMAT_VERSION 1

static void write_number(FILE *out, const char *key, int64_t value)
{
    fprintf(out, ", \"%s\": %" PRId64, key, value);
}

static void write_choices(FILE *out, const struct hywait_stats *stats)
{
    fputs(", \"chosen\": {", out);
    for (enum hywait_mechanism way = HYWAIT_SPIN; way < HYWAIT_MECHANISMS; way++)
        fprintf(out, "%s\"%s\": %" PRIu64, way == HYWAIT_SPIN ? "" : ", ",
                hywait_mechanism_name(way), stats->chosen[way]);
    fputs("}, \"unmet_budgets\": [", out);
    const char *separator = "";
    for (unsigned bit = 0; summary_budget_name(bit); bit++) {
        if (stats->unmet_budgets >> bit & 1) {
            fprintf(out, "%s\"%s\"", separator, summary_budget_name(bit));
            separator = ", ";
        }
    }
    fputc(']', out);
}

/* Leaves the object open. */
static void write_row(FILE *out, const char *name_key, struct summary_row row)
{
    const struct hywait_stats *stats = &row.figures.stats;
    fprintf(out, "{\"%s\": ", name_key);
    text_write_json(out, row.figures.name);
    fputs(", \"policy\": ", out);
    text_write_json(out, row.figures.policy);
    write_number(out, "waits", (int64_t)stats->waits);
    write_number(out, "failures", (int64_t)stats->failures);
    write_number(out, "waited_ns", stats->waited_ns);
    write_number(out, "cpu_ns", stats->cpu_ns);
    write_number(out, "saved_ns", row.saved_ns);
    write_number(out, "spun_ns", stats->spun_ns);
    write_number(out, "slept_ns", stats->slept_ns);
    write_number(out, "native_ns", stats->native_ns);
    write_number(out, "wakeups", (int64_t)stats->wakeups);
    write_number(out, "late_ns", stats->late_ns);
    write_number(out, "late_bound_ns", stats->late_bound_ns);
    write_number(out, "worst_bound_ns", stats->worst_bound_ns);
    write_number(out, "overslept_ns", stats->overslept_ns);
    write_number(out, "worst_late_ns", stats->worst_late_ns);
    write_number(out, "estimate_ns", stats->estimate_ns);
    write_choices(out, stats);
}

static void write_queue(FILE *out, const struct summary *summary, uint32_t index)
{
    const struct report_queue *queue = &summary->buffer->queues[index];
    write_row(out, "device", summary_queue(summary, index));
    write_number(out, "pid", queue->pid);
    write_number(out, "index", queue->index);
    write_number(out, "enqueue_ns", queue->enqueue_ns);
    write_number(out, "poll_loop_ns", queue->own_waits.loop_ns);
    write_number(out, "own_sleeps", queue->own_waits.sleeps);
    write_number(out, "own_sleep_ns", queue->own_waits.sleep_ns);
    fprintf(out, ", \"driver_wait_spins\": %s",
            queue->row.stats.driver_wait_spins ? "true" : "false");
    if (queue->row.stats.uring_error) {
        fputs(", \"io_uring_fallback\": \"futex\", \"io_uring_error\": ", out);
        text_write_json(out, strerror(queue->row.stats.uring_error));
    }
    fputs(", \"kernels\": [", out);
    const char *separator = "";
    for (uint32_t i = 0; i < summary->kernel_count; i++) {
        if (summary->buffer->kernels[i].queue_row != index)
            continue;
        fprintf(out, "%s\n  ", separator);
        write_row(out, "name", summary_kernel(summary, i));
        fputc('}', out);
        separator = ",";
    }
    fputs("]}", out);
}

void summary_write_json(const struct summary *summary, FILE *out)
{
    const struct report_buffer *buffer = summary->buffer;
    fprintf(out, "{\"version\": %d", FORMAT_VERSION);
    write_number(out, "waits", buffer->waits);
    write_number(out, "processes", buffer->processes);
    write_number(out, "waited_ns", buffer->waited_ns);
    write_number(out, "wakeups", buffer->wakeups);
    write_number(out, "process_cpu_ns", buffer->process_cpu_ns);
    write_number(out, "waiting_cpu_ns", buffer->waiting_cpu_ns);
    write_number(out, "waiter_cpu_ns", buffer->waiter_cpu_ns);
    write_number(out, "other_cpu_ns", summary->other_cpu_ns);
    write_number(out, "saved_ns", summary->saved_ns);
    write_number(out, "rows_dropped", summary->rows_dropped);
    fprintf(out, ", \"other_threads_busy\": %s, \"queues\": [",
            summary->others_busy ? "true" : "false");
    for (uint32_t i = 0; i < summary->queue_count; i++) {
        fputs(i ? ",\n " : "\n ", out);
        write_queue(out, summary, i);
    }
    fputs("]}\n", out);
}
