/* It may run in a signal's handler, so it lays its table out itself, and takes no memory. */
#include "tools/dropin/summary.h"

#include <inttypes.h>
#include <string.h>

#include "engine/internal.h"
#include "tools/common/format.h"
#include "tools/common/text.h"

#define DURATION(ns) format_duration((double)(ns)).text

/* Enqueues that took less than this share of the waits' time are not worth a line. */
#define NOTABLE_ENQUEUE_DIVISOR 20
#define NOTABLE_LOOP_NS (10 * HYWAIT__MS)
#define NOTABLE_FULL_NS (50 * HYWAIT__MS)
#define NOTABLE_FULL_DIVISOR 5 /* Of the elapsed time. */
#define NOTABLE_SLEEPS 8       /* At least so many, and one wait in so many. */

#define FIRST_HEADING "queue and kernel"
#define COLUMNS "%8s  %8s  %8s  %8s  %8s  %8s  %8s  %-9s  "

struct label {
    char text[96];
};

static struct label name_queue(const struct summary *summary, const struct summary_queue *queue)
{
    struct label label = {REPORT_OTHER};
    const struct report_queue *source = queue->source;
    char process[24] = "";
    if (summary->processes > 1)
        snprintf(process, sizeof process, " of pid %d", source->pid);
    if (!queue->is_other)
        snprintf(label.text, sizeof label.text, "%u%s%s", source->index, process,
                 source->of_library ? " (library)" : "");
    return label;
}

static struct label label_row(const struct summary *summary, const struct summary_queue *queue,
                              const struct summary_row *kernel)
{
    struct label label = name_queue(summary, queue);
    size_t used = strlen(label.text);
    if (kernel)
        snprintf(label.text, sizeof label.text, "   %.48s", kernel->name);
    else if (!queue->is_other)
        snprintf(label.text + used, sizeof label.text - used, ": %.32s", queue->row.name);
    text_make_printable(label.text);
    return label;
}

static const char *mostly(const int64_t *figures)
{
    int64_t spun_ns = figures[FIGURE_SPUN_NS], slept_ns = figures[FIGURE_SLEPT_NS];
    if (figures[FIGURE_NATIVE_NS] >= hywait__max(slept_ns, spun_ns))
        return figures[FIGURE_WAITS] ? "in driver" : "-";
    return slept_ns >= spun_ns ? "asleep" : "spinning";
}

static void write_line(FILE *out, size_t width, const char *label, const int64_t *figures,
                       const char *policy)
{
    int64_t waits = figures[FIGURE_WAITS];
    fprintf(out, "%s%*s  " COLUMNS, label, (int)(width - text_length(label)), "",
            format_number((double)waits).text, DURATION(figures[FIGURE_WAITED_NS]),
            DURATION(figures[FIGURE_CPU_NS]), DURATION(figures[FIGURE_SAVED_NS]),
            format_number((double)figures[FIGURE_WAKEUPS]).text,
            DURATION((double)figures[FIGURE_LATE_NS] / (double)hywait__max(waits, 1)),
            DURATION(figures[FIGURE_WORST_LATE_NS]), mostly(figures));
    text_write_terminal(out, *policy ? policy : "-");
    fputc('\n', out);
}

/* With no stream it only measures. Gives the width of the widest label. */
static size_t write_rows(const struct summary *summary, size_t width, FILE *out)
{
    size_t shown = 0;
    for (uint32_t i = 0; i < summary->queue_count; i++) {
        const struct summary_queue *queue = &summary->queues[i];
        const struct summary_row *kernel = NULL;
        if (!queue->kernels)
            continue;
        shown++;
        do {
            struct label label = label_row(summary, queue, kernel);
            const struct summary_row *row = kernel ? kernel : &queue->row;
            width = text_length(label.text) > width ? text_length(label.text) : width;
            if (out)
                write_line(out, width, label.text, row->figures, row->policy);
            kernel = kernel ? kernel->next : queue->kernels;
        } while (kernel && !queue->is_other);
    }
    if (out && shown > 1)
        write_line(out, width, "total", summary->totals, "");
    return width;
}

static void write_table(const struct summary *summary, FILE *out)
{
    size_t width = write_rows(summary, strlen(FIRST_HEADING), NULL);
    fprintf(out, "%-*s  " COLUMNS "policy\n", (int)width, FIRST_HEADING, "waits", "waited", "CPU",
            "saved", "wake-ups", "late", "worst", "mostly");
    write_rows(summary, width, out);
    fputs("CPU is what the waiting threads used, and saved how much more the driver would have.\n"
          "late is how long after the work's end a wait returned, on average; worst is the most.\n",
          out);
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

static void write_remarks(const struct summary *summary, const struct summary_queue *queue,
                          FILE *out)
{
    const struct report_queue *source = queue->source;
    const int64_t *figures = queue->row.figures;
    int64_t waited_ns = figures[FIGURE_WAITED_NS];
    struct label name = name_queue(summary, queue);
    if (source->enqueue_ns > hywait__max(waited_ns / NOTABLE_ENQUEUE_DIVISOR, HYWAIT__MS))
        fprintf(out, "Queue %s spent %s inside the driver, in transfers asked not to block.\n",
                name.text, DURATION(source->enqueue_ns));
    if (!source->driver_wait_spins && !queue->is_other && figures[FIGURE_SLEPT_NS] > waited_ns / 2)
        fprintf(out,
                "Queue %s slept %s, but its driver was not seen to keep a core busy, so that may "
                "have saved nothing; 'hywait doctor' checks.\n",
                name.text, DURATION(figures[FIGURE_SLEPT_NS]));
    if (source->own_waits.full_queue_ns >
        hywait__max(summary->elapsed_ns / NOTABLE_FULL_DIVISOR, NOTABLE_FULL_NS))
        fprintf(out,
                "Queue %s spent %s in slow launches, as on a full queue, while it was not held "
                "back. The manual's \"A full queue\" says when it is.\n",
                name.text, DURATION(source->own_waits.full_queue_ns));
    write_own_waits(&source->own_waits, name.text, figures[FIGURE_WAITS], out);
    if (source->uring_error)
        fprintf(out, "Queue %s slept on a futex instead, as io_uring was refused: %s.\n", name.text,
                strerrordesc_np(source->uring_error));
    for (unsigned bit = 0; summary_budget_name(bit); bit++)
        if (source->unmet_budgets >> bit & 1)
            fprintf(out, "Queue %s could not keep to its %s.\n", name.text,
                    summary_budget_name(bit));
}

static void write_verdict(const struct summary *summary, FILE *out)
{
    fprintf(out,
            "The program used %s of CPU, %s of it during waits: %s in the waiting threads, and %s "
            "in others.\n",
            DURATION(summary->process_cpu_ns), DURATION(summary->waiting_cpu_ns),
            DURATION(summary->totals[FIGURE_CPU_NS]), DURATION(summary->other_cpu_ns));
    if (summary->others_busy)
        fputs("No saving is claimed: other threads were busy during waits, and may have been the "
              "driver's.\n",
              out);
    else if (summary->totals[FIGURE_SAVED_NS] > 0)
        fprintf(out, "Saved %s of CPU.\n", DURATION(summary->totals[FIGURE_SAVED_NS]));
    else
        fputs(
            "No saving is claimed: no wait slept where the driver is known to keep a core busy.\n",
            out);
}

void summary_write_text(const struct summary *summary, FILE *out)
{
    int64_t waits = summary->totals[FIGURE_WAITS];
    fprintf(out, "hywait: %" PRId64 " wait%s, %s waited, in a run of %s\n", waits,
            format_plural((double)waits), DURATION(summary->totals[FIGURE_WAITED_NS]),
            DURATION(summary->elapsed_ns));
    if (waits)
        write_table(summary, out);
    for (uint32_t i = 0; i < summary->queue_count; i++)
        write_remarks(summary, &summary->queues[i], out);
    if (summary->rows_dropped)
        fprintf(out, "%u more %s counted under " REPORT_OTHER ".\n", summary->rows_dropped,
                summary->rows_dropped == 1 ? "queue or kernel is" : "queues and kernels are");
    for (uint32_t i = 0; i < summary->unmatched_count; i++) {
        fputs("This rule matched nothing: ", out);
        text_write_terminal(out, summary->unmatched[i].text);
        fputc('\n', out);
    }
    if (waits)
        write_verdict(summary, out);
}
