/* One exchange: post a request, launch the kernel if need be, and wait for the reply. */
#include "engine/core/wait.h"
#include "engine/opencl/mailbox/mailbox.h"
#include "engine/opencl/source.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <string.h>

/* The inline spin never asks the driver, so it must end for a dead kernel to be noticed. */
#define LONGEST_INLINE_SPIN_NS HYWAIT__MS

/* The kernel moves units in pairs, and always the whole head. */
static uint32_t units_for(size_t size)
{
    return (uint32_t)hywait__max((int64_t)(size + 7) / 8 * 2, HYWAIT__HEAD_UNITS);
}

static uint32_t sequence_of(uint64_t tag)
{
    return (uint32_t)tag >> HYWAIT__SEQUENCE_SHIFT;
}

static uint32_t word_at(const char *data, size_t size, size_t offset)
{
    uint32_t word = 0;
    if (offset + sizeof word <= size)
        memcpy(&word, data + offset, sizeof word);
    else if (offset < size)
        memcpy(&word, data + offset, size - offset);
    return word;
}

/* Makes sure that no unit still bears a sequence number that is about to be used again. */
static void wipe(hywait_wire *wire)
{
    for (size_t i = 0; i < HYWAIT__UNITS; i++) {
        atomic_store_explicit(&wire->request_body[i], 0, memory_order_relaxed);
        atomic_store_explicit(&wire->reply[i], 0, memory_order_relaxed);
    }
}

static hywait__unit *request_unit(hywait_wire *wire, size_t index)
{
    return index < HYWAIT__HEAD_UNITS ? &wire->request_head[index / 2][index % 2]
                                      : &wire->request_body[index - HYWAIT__HEAD_UNITS];
}

static void write_units(hywait_wire *wire, uint64_t tag, const void *data, size_t size,
                        uint32_t first, uint32_t end)
{
    /* Release pairs with the kernel's load of the head, which must not see it before a wipe. */
    for (size_t i = first; i < end; i++)
        atomic_store_explicit(request_unit(wire, i), tag << 32 | word_at(data, size, 4 * i),
                              memory_order_release);
}

void hywait__mailbox_write(hywait_mailbox *mailbox, uint32_t marks, const void *data, size_t size)
{
    hywait_wire *wire = mailbox->shared.wire;
    if (mailbox->sequence == HYWAIT__MAX_SEQUENCE) {
        /* An abandoned request may be half read, and no body follows the stop that replaces it. */
        if (!mailbox->outstanding)
            wipe(wire);
        mailbox->sequence = 0;
    }
    uint32_t tag = ++mailbox->sequence << HYWAIT__SEQUENCE_SHIFT | marks;
    /* The head goes last, so that the kernel's first try at the body finds all of it. */
    write_units(wire, tag, data, size, HYWAIT__HEAD_UNITS, units_for(size));
    write_units(wire, tag, data, size, 0, HYWAIT__HEAD_UNITS);
}

int hywait__mailbox_fail_dead(const hywait_mailbox *mailbox)
{
    if (mailbox->death == CL_COMPLETE)
        return hywait__fail(EPIPE, "the mailbox's kernel returned before it was told to");
    hywait__describe_error(mailbox->death, "the mailbox's kernel failed with OpenCL error %d",
                           mailbox->death);
    return -EPIPE;
}

static cl_int kernel_status(const hywait_mailbox *mailbox)
{
    return mailbox->event ? hywait__driver_query(mailbox->queue->driver, mailbox->event)
                          : CL_COMPLETE;
}

/* Enqueues the kernel behind its last launch, which may still be saving its state. */
static int launch(hywait_mailbox *mailbox)
{
    cl_int status = kernel_status(mailbox);
    if (status < 0) {
        mailbox->death = status;
        return hywait__mailbox_fail_dead(mailbox);
    }
    int error = hywait__shared_bind(&mailbox->shared, mailbox->kernel);
    if (error)
        return error;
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
    mailbox->launch++;
    mailbox->stats.launches++;
    mailbox->needed_launch = true;
    mailbox->aged_ns = hywait_after(mailbox->config.max_age_ns);
    code = hywait__cl.clFlush(mailbox->queue->stream);
    return code == CL_SUCCESS ? 0 : hywait__fail_cl(code, "clFlush");
}

int hywait_mailbox_start(hywait_mailbox *mailbox)
{
    if (!mailbox)
        return hywait__fail(EINVAL, "the mailbox is NULL");
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    return hywait__mailbox_has_left(mailbox) ? launch(mailbox) : 0;
}

static int post(hywait_mailbox *mailbox, uint32_t marks, const void *data, size_t size)
{
    mailbox->needed_launch = false;
    int error = hywait_mailbox_start(mailbox);
    if (error)
        return error;
    mailbox->posted_ns = hywait__now();
    if (mailbox->posted_ns >= mailbox->aged_ns && marks != HYWAIT__PING) {
        marks |= HYWAIT__LAST_REQUEST;
        mailbox->aged_ns = HYWAIT_FOREVER;
    }
    hywait__mailbox_write(mailbox, marks, data, size);
    mailbox->outstanding = true;
    mailbox->collected = 0;
    return 0;
}

int hywait_mailbox_post(hywait_mailbox *mailbox, const void *request, size_t size)
{
    if (!mailbox || (size && !request))
        return hywait__fail(EINVAL, "the %s is NULL", mailbox ? "request" : "mailbox");
    if (size > HYWAIT_MAX_MESSAGE)
        return hywait__fail(EMSGSIZE, "a request of %zu bytes exceeds the limit of %d", size,
                            HYWAIT_MAX_MESSAGE);
    if (mailbox->outstanding && mailbox->death > 0)
        return hywait__fail(EBUSY, "the reply to the last request has not been taken");
    return post(mailbox, (uint32_t)size, request, size);
}

/* Copies the units of the reply that have arrived. True once all have. */
static bool collect(hywait_mailbox *mailbox)
{
    hywait__unit *units = mailbox->shared.wire->reply;
    if (mailbox->collected == 0) {
        mailbox->reply_tag = (uint32_t)(atomic_load(units) >> 32);
        if (sequence_of(mailbox->reply_tag) != mailbox->sequence)
            return false;
    }
    uint32_t tag = mailbox->reply_tag;
    uint32_t size = tag & HYWAIT__SIZE_MASK;
    uint32_t end = units_for(size <= HYWAIT_MAX_MESSAGE ? size : 0);
    uint32_t next = mailbox->collected;
    for (; next < end; next++) {
        /* Acquire pairs with the kernel's store, so it has read the request that we overwrite. */
        uint64_t unit = atomic_load_explicit(&units[next], memory_order_acquire);
        if (unit >> 32 != tag)
            break;
        mailbox->reply[next] = (uint32_t)unit;
    }
    mailbox->collected = next;
    return next == end;
}

/* True if the kernel left without taking the outstanding request. */
static bool was_missed(const hywait_mailbox *mailbox)
{
    uint64_t departure = atomic_load(&mailbox->shared.wire->departure);
    return departure >> 32 == mailbox->launch && sequence_of(departure) != mailbox->sequence;
}

/* What a poll finds, if not an error. */
enum {
    PENDING,
    ARRIVED
};

static int poll_wire(hywait_mailbox *mailbox)
{
    if (collect(mailbox))
        return ARRIVED;
    return was_missed(mailbox) ? launch(mailbox) : PENDING;
}

/* The status is read first: all that a kernel wrote before it ended is then there to be seen. */
static int poll_with_driver(hywait_mailbox *mailbox)
{
    uint32_t launch_asked = mailbox->launch;
    cl_int status = kernel_status(mailbox);
    int found = poll_wire(mailbox);
    if (found != PENDING || status > 0 || mailbox->launch != launch_asked)
        return found;
    mailbox->death = status;
    return hywait__mailbox_fail_dead(mailbox);
}

static int spin(hywait_mailbox *mailbox, int64_t until_ns, hywait_cancel *cancel)
{
    int found;
    while ((found = poll_wire(mailbox)) == PENDING && hywait__now() < until_ns &&
           !hywait__is_triggered(cancel))
        continue;
    return found;
}

/* The reply is a source of completions too. Its one event is the exchange in progress. */
struct exchange {
    hywait_mailbox *mailbox;
    int found;
};

static int32_t query_reply(void *event)
{
    struct exchange *exchange = event;
    exchange->found = poll_with_driver(exchange->mailbox);
    if (exchange->found < 0)
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return exchange->found == ARRIVED ? HYWAIT__COMPLETE : HYWAIT__RUNNING;
}

/* Its loads have published it already. */
static int32_t confirm_reply(void *event)
{
    (void)event;
    return 0;
}

static const struct hywait__source replies = {
    .query = query_reply, .block = confirm_reply, .fail = hywait__fail_cl};
static struct hywait__driver reply_driver = {
    .source = &replies, .recognised = true, .wait = HYWAIT_DRIVER_SPINS};

/* Waits as for an event: the policy sleeps where a reply is unlikely, and learns. */
static int wait_under_policy(hywait_mailbox *mailbox, const char *name, int64_t patience_ns,
                             int64_t deadline_ns, hywait_cancel *cancel)
{
    struct hywait__work work = hywait__sized_work(hywait__intern(name), 0);
    struct exchange exchange = {mailbox, PENDING};
    const struct hywait__target target = {mailbox->queue, &reply_driver, .event = &exchange};
    const struct hywait__terms terms = {.work = &work, .started_ns = mailbox->posted_ns};
    struct hywait__watch watch, *watches = &watch;
    mailbox->stats.slow_waits++;
    hywait__queue_retain(mailbox->queue);
    hywait__watch_begin(&watch, &target, &terms);
    int error = hywait__wait_loop(&watches, 1, deadline_ns, cancel);
    hywait__watch_end(&watch);
    /* The time taken includes any oversleep, so the estimate has to agree. */
    if (exchange.found == ARRIVED && !mailbox->needed_launch)
        mailbox->lately_slow = hywait__now() - mailbox->posted_ns > patience_ns &&
                               hywait__queue_expected_ns(mailbox->queue, &work) > patience_ns;
    return exchange.found < 0 ? exchange.found : error;
}

static int await_reply(hywait_mailbox *mailbox, int64_t deadline_ns, hywait_cancel *cancel)
{
    int64_t patience_ns =
        hywait__min(hywait__queue_patience_ns(mailbox->queue), LONGEST_INLINE_SPIN_NS);
    int64_t until_ns = mailbox->lately_slow ? 0 : mailbox->posted_ns + patience_ns;
    int found = spin(mailbox, hywait__min(until_ns, deadline_ns), cancel);
    if (found != PENDING)
        return found == ARRIVED ? 0 : found;
    const char *name = mailbox->needed_launch ? "mailbox launch" : "mailbox reply";
    return wait_under_policy(mailbox, name, patience_ns, deadline_ns, cancel);
}

int hywait_mailbox_wait(hywait_mailbox *mailbox, void *reply, size_t capacity, size_t *size,
                        int64_t deadline_ns, hywait_cancel *cancel)
{
    if (!mailbox || (capacity && !reply))
        return hywait__fail(EINVAL, "the %s is NULL", mailbox ? "reply" : "mailbox");
    if (mailbox->death <= 0)
        return hywait__mailbox_fail_dead(mailbox);
    if (!mailbox->outstanding)
        return hywait__fail(EINVAL, "no request is outstanding");
    int error = await_reply(mailbox, deadline_ns, cancel);
    if (error)
        return error;

    size_t length = mailbox->reply_tag & HYWAIT__SIZE_MASK;
    if (length > HYWAIT_MAX_MESSAGE) {
        mailbox->outstanding = false;
        return hywait__fail(EPROTO, "the kernel did not reply, or the request or the reply was too "
                                    "large for its form of mailbox");
    }
    if (size)
        *size = length;
    if (length > capacity)
        return hywait__fail(EMSGSIZE, "a reply of %zu bytes does not fit in %zu", length, capacity);
    if (length)
        memcpy(reply, mailbox->reply, length);
    mailbox->outstanding = false;
    mailbox->stats.exchanges++;
    return 0;
}

int hywait__mailbox_ping(hywait_mailbox *mailbox, uint32_t ticks, int64_t deadline_ns,
                         int64_t *took_ns)
{
    uint64_t noise = hywait__mix(mailbox->sequence, ticks);
    uint32_t words[HYWAIT__HEAD_UNITS] = {ticks, (uint32_t)noise, (uint32_t)(noise >> 32), ~ticks};
    int error = post(mailbox, HYWAIT__PING, words, sizeof words);
    if (error)
        return error;
    /* Whatever the policy, a sleep would spoil the timing. */
    int64_t until_ns = hywait__min(mailbox->posted_ns + LONGEST_INLINE_SPIN_NS, deadline_ns);
    int found = spin(mailbox, until_ns, NULL);
    if (found == PENDING)
        found = wait_under_policy(mailbox, "mailbox check", HYWAIT_FOREVER, deadline_ns, NULL);
    if (found < 0)
        return found;
    *took_ns = hywait__now() - mailbox->posted_ns;
    mailbox->outstanding = false;
    for (size_t i = 0; i < HYWAIT__HEAD_UNITS; i++)
        if (mailbox->reply[i] != ~words[i])
            return hywait__fail(ENOTSUP, "mailboxes are unsupported on this device: data changed "
                                         "on its way through shared memory");
    return 0;
}
