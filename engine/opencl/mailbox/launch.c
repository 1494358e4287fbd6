/* Launching the kernel, stopping it, and noticing that it has left or died. */
#include "engine/opencl/mailbox/mailbox.h"

#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <math.h>

/* A query takes the driver's lock, and only a dead kernel needs one. */
#define STATUS_PERIOD_NS HYWAIT__MS

int hywait__mailbox_fail_dead(const hywait_mailbox *mailbox)
{
    cl_int death = mailbox->death;
    if (death == CL_COMPLETE)
        return hywait__fail(EPIPE, "the mailbox's kernel returned before it was told to");
    hywait__describe_error(death, "the mailbox's kernel failed with OpenCL error %d", death);
    return -EPIPE;
}

/* The status must be read first: all that a kernel wrote before it ended is then there to see. */
static int check_status(hywait_mailbox *mailbox, cl_int status)
{
    if (status < 0 || (status == CL_COMPLETE && !hywait__mailbox_has_left(mailbox)))
        mailbox->death = status;
    return mailbox->death > 0 ? 0 : hywait__mailbox_fail_dead(mailbox);
}

static cl_int kernel_status(const hywait_mailbox *mailbox)
{
    return mailbox->event ? hywait__driver_query(mailbox->queue->driver, mailbox->event)
                          : CL_COMPLETE;
}

static uint64_t ticks_in(const hywait_mailbox *mailbox, int64_t duration_ns)
{
    return (uint64_t)fmin((double)duration_ns / mailbox->tick_ns, (double)HYWAIT__MAX_TICKS);
}

/*
 * A kernel with no clock counts polls. Any delay on the host makes them seem slow, and the kernel
 * then leaves early. But each launch made its polls in less than the time since it was enqueued,
 * and the least such bound is the best.
 */
static void set_limits(hywait_mailbox *mailbox, int64_t now_ns)
{
    hywait_wire *wire = mailbox->shared.wire;
    if (mailbox->tick_ns == 0)
        return;
    uint64_t polls = wire->polls;
    if (polls && !mailbox->shared.buffer)
        mailbox->tick_ns =
            fmin(mailbox->tick_ns, (double)(now_ns - mailbox->launched_ns) / (double)polls);
    wire->idle_ticks = ticks_in(mailbox, mailbox->config.idle_ns);
    wire->age_ticks = ticks_in(mailbox, mailbox->config.max_age_ns);
}

/* With the lock held. It goes behind the last launch, which may still be saving its state. */
static int launch(hywait_mailbox *mailbox)
{
    cl_int status = kernel_status(mailbox);
    int error = check_status(mailbox, status);
    if (!error)
        error = hywait__shared_bind(&mailbox->shared, mailbox->kernel);
    if (error)
        return error;
    int64_t now_ns = hywait__now();
    set_limits(mailbox, now_ns);
    cl_event event;
    const size_t *items = &mailbox->config.work_items;
    bool follows = status != CL_COMPLETE;
    cl_int code =
        hywait__cl.clEnqueueNDRangeKernel(mailbox->queue->stream, mailbox->kernel, 1, NULL, items,
                                          items, follows, follows ? &mailbox->event : NULL, &event);
    if (code != CL_SUCCESS)
        return hywait__fail_cl(code, "launching the mailbox's kernel");
    if (mailbox->event)
        hywait__cl.clReleaseEvent(mailbox->event);
    mailbox->event = event;
    mailbox->launched_ns = now_ns;
    mailbox->aged_ns = hywait_after(mailbox->config.max_age_ns);
    mailbox->launches++;
    code = hywait__cl.clFlush(mailbox->queue->stream);
    return code == CL_SUCCESS ? 0 : hywait__fail_cl(code, "clFlush");
}

int hywait_mailbox_start(hywait_mailbox *mailbox)
{
    if (!mailbox)
        return hywait__fail(EINVAL, "the mailbox is NULL");
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    if (!hywait__mailbox_has_left(mailbox))
        return 0;
    hywait__lock(&mailbox->lock);
    int error = hywait__mailbox_has_left(mailbox) ? launch(mailbox) : 0;
    hywait__unlock(&mailbox->lock);
    return error;
}

int hywait__mailbox_check_kernel(hywait_mailbox *mailbox)
{
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    if (hywait__mailbox_left_requests(mailbox))
        return launch(mailbox);
    int64_t now_ns = hywait__now();
    if (now_ns < mailbox->next_status_ns)
        return 0;
    mailbox->next_status_ns = now_ns + STATUS_PERIOD_NS;
    return check_status(mailbox, kernel_status(mailbox));
}

/* No port launches the kernel meanwhile: either nothing is outstanding, or the mailbox is closed.
 */
int hywait__mailbox_stop_kernel(hywait_mailbox *mailbox, int64_t deadline_ns)
{
    hywait__lock(&mailbox->lock);
    cl_event event = mailbox->event;
    hywait__unlock(&mailbox->lock);
    if (!event)
        return 0;
    hywait__mailbox_write_stop(mailbox);
    cl_int status;
    int error = hywait_wait(event, deadline_ns, NULL, &status);
    if (error)
        return error;
    hywait__mailbox_clear_stop(mailbox);
    hywait__lock(&mailbox->lock);
    mailbox->event = NULL;
    error = check_status(mailbox, status);
    hywait__unlock(&mailbox->lock);
    hywait__cl.clReleaseEvent(event);
    return error;
}
