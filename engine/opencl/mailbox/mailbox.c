/* A mailbox's life: open it, prove that it works, stop its kernel, close it. */
#include "engine/opencl/mailbox/mailbox.h"

#include "engine/opencl/source.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_IDLE_NS (100 * HYWAIT__MS)
#define DEFAULT_MAX_AGE_NS HYWAIT__SECOND /* Display watchdogs allow two seconds or more. */

#define CHECK_PINGS 8
#define CHECK_IDLE_TICKS 1e8 /* A tenth of a second where a tick is a nanosecond. */
#define TIMED_POLLS 32768    /* Tens of microseconds on a CPU, which dwarfs the ping itself. */
#define MAX_TICKS 0x1p62     /* Leaves room to add the kernel's clock. */

static int read_config(const struct hywait_mailbox_config *given,
                       struct hywait_mailbox_config *config)
{
    if (given && given->size < sizeof *given)
        return hywait__fail(EINVAL, "config->size is not sizeof(struct hywait_mailbox_config)");
    *config = given ? *given : (struct hywait_mailbox_config){0};
    if (config->idle_ns < 0 || config->max_age_ns < 0)
        return hywait__fail(EINVAL, "%s is negative",
                            config->idle_ns < 0 ? "idle_ns" : "max_age_ns");
    if (!config->work_items)
        config->work_items = 1;
    if (!config->idle_ns)
        config->idle_ns = DEFAULT_IDLE_NS;
    if (!config->max_age_ns)
        config->max_age_ns = DEFAULT_MAX_AGE_NS;
    return 0;
}

/* The kernel reads these when it is launched. */
static void set_limits(hywait_wire *wire, double idle_ticks, double age_ticks)
{
    atomic_store(&wire->idle_ticks, (uint64_t)fmin(idle_ticks, MAX_TICKS));
    atomic_store(&wire->age_ticks, (uint64_t)fmin(age_ticks, MAX_TICKS));
}

/*
 * Proves that a running kernel and the host see each other's writes, and finds the length of a
 * tick. A busy host makes ticks seem long, which only makes the kernel leave sooner.
 */
static int check(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    bool has_clock = mailbox->shared.buffer != NULL;
    int64_t least_ns = HYWAIT_FOREVER;
    set_limits(mailbox->shared.wire, CHECK_IDLE_TICKS, MAX_TICKS);
    for (int i = 0; i < CHECK_PINGS; i++) {
        int64_t took_ns;
        int error = hywait__mailbox_ping(mailbox, TIMED_POLLS, deadline_ns, &took_ns);
        if (error == -ETIMEDOUT)
            return hywait__fail(ETIMEDOUT, "the mailbox's kernel did not answer by the deadline");
        if (error == -EPIPE && mailbox->death == CL_COMPLETE)
            return hywait__fail(EPIPE, "the kernel ended without answering: it does not receive "
                                       "requests, or cannot see the shared memory");
        if (error)
            return error;
        least_ns = hywait__min(least_ns, took_ns);
    }
    if (mailbox->stats.launches >= CHECK_PINGS)
        return hywait__fail(ENOTSUP, "mailboxes are unsupported on this device: a running kernel "
                                     "does not see what the host writes");
    int error = hywait_mailbox_stop(mailbox, deadline_ns);
    if (error)
        return error;
    double tick_ns = has_clock ? 1 : (double)hywait__max(least_ns, 1) / TIMED_POLLS;
    set_limits(mailbox->shared.wire, (double)mailbox->config.idle_ns / tick_ns,
               (double)mailbox->config.max_age_ns / tick_ns);
    mailbox->stats = (struct hywait_mailbox_stats){0};
    return 0;
}

static void destroy(hywait_mailbox *mailbox)
{
    /* Some drivers never run a command that waits for a failed one. */
    cl_event user = mailbox->death > 0 ? mailbox->event : NULL;
    if (mailbox->shared.wire)
        hywait__shared_destroy(&mailbox->shared, mailbox->queue->stream, user);
    if (mailbox->event)
        hywait__cl.clReleaseEvent(mailbox->event);
    hywait__cl.clReleaseKernel(mailbox->kernel);
    hywait__queue_release(mailbox->queue);
    free(mailbox);
}

static int create(hywait_queue *queue, cl_kernel kernel, const struct hywait_mailbox_config *given,
                  hywait_mailbox **created)
{
    struct hywait_mailbox_config config;
    int error = read_config(given, &config);
    if (error)
        return error;
    hywait_mailbox *mailbox = malloc(sizeof *mailbox);
    if (!mailbox)
        return hywait__fail(ENOMEM, "no memory for a mailbox");
    cl_int code = hywait__cl.clRetainKernel(kernel);
    if (code != CL_SUCCESS) {
        free(mailbox);
        return hywait__fail_cl(code, "clRetainKernel");
    }
    hywait__queue_retain(queue);
    *mailbox =
        (hywait_mailbox){.queue = queue, .kernel = kernel, .config = config, .death = CL_RUNNING};
    *created = mailbox;
    return 0;
}

int hywait_mailbox_open(hywait_queue *queue, cl_kernel kernel,
                        const struct hywait_mailbox_config *config, int64_t deadline_ns,
                        hywait_mailbox **mailbox)
{
    if (!queue || !kernel || !mailbox)
        return hywait__fail(EINVAL, "hywait_mailbox_open needs a queue, a kernel and a result");
    *mailbox = NULL;
    hywait_mailbox *opened = NULL;
    int error = hywait__queue_acquire_of(queue, &hywait__opencl);
    if (error)
        return error;
    error = create(queue, kernel, config, &opened);
    hywait__queue_release(queue);
    if (!opened)
        return error;
    error = hywait__shared_create(queue, deadline_ns, &opened->shared);
    if (!error)
        error = check(opened, deadline_ns);
    if (!error) {
        *mailbox = opened;
        return 0;
    }
    if (opened->event)
        hywait__mailbox_write(opened, HYWAIT__STOP, NULL, 0);
    destroy(opened);
    return error;
}

static int dismiss_kernel(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    if (!mailbox->event)
        return 0;
    hywait__mailbox_write(mailbox, HYWAIT__STOP, NULL, 0);
    cl_int status;
    int error = hywait_wait(mailbox->event, deadline_ns, NULL, &status);
    if (error)
        return error;
    hywait__cl.clReleaseEvent(mailbox->event);
    mailbox->event = NULL;
    if (status < 0 || !hywait__mailbox_has_left(mailbox)) {
        mailbox->death = status;
        return hywait__mailbox_fail_dead(mailbox);
    }
    /* The kernel may have left unasked. Mark the stop as taken, or its successor would obey it. */
    atomic_store(&mailbox->shared.wire->departure,
                 (uint64_t)mailbox->launch << 32 | mailbox->sequence << HYWAIT__SEQUENCE_SHIFT);
    return 0;
}

int hywait_mailbox_stop(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    if (!mailbox)
        return hywait__fail(EINVAL, "the mailbox is NULL");
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    if (mailbox->outstanding)
        return hywait__fail(EBUSY, "the kernel cannot be stopped while a request is outstanding");
    return dismiss_kernel(mailbox, deadline_ns);
}

int hywait_mailbox_get_stats(const hywait_mailbox *mailbox, struct hywait_mailbox_stats *stats)
{
    if (!mailbox || !stats || stats->size < sizeof *stats)
        return hywait__fail(EINVAL,
                            "hywait_mailbox_get_stats needs a mailbox, and stats->size set");
    size_t size = stats->size;
    memset(stats, 0, size);
    *stats = mailbox->stats;
    stats->size = size;
    return 0;
}

int hywait_mailbox_close(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    if (!mailbox)
        return 0;
    int error = mailbox->death > 0 ? dismiss_kernel(mailbox, deadline_ns) : 0;
    destroy(mailbox);
    return error;
}
