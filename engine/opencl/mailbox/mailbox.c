/* A mailbox's life: open it, prove that it works, stop its kernel, close it. */
#include "engine/opencl/mailbox/mailbox.h"

#include "engine/opencl/source.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_IDLE_NS (100 * HYWAIT__MS)
#define DEFAULT_MAX_AGE_NS HYWAIT__SECOND /* Display watchdogs allow two seconds or more. */

#define CHECK_PINGS 8
#define CHECK_IDLE_TICKS 100000000 /* A tenth of a second where a tick is a nanosecond. */
#define TIMED_POLLS 32768 /* Tens of microseconds on a CPU, which dwarfs the ping itself. */

#define FIRST_CONFIG_SIZE offsetof(struct hywait_mailbox_config, max_outstanding)

static int read_config(const struct hywait_mailbox_config *given,
                       struct hywait_mailbox_config *config)
{
    if (given && given->size < FIRST_CONFIG_SIZE)
        return hywait__fail(EINVAL, "config->size is not sizeof(struct hywait_mailbox_config)");
    *config = (struct hywait_mailbox_config){0};
    if (given)
        memcpy(config, given, given->size < sizeof *config ? FIRST_CONFIG_SIZE : sizeof *config);
    if (config->max_outstanding > HYWAIT_MAX_OUTSTANDING)
        return hywait__fail(EINVAL, "max_outstanding is %zu, above the limit of %d",
                            config->max_outstanding, HYWAIT_MAX_OUTSTANDING);
    if (config->idle_ns < 0 || config->max_age_ns < 0)
        return hywait__fail(EINVAL, "%s is negative",
                            config->idle_ns < 0 ? "idle_ns" : "max_age_ns");
    if (!config->work_items)
        config->work_items = 1;
    if (!config->max_outstanding)
        config->max_outstanding = 1;
    if (!config->idle_ns)
        config->idle_ns = DEFAULT_IDLE_NS;
    if (!config->max_age_ns)
        config->max_age_ns = DEFAULT_MAX_AGE_NS;
    return 0;
}

/*
 * Proves that a running kernel and the host see each other's writes, and makes a first estimate of
 * the length of a tick.
 */
static int check(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    bool has_clock = mailbox->shared.buffer != NULL;
    int64_t least_ns = HYWAIT_FOREVER;
    atomic_store(&mailbox->shared.wire->idle_ticks, CHECK_IDLE_TICKS);
    atomic_store(&mailbox->shared.wire->age_ticks, HYWAIT__MAX_TICKS);
    for (int i = 0; i < CHECK_PINGS; i++) {
        int64_t took_ns;
        int error = hywait__mailbox_ping(mailbox, TIMED_POLLS, deadline_ns, &took_ns);
        if (error == -ETIMEDOUT)
            return hywait__fail(ETIMEDOUT, "the mailbox's kernel did not answer by the deadline");
        if (error == -EPIPE && mailbox->death == CL_COMPLETE)
            return hywait__fail(EPIPE, "the kernel ended without answering: it does not receive "
                                       "requests, was built with another version's mailbox.cl, or "
                                       "cannot see the shared memory");
        if (error)
            return error;
        least_ns = hywait__min(least_ns, took_ns);
    }
    if (mailbox->launches >= CHECK_PINGS)
        return hywait__fail(ENOTSUP, "mailboxes are unsupported on this device: a running kernel "
                                     "does not see what the host writes");
    int error = hywait_mailbox_stop(mailbox, deadline_ns);
    if (error)
        return error;
    mailbox->tick_ns = has_clock ? 1 : (double)hywait__max(least_ns, 1) / TIMED_POLLS;
    mailbox->check_launches = mailbox->launches;
    mailbox->stats = (struct hywait_mailbox_stats){0};
    return 0;
}

void hywait__mailbox_release(hywait_mailbox *mailbox)
{
    if (atomic_fetch_sub(&mailbox->references, 1) == 1)
        free(mailbox);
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
    hywait__mailbox_release(mailbox);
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
    *mailbox = (hywait_mailbox){.queue = queue,
                                .kernel = kernel,
                                .config = config,
                                .references = 1,
                                .slot_count = 1,
                                .death = CL_RUNNING};
    while (mailbox->slot_count < config.max_outstanding)
        mailbox->slot_count *= 2;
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
    error = hywait__shared_create(queue, opened->slot_count, deadline_ns, &opened->shared);
    if (!error)
        error = check(opened, deadline_ns);
    if (!error) {
        *mailbox = opened;
        return 0;
    }
    if (opened->event)
        hywait__mailbox_write_stop(opened);
    destroy(opened);
    return error;
}

int hywait_mailbox_stop(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    if (!mailbox)
        return hywait__fail(EINVAL, "the mailbox is NULL");
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    if (hywait__mailbox_outstanding(mailbox))
        return hywait__fail(EBUSY, "the kernel cannot be stopped while a request is outstanding");
    return hywait__mailbox_stop_kernel(mailbox, deadline_ns);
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
    stats->launches = mailbox->launches - mailbox->check_launches;
    return 0;
}

int hywait_mailbox_close(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    if (!mailbox)
        return 0;
    hywait__lock(&mailbox->lock);
    mailbox->closed = true;
    hywait__unlock(&mailbox->lock);
    int error = mailbox->death > 0 ? hywait__mailbox_stop_kernel(mailbox, deadline_ns) : 0;
    destroy(mailbox);
    return error;
}
