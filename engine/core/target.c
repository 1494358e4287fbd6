#include "engine/core/target.h"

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
    if (held->holds_stream)
        source->release_stream(held->stream);
    hywait__queue_release(held->queue);
}
