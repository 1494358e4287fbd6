/* Replies as a source of completions, for the wait loop and for ports. */
#include "engine/opencl/mailbox/mailbox.h"

#include "engine/core/wait.h"
#include "engine/notify/port.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <stdlib.h>

#define BLOCK_PAUSE_NS (50 * HYWAIT__US)
#define REPLY_KIND 0x6d61696c /* No OpenCL command has this type. */

/* The source's event. It ends once this reply and all earlier ones have arrived. */
struct reply {
    hywait_mailbox *mailbox;
    uint64_t number;
    atomic_uint references;
    /* Under the mailbox's lock. A failure lasts, or confirming it might wait for a new launch. */
    int32_t failure;
    int error;
};

static bool has_arrived(hywait_mailbox *mailbox, uint64_t number)
{
    while (mailbox->arrived < number) {
        /* In this order, as the owner may take the reply and use its slot again meanwhile. */
        bool whole = hywait__mailbox_read(mailbox, mailbox->arrived + 1, mailbox->scratch);
        uint64_t taken = mailbox->taken;
        if (taken > mailbox->arrived)
            mailbox->arrived = taken;
        else if (whole)
            mailbox->arrived++;
        else
            return false;
    }
    return true;
}

static int32_t query_locked(struct reply *reply)
{
    hywait_mailbox *mailbox = reply->mailbox;
    if (mailbox->closed)
        return HYWAIT_CANCELLED;
    if (reply->failure)
        return reply->failure;
    if (has_arrived(mailbox, reply->number))
        return HYWAIT__COMPLETE;
    int error = hywait__mailbox_check_kernel(mailbox);
    if (!error)
        return HYWAIT__RUNNING;
    /* The kernel may have replied just before it died. */
    if (has_arrived(mailbox, reply->number))
        return HYWAIT__COMPLETE;
    if (error == -ENOMEM)
        return HYWAIT__UNKNOWN;
    reply->error = error;
    cl_int code = error == -EPIPE ? mailbox->death : hywait_last_cl_error();
    reply->failure = code < 0 ? code : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return reply->failure;
}

static int32_t query(void *event)
{
    struct reply *reply = event;
    hywait__lock(&reply->mailbox->lock);
    int32_t status = query_locked(reply);
    hywait__unlock(&reply->mailbox->lock);
    return status;
}

/* The query's loads have published the reply already. */
static int32_t confirm(void *event)
{
    (void)event;
    return 0;
}

/* A helper thread waits here, on a queue whose settings say that polling does not work. */
static int32_t block(void *event)
{
    _Atomic uint32_t never = 0;
    int32_t status;
    while (!hywait__is_final(status = query(event)))
        hywait__futex_sleep(&never, 0, hywait_after(BLOCK_PAUSE_NS));
    return status;
}

static void retain(void *event)
{
    ((struct reply *)event)->references++;
}

static void release(void *event)
{
    struct reply *reply = event;
    if (atomic_fetch_sub(&reply->references, 1) != 1)
        return;
    hywait__mailbox_release(reply->mailbox);
    free(reply);
}

/* The owner's wait keeps its event on the stack. A port's event may outlive the mailbox's close. */
static const struct hywait__source for_owner = {
    .query = query, .block = confirm, .fail = hywait__fail_cl};
static const struct hywait__source for_ports = {
    .query = query, .block = block, .fail = hywait__fail_cl, .retain = retain, .release = release};
static struct hywait__driver owner_driver = {
    .source = &for_owner, .recognised = true, .wait = HYWAIT_DRIVER_SPINS};
static struct hywait__driver port_driver = {
    .source = &for_ports, .recognised = true, .wait = HYWAIT_DRIVER_SPINS};

int hywait__mailbox_wait_under_policy(hywait_mailbox *mailbox, const struct hywait__terms *terms,
                                      int64_t deadline_ns, hywait_cancel *cancel)
{
    struct reply reply = {.mailbox = mailbox, .number = mailbox->taken + 1};
    const struct hywait__target target = {mailbox->queue, &owner_driver, .event = &reply};
    struct hywait__watch watch, *watches = &watch;
    hywait__queue_retain(mailbox->queue);
    hywait__watch_begin(&watch, &target, terms);
    int error = hywait__wait_loop(&watches, 1, deadline_ns, cancel);
    hywait__watch_end(&watch);
    return reply.error ? reply.error : error;
}

int hywait_port_add_reply(hywait_port *port, hywait_mailbox *mailbox, uint64_t user_data,
                          hywait_ticket *ticket)
{
    int error = hywait__port_check(port);
    if (error)
        return error;
    if (!mailbox)
        return hywait__fail(EINVAL, "the mailbox is NULL");
    if (!hywait__mailbox_outstanding(mailbox))
        return hywait__fail(EINVAL, "no request is outstanding");
    struct reply *reply = malloc(sizeof *reply);
    if (!reply)
        return hywait__fail(ENOMEM, "no memory for an entry");
    *reply = (struct reply){.mailbox = mailbox, .number = mailbox->posted, .references = 1};
    mailbox->references++;
    const struct hywait__target target = {.queue = mailbox->queue,
                                          .driver = &port_driver,
                                          .stream = mailbox,
                                          .event = reply,
                                          .kind = REPLY_KIND,
                                          .in_order = true};
    error = hywait__port_add(port, &target, user_data, ticket);
    release(reply);
    return error;
}
