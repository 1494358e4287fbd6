#include "tools/dropin/cuda/host_bound.h"

#include "tools/dropin/cuda/fast_path.h"
#include "tools/dropin/rules.h"

/*
 * Each command earns credit. Each wait spends the price of a poll, and any time that it could have
 * slept. So long chains with short waits win.
 */
#define COMMAND_CREDIT_NS 500
#define POLL_PRICE_NS (8 * HYWAIT__US)
#define TOO_SHORT_TO_SLEEP_NS (32 * HYWAIT__US)
#define ENOUGH_CREDIT_NS (2 * HYWAIT__MS)
#define MOST_CREDIT_NS (2 * ENOUGH_CREDIT_NS) /* And the most debt. */
#define LONGEST_POLL_NS (100 * HYWAIT__US)
#define ROOM 384 /* No driver's queue is full with so few commands. */

/* A report, a trace, a rule on kernels and a policy of another kind need every wait. */
static bool may_go_unfollowed(const struct cuda_stream *stream)
{
    hywait_queue *queue = stream->common.queue;
    hywait__check_orders(queue);
    return queue->defers && !stream->common.has_own_waits_watched && !hywait__is_tracing() &&
           !rules_name_kernels();
}

/* Threads that race here only blur the credit. */
static void settle(struct cuda_stream *stream, int64_t waited_ns)
{
    int64_t spent_ns = POLL_PRICE_NS + hywait__max(waited_ns - TOO_SHORT_TO_SLEEP_NS, 0);
    int64_t credit_ns = LOAD(stream->credit_ns) - spent_ns +
                        COMMAND_CREDIT_NS * (int64_t)LOAD(stream->batched_since_wait);
    STORE(stream->credit_ns, hywait__max(hywait__min(credit_ns, MOST_CREDIT_NS), -MOST_CREDIT_NS));
    STORE(stream->batched_since_wait, 0);
    STORE(stream->is_host_bound, credit_ns >= ENOUGH_CREDIT_NS && may_go_unfollowed(stream));
}

/* A loop of short chains is spared the clock. */
int64_t host_bound_begin_wait(struct cuda_stream *stream)
{
    fast_path_close(stream);
    return LOAD(stream->batched_since_wait) || LOAD(stream->credit_ns) > 0 ? hywait__now() : 0;
}

void host_bound_end_wait(struct cuda_stream *stream, int64_t began_ns)
{
    if (began_ns)
        settle(stream, hywait__now() - began_ns);
}

bool host_bound_wants_poll(const struct cuda_stream *stream)
{
    return LOAD(stream->is_host_bound) && may_go_unfollowed(stream) &&
           !stream_is_left_alone(&stream->common);
}

static bool ends_soon(hywait_queue *queue, struct gate *gate, int64_t began_ns)
{
    void *whole = hywait__cu_whole_stream(queue->stream);
    while (!hywait__is_final(hywait__cuda.query(whole)))
        if (hywait__is_triggered(&gate->cancel) ||
            hywait__now() - began_ns >
                hywait__min(hywait__queue_patience_ns(queue), LONGEST_POLL_NS))
            return false;
    return true;
}

bool host_bound_work_ends(struct cuda_stream *stream, struct gate *gate)
{
    hywait_queue *queue = stream->common.queue;
    int64_t began_ns = hywait__now();
    fast_path_close(stream);
    /* Cleared first, so that what another thread enqueues meanwhile stays pending. */
    STORE(stream->common.pending, false);
    if (!ends_soon(queue, gate, began_ns)) {
        STORE(stream->common.pending, true);
        return false;
    }
    int64_t ended_ns = hywait__now();
    STORE(stream->room, ROOM);
    STORE(stream->commands, 0);
    STORE(stream->batched, 0);
    STORE(stream->batched_variants, 0);
    settle(stream, ended_ns - began_ns);
    hywait__lock(&queue->state->lock);
    hywait__status_count_call(queue, ended_ns - began_ns, ended_ns);
    hywait__unlock(&queue->state->lock);
    return true;
}
