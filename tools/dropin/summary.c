#include "tools/dropin/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/write_signals.h"

/*
 * The saving is what the waiters spared, but never more than the whole process left unused. A busy
 * thread may be the driver's, burning in the waiter's place, so then nothing is claimed.
 */
static struct summary summarise(const struct report_buffer *buffer)
{
    uint32_t queues = buffer->queue_count, kernels = buffer->kernel_count;
    struct summary summary = {
        .buffer = buffer,
        .queue_count = (uint32_t)hywait__min(queues, REPORT_MAX_QUEUES),
        .kernel_count = (uint32_t)hywait__min(kernels, REPORT_MAX_KERNELS),
        .other_cpu_ns = hywait__max(buffer->waiting_cpu_ns - buffer->waiter_cpu_ns, 0),
    };
    summary.rows_dropped = queues - summary.queue_count + kernels - summary.kernel_count;
    summary.others_busy = buffer->spared_ns > 0 && summary.other_cpu_ns > buffer->waiting_ns / 3;
    int64_t unused_ns = hywait__max(buffer->waited_ns - buffer->waiting_cpu_ns, 0);
    summary.saved_ns = summary.others_busy ? 0 : hywait__min(buffer->spared_ns, unused_ns);
    return summary;
}

static struct summary_row show(const struct summary *summary, const struct report_row *source)
{
    struct summary_row row = {.figures = *source};
    row.figures.name[sizeof row.figures.name - 1] = '\0';
    row.figures.policy[sizeof row.figures.policy - 1] = '\0';
    double share = (double)report_spared_ns(&row.figures.stats) /
                   (double)hywait__max(summary->buffer->spared_ns, 1);
    row.saved_ns = (int64_t)(share * (double)summary->saved_ns);
    return row;
}

struct summary_row summary_queue(const struct summary *summary, uint32_t index)
{
    const struct report_queue *queue = &summary->buffer->queues[index];
    struct summary_row row = show(summary, &queue->row);
    /* The engine's figures may lag, but only they have a wait in which the queue was released. */
    struct hywait_stats *stats = &row.figures.stats;
    stats->waits = queue->waits ? (uint64_t)queue->waits : stats->waits;
    stats->waited_ns = hywait__max(queue->waited_ns, stats->waited_ns);
    return row;
}

struct summary_row summary_kernel(const struct summary *summary, uint32_t index)
{
    return show(summary, &summary->buffer->kernels[index].row);
}

const char *summary_budget_name(unsigned bit)
{
    static const char *const names[] = {"max-late", "max-slowdown", "max-cpu", "max-sleep"};
    return bit < sizeof names / sizeof *names ? names[bit] : NULL;
}

static struct {
    FILE *out;
    int fd;
    char buffer[BUFSIZ];
} json;

static ssize_t write_json(void *cookie, const char *bytes, size_t count)
{
    (void)cookie;
    size_t done = 0;
    for (ssize_t written = 1; done < count && written > 0;
         done += written > 0 ? (size_t)written : 0)
        written = TEMP_FAILURE_RETRY(write(json.fd, bytes + done, count - done));
    return (ssize_t)done;
}

void summary_prepare(void)
{
    if (!json.out &&
        (json.out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_json})))
        setvbuf(json.out, json.buffer, _IOFBF, sizeof json.buffer);
}

void summary_write(const struct report_buffer *buffer, const char *target)
{
    HYWAIT__NO_CANCEL;
    IGNORE_WRITE_SIGNALS;
    struct summary summary = summarise(buffer);
    if (strcmp(target, REPORT_TO_STDERR) == 0) {
        summary_write_text(&summary, stderr);
        return;
    }
    summary_prepare();
    json.fd = json.out ? open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    if (json.fd >= 0)
        summary_write_json(&summary, json.out);
    if (json.fd < 0 || ((fflush(json.out) || ferror(json.out)) | close(json.fd)))
        hywait__notice("cannot write the report to %s: %s", target, strerror(errno));
}
