#include "engine/core/target.h"

#include "engine/os/error.h"

#include <stdlib.h>

struct hywait__loan {
    atomic_uint references;
    struct hywait__lock lock; /* Held through each use of the event, none of which waits. */
    bool given_back;
};

struct hywait__target hywait__target_on(hywait_queue *queue, void *event)
{
    hywait__queue_retain(queue);
    return (struct hywait__target){queue, queue->driver, queue->stream, event,
                                   .in_order = queue->in_order};
}

struct hywait__target hywait__target_hold(const struct hywait__target *target)
{
    const struct hywait__source *source = target->driver->source;
    struct hywait__target held = *target;
    hywait__queue_retain(held.queue);
    if (held.loan)
        held.loan->references++;
    if (source->retain)
        source->retain(held.event);
    /* An attached queue holds its stream already. */
    held.holds_stream = held.stream && !held.queue->stream && !held.driver->recognised &&
                        source->retain_stream(held.stream) == 0;
    return held;
}

void hywait__target_drop(const struct hywait__target *held)
{
    const struct hywait__source *source = held->driver->source;
    if (source->release)
        source->release(held->event);
    hywait__loan_close(held);
    if (held->holds_stream)
        source->release_stream(held->stream);
    hywait__queue_release(held->queue);
}

int hywait__loan_open(struct hywait__target *target)
{
    target->loan = malloc(sizeof *target->loan);
    if (!target->loan)
        return hywait__fail(ENOMEM, "no memory for an entry");
    *target->loan = (struct hywait__loan){.references = 1};
    return 0;
}

void hywait__loan_close(const struct hywait__target *target)
{
    if (target->loan && --target->loan->references == 0)
        free(target->loan);
}

void hywait__loan_give_back(const struct hywait__target *target)
{
    if (!target->loan)
        return;
    hywait__lock(&target->loan->lock);
    target->loan->given_back = true;
    hywait__unlock(&target->loan->lock);
}

static int32_t use_loan(struct hywait__loan *loan, int32_t (*operation)(void *event), void *event,
                        int32_t otherwise)
{
    hywait__lock(&loan->lock);
    int32_t result = loan->given_back ? otherwise : operation(event);
    hywait__unlock(&loan->lock);
    return result;
}

int32_t hywait__target_query(const struct hywait__target *target, void *event)
{
    return target->loan
               ? use_loan(target->loan, target->driver->source->query, event, HYWAIT__QUEUED)
               : hywait__driver_query(target->driver, event);
}

int32_t hywait__target_block(const struct hywait__target *target, void *event)
{
    const struct hywait__source *source = target->driver->source;
    return target->loan ? use_loan(target->loan, source->block, event, 0) : source->block(event);
}
