#include "tools/dropin/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/write_signals.h"

/* Another process may be writing the report, or may have been killed while it was. */
#define TURN_POLL_NS (10 * HYWAIT__MS)
#define TURN_POLLS 200

static struct {
    struct summary *summary;
    FILE *out;
    int fd;
    char buffer[BUFSIZ];
} writer;

static void copy_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size - 1);
    to[size - 1] = '\0';
}

static void read_row(struct summary_row *row, const struct report_row *source)
{
    for (size_t i = FIGURE_COUNT; i-- > 0;)
        row->figures[i] = source->figures[i];
    /* A wait that is being added now may have only one of the two counts. */
    row->figures[FIGURE_WAITS] = 0;
    for (size_t i = FIGURE_CHOSEN; i < FIGURE_COUNT; i++)
        row->figures[FIGURE_WAITS] += row->figures[i];
    copy_text(row->name, source->name, sizeof row->name);
    copy_text(row->policy, source->policy, sizeof row->policy);
    row->estimate_ns = source->estimate_ns;
    row->next = NULL;
}

static void read_queue(struct summary *summary, const struct report_queue *source)
{
    struct summary_queue *queue = &summary->queues[summary->queue_count];
    struct summary_row *other = &queue->other_kernels;
    queue->source = source;
    queue->is_other = source == &summary->buffer->other_queues;
    read_row(other, &source->row);
    queue->row = *other;
    memcpy(other->name, REPORT_OTHER, sizeof REPORT_OTHER);
    other->estimate_ns = 0;
    queue->kernels =
        other->figures[FIGURE_WAITS] || other->figures[FIGURE_WAITED_NS] ? other : NULL;
    if (queue->is_other)
        memcpy(queue->row.name, REPORT_OTHER, sizeof REPORT_OTHER);
    summary->queue_count += !queue->is_other || queue->kernels;
}

static void read_rows(struct summary *summary)
{
    const struct report_buffer *buffer = summary->buffer;
    uint32_t all_kernels = buffer->kernel_count, all_queues = buffer->queue_count;
    uint32_t queues = (uint32_t)hywait__min(all_queues, REPORT_MAX_QUEUES);
    uint32_t kernels = (uint32_t)hywait__min(all_kernels, REPORT_MAX_KERNELS);
    summary->rows_dropped = all_queues - queues + all_kernels - kernels;
    summary->queue_count = 0;
    for (uint32_t i = 0; i < queues; i++)
        read_queue(summary, &buffer->queues[i]);
    read_queue(summary, &buffer->other_queues);
    for (uint32_t i = kernels; i-- > 0;) {
        struct summary_row *kernel = &summary->kernels[i];
        read_row(kernel, &buffer->kernels[i].row);
        uint32_t owner = buffer->kernels[i].queue_row;
        if (owner >= queues || !*kernel->name)
            continue;
        kernel->next = summary->queues[owner].kernels;
        summary->queues[owner].kernels = kernel;
    }
}

static void add_figures(int64_t *sums, const int64_t *figures)
{
    for (enum figure i = 0; i < FIGURE_COUNT; i++)
        sums[i] = figure_is_maximum(i) ? hywait__max(sums[i], figures[i]) : sums[i] + figures[i];
}

static void add_up(struct summary *summary)
{
    memset(summary->totals, 0, sizeof summary->totals);
    for (uint32_t i = 0; i < summary->queue_count; i++) {
        struct summary_queue *queue = &summary->queues[i];
        memset(queue->row.figures, 0, sizeof queue->row.figures);
        for (const struct summary_row *kernel = queue->kernels; kernel; kernel = kernel->next)
            add_figures(queue->row.figures, kernel->figures);
        add_figures(summary->totals, queue->row.figures);
    }
}

/* Lowers an estimate in every row alike, until its total is within what was measured. */
static void limit_total(struct summary *summary, enum figure figure, int64_t most)
{
    if (summary->totals[figure] <= most)
        return;
    double share = (double)most / (double)(summary->totals[figure] + 1);
    for (uint32_t i = 0; i < summary->queue_count; i++)
        for (struct summary_row *kernel = summary->queues[i].kernels; kernel; kernel = kernel->next)
            kernel->figures[figure] = (int64_t)(share * (double)kernel->figures[figure]);
    add_up(summary);
}

/* Two processes that start together may each list a rule. */
static void find_unmatched_rules(struct summary *summary)
{
    const struct report_rule *rules = summary->buffer->rules;
    int64_t count = hywait__min(summary->buffer->rule_count, REPORT_MAX_RULES);
    summary->unmatched_count = 0;
    for (int64_t i = 0; i < count; i++) {
        bool is_covered = !*rules[i].text;
        for (int64_t j = 0; j < count; j++)
            is_covered |= (j < i || rules[j].matched) &&
                          strncmp(rules[i].text, rules[j].text, sizeof rules->text) == 0;
        if (!is_covered)
            copy_text(summary->unmatched[summary->unmatched_count++].text, rules[i].text,
                      sizeof rules->text);
    }
}

/*
 * The saving is what the waiters spared, but never more than the whole process left unused. A busy
 * thread may be the driver's, burning in the waiter's place, so then nothing is claimed.
 */
static void summarise(struct summary *summary, const struct report_buffer *buffer)
{
    const int64_t *totals = summary->totals;
    summary->buffer = buffer;
    read_rows(summary);
    add_up(summary);
    find_unmatched_rules(summary);
    summary->elapsed_ns = hywait__now() - buffer->started_ns;
    summary->processes = buffer->processes;
    summary->process_cpu_ns = hywait__max(buffer->process_cpu_ns, 0);
    summary->waiting_cpu_ns =
        hywait__min(hywait__max(buffer->waiting_cpu_ns, 0), summary->process_cpu_ns);
    limit_total(summary, FIGURE_CPU_NS, summary->waiting_cpu_ns);
    summary->other_cpu_ns = summary->waiting_cpu_ns - totals[FIGURE_CPU_NS];
    summary->others_busy =
        totals[FIGURE_SAVED_NS] > 0 && summary->other_cpu_ns > buffer->waiting_ns / 3;
    int64_t unused_ns = hywait__max(totals[FIGURE_WAITED_NS] - summary->waiting_cpu_ns, 0);
    limit_total(summary, FIGURE_SAVED_NS, summary->others_busy ? 0 : unused_ns);
}

const char *summary_budget_name(unsigned bit)
{
    static const char *const names[] = {"max-late", "max-slowdown", "max-cpu", "max-sleep"};
    return bit < sizeof names / sizeof *names ? names[bit] : NULL;
}

static ssize_t write_out(void *cookie, const char *bytes, size_t count)
{
    (void)cookie;
    size_t done = 0;
    for (ssize_t written = 1; done < count && written > 0;
         done += written > 0 ? (size_t)written : 0)
        written = TEMP_FAILURE_RETRY(write(writer.fd, bytes + done, count - done));
    return (ssize_t)done;
}

void summary_prepare(void)
{
    if (!writer.summary)
        writer.summary = calloc(1, sizeof *writer.summary);
    if (!writer.out &&
        (writer.out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_out})))
        setvbuf(writer.out, writer.buffer, _IOFBF, sizeof writer.buffer);
}

/* Gives 0 or an errno. */
static int write_report(const struct report_buffer *buffer, const char *target)
{
    bool is_text = strcmp(target, REPORT_TO_STDERR) == 0;
    if (!writer.summary || !writer.out)
        return ENOMEM;
    writer.fd =
        is_text ? STDERR_FILENO : open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (writer.fd < 0)
        return errno;
    summarise(writer.summary, buffer);
    (is_text ? summary_write_text : summary_write_json)(writer.summary, writer.out);
    int error = fflush(writer.out) || ferror(writer.out) ? errno : 0;
    clearerr(writer.out);
    if (is_text)
        return 0;
    return close(writer.fd) != 0 && !error ? errno : error;
}

void summary_write(struct report_buffer *buffer, const char *target)
{
    HYWAIT__NO_CANCEL;
    IGNORE_WRITE_SIGNALS;
    /* Its handler would write the report again, from inside this. */
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &termination, NULL);
    for (int i = 0; i < TURN_POLLS && atomic_exchange(&buffer->is_being_written, true); i++)
        nanosleep(&(struct timespec){.tv_nsec = TURN_POLL_NS}, NULL);
    buffer->has_news = false;
    buffer->was_written = true;
    int error = write_report(buffer, target);
    buffer->is_being_written = false;
    if (error)
        hywait__notice("cannot write the report to %s: %s", target, strerrordesc_np(error));
}
