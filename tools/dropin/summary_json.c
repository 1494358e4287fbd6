/* Written with stdio, so that the layer brings no JSON library into other people's programs. */
#include "tools/dropin/summary.h"

#include <inttypes.h>
#include <string.h>

#include "engine/internal.h"

#define FORMAT_VERSION 1

static const char *const figure_keys[FIGURE_CHOSEN] = {
    [FIGURE_WAITS] = "waits",
    [FIGURE_FAILURES] = "failures",
    [FIGURE_WAITED_NS] = "waited_ns",
    [FIGURE_CPU_NS] = "cpu_ns",
    [FIGURE_SPUN_NS] = "spun_ns",
    [FIGURE_SLEPT_NS] = "slept_ns",
    [FIGURE_NATIVE_NS] = "native_ns",
    [FIGURE_SAVED_NS] = "saved_ns",
    [FIGURE_WAKEUPS] = "wakeups",
    [FIGURE_LATE_BOUND_NS] = "late_bound_ns",
    [FIGURE_OVERSLEPT_NS] = "overslept_ns",
    [FIGURE_LATE_NS] = "late_ns",
    [FIGURE_WORST_BOUND_NS] = "worst_bound_ns",
    [FIGURE_WORST_LATE_NS] = "worst_late_ns",
};

static void write_number(FILE *out, const char *key, int64_t value)
{
    fprintf(out, ", \"%s\": %" PRId64, key, value);
}

static void write_flag(FILE *out, const char *key, bool value)
{
    fprintf(out, ", \"%s\": %s", key, value ? "true" : "false");
}

static void write_text(FILE *out, const char *key, const char *text, size_t most_bytes)
{
    fprintf(out, ", \"%s\": ", key);
    hywait__write_json_string(out, text, most_bytes);
}

static void write_choices(FILE *out, const struct summary_row *row, uint32_t unmet_budgets)
{
    fputs(", \"chosen\": {", out);
    for (enum hywait_mechanism way = HYWAIT_SPIN; way < HYWAIT_MECHANISMS; way++)
        fprintf(out, "%s\"%s\": %" PRId64, way == HYWAIT_SPIN ? "" : ", ",
                hywait_mechanism_name(way), row->figures[FIGURE_CHOSEN + way]);
    fputs("}, \"unmet_budgets\": [", out);
    const char *separator = "";
    for (unsigned bit = 0; summary_budget_name(bit); bit++) {
        if (unmet_budgets >> bit & 1) {
            fprintf(out, "%s\"%s\"", separator, summary_budget_name(bit));
            separator = ", ";
        }
    }
    fputc(']', out);
}

/* Leaves the object open. */
static void write_row(FILE *out, const char *name_key, const struct summary_row *row,
                      const struct report_queue *queue)
{
    fprintf(out, "{\"%s\": ", name_key);
    hywait__write_json_string(out, row->name, sizeof row->name);
    write_text(out, "policy", row->policy, sizeof row->policy);
    for (enum figure i = 0; i < FIGURE_CHOSEN; i++)
        write_number(out, figure_keys[i], row->figures[i]);
    write_number(out, "estimate_ns", row->estimate_ns);
    write_choices(out, row, queue->unmet_budgets);
}

static void write_queue(FILE *out, const struct summary_queue *queue)
{
    const struct report_queue *source = queue->source;
    write_row(out, "device", &queue->row, source);
    write_number(out, "pid", source->pid);
    write_number(out, "index", queue->is_other ? -1 : (int64_t)source->index);
    write_flag(out, "library", source->of_library);
    write_number(out, "enqueue_ns", source->enqueue_ns);
    write_number(out, "poll_loop_ns", source->own_waits.loop_ns);
    write_number(out, "full_queue_ns", source->own_waits.full_queue_ns);
    write_number(out, "own_sleeps", source->own_waits.sleeps);
    write_number(out, "own_sleep_ns", source->own_waits.sleep_ns);
    write_flag(out, "driver_wait_spins", source->driver_wait_spins);
    const char *refusal = source->uring_error ? strerrordesc_np(source->uring_error) : NULL;
    if (refusal) {
        write_text(out, "io_uring_fallback", "futex", sizeof "futex");
        write_text(out, "io_uring_error", refusal, strlen(refusal));
    }
    fputs(", \"kernels\": [", out);
    for (const struct summary_row *kernel = queue->kernels; kernel; kernel = kernel->next) {
        fputs("\n  ", out);
        write_row(out, "name", kernel, source);
        fputs(kernel->next ? "}," : "}", out);
    }
    fputs("]}", out);
}

void summary_write_json(const struct summary *summary, FILE *out)
{
    const struct report_buffer *buffer = summary->buffer;
    fprintf(out, "{\"version\": %d", FORMAT_VERSION);
    write_number(out, "waits", summary->totals[FIGURE_WAITS]);
    write_text(out, "program", buffer->program, sizeof buffer->program);
    write_text(out, "started_at", buffer->started_at, sizeof buffer->started_at);
    write_number(out, "elapsed_ns", summary->elapsed_ns);
    write_number(out, "processes", summary->processes);
    write_number(out, "waited_ns", summary->totals[FIGURE_WAITED_NS]);
    write_number(out, "wakeups", summary->totals[FIGURE_WAKEUPS]);
    write_number(out, "process_cpu_ns", summary->process_cpu_ns);
    write_number(out, "waiting_cpu_ns", summary->waiting_cpu_ns);
    write_number(out, "waiter_cpu_ns", summary->totals[FIGURE_CPU_NS]);
    write_number(out, "other_cpu_ns", summary->other_cpu_ns);
    write_number(out, "saved_ns", summary->totals[FIGURE_SAVED_NS]);
    write_number(out, "rows_dropped", summary->rows_dropped);
    write_flag(out, "other_threads_busy", summary->others_busy);
    fputs(", \"unmatched_rules\": [", out);
    for (uint32_t i = 0; i < summary->unmatched_count; i++) {
        fputs(i ? ", " : "", out);
        hywait__write_json_string(out, summary->unmatched[i].text, sizeof summary->unmatched->text);
    }
    fputs("], \"queues\": [", out);
    for (uint32_t i = 0; i < summary->queue_count; i++) {
        fputs(i ? ",\n " : "\n ", out);
        write_queue(out, &summary->queues[i]);
    }
    fputs("]}\n", out);
}
