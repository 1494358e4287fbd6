/* The owner's side of an exchange: post a request, and wait for the oldest reply. */
#include "engine/opencl/mailbox/mailbox.h"

#include "engine/core/status.h"
#include "engine/core/wait.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <string.h>

/* The inline spin never asks the driver, so it must end for a dead kernel to be noticed. */
#define LONGEST_INLINE_SPIN_NS HYWAIT__MS

static int post(hywait_mailbox *mailbox, uint32_t rest, const void *data, size_t size)
{
    uint64_t launches = mailbox->launches;
    int error = hywait_mailbox_start(mailbox);
    if (error)
        return error;
    bool pipelined = hywait__mailbox_outstanding(mailbox) > 0;
    int64_t now_ns = hywait__now(), aged_ns = mailbox->aged_ns;
    if (now_ns >= aged_ns && rest != HYWAIT__PING &&
        atomic_compare_exchange_strong(&mailbox->aged_ns, &aged_ns, HYWAIT_FOREVER))
        rest |= HYWAIT__LAST_REQUEST;
    hywait__mailbox_write(mailbox, pipelined ? rest | HYWAIT__PIPELINED : rest, data, size);
    struct hywait__mailbox_slot *slot = hywait__mailbox_slot(mailbox, mailbox->posted);
    slot->started_ns = pipelined ? 0 : now_ns;
    slot->launches = launches;
    /* Quick replies never reach the wait loop, where other queues take their orders. */
    hywait__check_orders(mailbox->queue);
    return 0;
}

int hywait_mailbox_post(hywait_mailbox *mailbox, const void *request, size_t size)
{
    if (!mailbox || (size && !request))
        return hywait__fail(EINVAL, "the %s is NULL", mailbox ? "request" : "mailbox");
    if (size > HYWAIT_MAX_MESSAGE)
        return hywait__fail(EMSGSIZE, "a request of %zu bytes exceeds the limit of %d", size,
                            HYWAIT_MAX_MESSAGE);
    if (hywait__mailbox_outstanding(mailbox) == mailbox->config.max_outstanding &&
        mailbox->death > 0)
        return hywait__fail(EBUSY, "a reply must be taken first, as max_outstanding is %zu",
                            mailbox->config.max_outstanding);
    return post(mailbox, (uint32_t)size, request, size);
}

/* Copies the oldest reply into mailbox->reply, and gives its tag; or 0 if it has not arrived. */
static uint32_t read_oldest(hywait_mailbox *mailbox)
{
    return hywait__mailbox_read(mailbox, mailbox->taken + 1, mailbox->reply);
}

/* It gives up early if the kernel needs launching. */
static uint32_t spin(hywait_mailbox *mailbox, int64_t until_ns, hywait_cancel *cancel)
{
    uint32_t tag;
    while (!(tag = read_oldest(mailbox)) && !hywait__mailbox_left_requests(mailbox) &&
           hywait__now() < until_ns && !hywait__is_triggered(cancel))
        continue;
    return tag;
}

static int wait_slowly(hywait_mailbox *mailbox, const struct hywait__work *work, int64_t started_ns,
                       int64_t deadline_ns, hywait_cancel *cancel)
{
    const struct hywait__terms terms = {.work = work, .started_ns = started_ns};
    mailbox->stats.slow_waits++;
    return hywait__mailbox_wait_under_policy(mailbox, &terms, deadline_ns, cancel);
}

static int await_oldest(hywait_mailbox *mailbox, int64_t deadline_ns, hywait_cancel *cancel,
                        uint32_t *tag)
{
    struct hywait__mailbox_slot *slot = hywait__mailbox_slot(mailbox, mailbox->taken + 1);
    if (!slot->started_ns)
        slot->started_ns = hywait__now();
    int64_t patience_ns =
        hywait__min(hywait__queue_patience_ns(mailbox->queue), LONGEST_INLINE_SPIN_NS);
    int64_t until_ns = mailbox->lately_slow ? 0 : slot->started_ns + patience_ns;
    *tag = spin(mailbox, hywait__min(until_ns, deadline_ns), cancel);
    if (*tag)
        return 0;

    /* A time that includes a launch says nothing about the others. */
    bool launched = slot->launches != mailbox->launches || hywait__mailbox_left_requests(mailbox);
    struct hywait__work work =
        hywait__sized_work(hywait__intern(launched ? "mailbox launch" : "mailbox reply"), 0);
    int error = wait_slowly(mailbox, &work, slot->started_ns, deadline_ns, cancel);
    if (error)
        return error;
    /* The time taken includes any oversleep, so the estimate has to agree. */
    if (slot->launches == mailbox->launches)
        mailbox->lately_slow = hywait__now() - slot->started_ns > patience_ns &&
                               hywait__queue_expected_ns(mailbox->queue, &work) > patience_ns;
    *tag = read_oldest(mailbox);
    return 0;
}

int hywait_mailbox_wait(hywait_mailbox *mailbox, void *reply, size_t capacity, size_t *size,
                        int64_t deadline_ns, hywait_cancel *cancel)
{
    if (!mailbox || (capacity && !reply))
        return hywait__fail(EINVAL, "the %s is NULL", mailbox ? "reply" : "mailbox");
    if (!hywait__mailbox_outstanding(mailbox))
        return mailbox->death > 0 ? hywait__fail(EINVAL, "no request is outstanding")
                                  : hywait__mailbox_fail_dead(mailbox);
    uint32_t tag = read_oldest(mailbox);
    int error = tag ? 0 : await_oldest(mailbox, deadline_ns, cancel, &tag);
    if (error)
        return error;

    size_t length = tag & HYWAIT__SIZE_MASK;
    if (!tag || length > HYWAIT_MAX_MESSAGE) {
        hywait__mailbox_free_slot(mailbox, tag);
        return hywait__fail(EPROTO, "the kernel did not reply, or the request or the reply was too "
                                    "large for its form of mailbox");
    }
    if (size)
        *size = length;
    if (length > capacity)
        return hywait__fail(EMSGSIZE, "a reply of %zu bytes does not fit in %zu", length, capacity);
    if (length)
        memcpy(reply, mailbox->reply, length);
    hywait__mailbox_free_slot(mailbox, tag);
    mailbox->stats.exchanges++;
    return 0;
}

int hywait__mailbox_ping(hywait_mailbox *mailbox, uint32_t ticks, int64_t deadline_ns,
                         int64_t *took_ns)
{
    uint64_t noise = hywait__mix(mailbox->posted, ticks);
    uint32_t words[HYWAIT__CHUNK_WORDS] = {ticks, (uint32_t)noise, (uint32_t)(noise >> 32), ~ticks};
    int error = post(mailbox, HYWAIT__PING, words, sizeof words);
    if (error)
        return error;
    /* Whatever the policy, a sleep would spoil the timing. */
    int64_t started_ns = hywait__mailbox_slot(mailbox, mailbox->posted)->started_ns;
    if (!spin(mailbox, hywait__min(started_ns + LONGEST_INLINE_SPIN_NS, deadline_ns), NULL)) {
        struct hywait__work work = hywait__sized_work(hywait__intern("mailbox check"), 0);
        error = wait_slowly(mailbox, &work, started_ns, deadline_ns, NULL);
    }
    if (error)
        return error;
    *took_ns = hywait__now() - started_ns;
    hywait__mailbox_free_slot(mailbox, read_oldest(mailbox));
    for (size_t i = 0; i < HYWAIT__CHUNK_WORDS; i++)
        if (mailbox->reply[i] != ~words[i])
            return hywait__fail(ENOTSUP, "mailboxes are unsupported on this device: data changed "
                                         "on its way through shared memory");
    return 0;
}
