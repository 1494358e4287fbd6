/*
 * The three ways through a blocking transfer:
 *
 *   whole      The program's own call, at once. Always right, and saves nothing.
 *   in front   Sleep through the earlier work, then make the program's own call. The fastest way,
 *              but only for an in-order queue that no other thread is using.
 *   in place   Enqueue it without blocking, and sleep on its event.
 */
#include <errno.h>

#include "engine/os.h"
#include "engine/wait.h"
#include "tools/layer/accounts.h"
#include "tools/layer/hazards.h"
#include "tools/layer/queues.h"
#include "tools/layer/transfer.h"

#define LARGE_SIZE (UINT64_C(1) << 20)  /* A smaller transfer is never a long wait by itself. */
#define SLOW_CALL_NS (200 * HYWAIT__US) /* Splitting a quicker call costs more than it saves. */

struct blocking {
    struct transfer *transfer;
    struct layer_queue *queue;
    struct hywait__work work;
    struct hywait_options options;
    uint64_t size;
    cl_int result;
    cl_event in_place;             /* Enqueued, and still to be waited for. */
    struct split_history *history; /* Only if the transfer is timed. */
    bool split;
    int64_t started_ns, started_cpu_ns;
};

static uint64_t size_of(const struct transfer *transfer)
{
    return transfer->region ? region_size(transfer->region) : transfer->size;
}

static void make_whole(struct blocking *call)
{
    call->result = call->transfer->enqueue(call->transfer, CL_TRUE, call->transfer->event);
}

static void enqueue_in_place(struct blocking *call)
{
    cl_event event = NULL;
    call->result = call->transfer->enqueue(call->transfer, CL_FALSE, &event);
    if (call->result != CL_SUCCESS)
        return;
    call->in_place = event;
    queue_note(call->queue, &call->work, NULL, &event);
}

static void await_in_place(struct blocking *call)
{
    if (!call->in_place)
        return;
    call->options.cancel = NULL;
    call->result = hywait__wait_for_events(1, &call->in_place, &call->options);
    if (call->transfer->event && call->result == CL_SUCCESS)
        *call->transfer->event = call->in_place;
    else
        hywait__cl.clReleaseEvent(call->in_place);
    call->in_place = NULL;
}

/* The engine's closing call, made with the gate shut. */
static cl_int close_with_transfer(void *argument)
{
    struct blocking *call = argument;
    if (call->history) {
        call->started_ns = hywait__now();
        call->started_cpu_ns = process_cpu_ns();
    }
    bool in_place = call->split || call->queue->gate.contended;
    if (in_place)
        enqueue_in_place(call);
    gate_leave_ajar(&call->queue->gate, !in_place);
    if (!in_place)
        make_whole(call);
    return call->result;
}

/* The queue's own events are covered by the wait for the queue, which needs no extra call. */
static void sleep_through_wait_list(struct blocking *call)
{
    const struct transfer *transfer = call->transfer;
    for (cl_uint i = 0; i < transfer->wait_count; i++) {
        cl_command_queue owner = NULL;
        hywait__cl.clGetEventInfo(transfer->wait_list[i], CL_EVENT_COMMAND_QUEUE, sizeof owner,
                                  &owner, NULL);
        if (owner && owner != transfer->queue) {
            hywait__cl.clFlush(transfer->queue);
            hywait_wait_all(transfer->wait_count, transfer->wait_list, HYWAIT_FOREVER,
                            &call->options, NULL);
            return;
        }
    }
}

/* A transfer that may be a long wait by itself is timed, and perhaps split. */
static void plan_split(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    if (call->size < LARGE_SIZE || hywait__queue_habits(queue->engine).wait_sleeps)
        return;
    struct split_history *history = splitting_find(&queue->splitting, &call->work);
    call->history = splitting_is_pointless(history) ? NULL : history;
    call->split = splitting_is_due(history);
}

/* Once a call is made the driver keeps what it names alive; until then we must. */
static void hold_objects(const struct transfer *transfer, bool hold)
{
    if (transfer->memory)
        (hold ? hywait__cl.clRetainMemObject : hywait__cl.clReleaseMemObject)(transfer->memory);
    for (cl_uint i = 0; i < transfer->wait_count; i++)
        (hold ? hywait__cl.clRetainEvent : hywait__cl.clReleaseEvent)(transfer->wait_list[i]);
}

static void run_in_front(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    plan_split(call);
    call->options.cancel = &queue->gate.cancel;
    hold_objects(call->transfer, true);
    atomic_store_explicit(&queue->pending, false, memory_order_relaxed);
    sleep_through_wait_list(call);
    hywait__drain(queue->engine, &call->options,
                  &(struct hywait__closing){close_with_transfer, call});
    await_in_place(call);
    if (call->history && call->result == CL_SUCCESS)
        splitting_learn(call->history, call->split, hywait__now() - call->started_ns,
                        process_cpu_ns() - call->started_cpu_ns);
    gate_open(&queue->gate);
    hold_objects(call->transfer, false);
}

static void remember_time(struct layer_queue *queue, int64_t took_ns)
{
    int64_t recent_ns = queue->recent_block_ns;
    queue->recent_block_ns = hywait__max(took_ns, recent_ns - recent_ns / 8);
}

static bool has_been_slow(const struct layer_queue *queue)
{
    return queue->recent_block_ns >=
           hywait__max(SLOW_CALL_NS, hywait__queue_patience_ns(queue->engine));
}

/* Where the queue cannot be drained first, recent calls tell whether this one is worth a sleep. */
static void run_without_gate(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    int64_t started_ns = hywait__now();
    /* A driver that sleeps gains nothing, and may have its own ideas about failed commands. */
    if (!has_been_slow(queue) || hywait__queue_habits(queue->engine).wait_sleeps) {
        make_whole(call);
    } else {
        enqueue_in_place(call);
        await_in_place(call);
    }
    remember_time(queue, hywait__now() - started_ns);
}

/*
 * A driver may return from a blocking write as soon as it has copied the data. Such a write must
 * not be made to wait, so writes go whole until one of the size is seen to wait for its command.
 */
static void probe_write(struct blocking *call)
{
    cl_event own = NULL, *event = call->transfer->event;
    if (!event && has_been_slow(call->queue))
        event = &own;
    int64_t started_ns = hywait__now();
    call->result = call->transfer->enqueue(call->transfer, CL_TRUE, event);
    int64_t took_ns = hywait__now() - started_ns;
    remember_time(call->queue, took_ns);
    if (call->result != CL_SUCCESS || !event)
        return;
    cl_int status = CL_QUEUED;
    if (took_ns >= SLOW_CALL_NS)
        hywait__cl.clGetEventInfo(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                                  NULL);
    if (status == CL_COMPLETE)
        call->queue->writes_block_from = call->size / 2;
    if (own)
        hywait__cl.clReleaseEvent(own);
}

static void run_blocking(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    bool may_be_stuck = user_events_are_unset();
    bool is_write = call->transfer->kind == COMMAND_WRITE;
    if (queue->reordered || (is_write && may_be_stuck) || !transfer_looks_valid(call->transfer))
        make_whole(call);
    else if (is_write && call->size < queue->writes_block_from)
        probe_write(call);
    else if (queue->engine->in_order && !may_be_stuck && !commands_may_bypass() &&
             gate_shut(&queue->gate))
        run_in_front(call);
    else
        run_without_gate(call);
}

static cl_int block(struct layer_queue *queue, struct transfer *transfer)
{
    bool pending = queue && atomic_load_explicit(&queue->pending, memory_order_relaxed);
    uint64_t size = size_of(transfer);
    if (!queue || (!pending && !transfer->wait_count && size < LARGE_SIZE))
        return transfer->enqueue(transfer, CL_TRUE, transfer->event);

    int program_errno = errno;
    struct blocking call = {
        transfer, queue_hold(queue),   command_work(transfer->kind, size), options_for_queue(queue),
        size,     .result = CL_SUCCESS};
    run_blocking(&call);
    queue_drop(queue);
    errno = program_errno;
    return call.result;
}

/* Some drivers spin inside these, which the report shows. */
static cl_int enqueue_only(struct layer_queue *queue, struct transfer *transfer)
{
    int64_t started_ns = accounts_are_kept() ? hywait__now() : 0;
    cl_int result = transfer->enqueue(transfer, CL_FALSE, transfer->event);
    if (started_ns)
        account_add_enqueue(transfer->queue, hywait__now() - started_ns);
    if (queue && result == CL_SUCCESS) {
        struct hywait__work work = command_work(transfer->kind, size_of(transfer));
        queue_note(queue, &work, NULL, transfer->event);
    }
    return result;
}

cl_int transfer_run(struct transfer *transfer, cl_bool blocking)
{
    struct layer_queue *queue = queue_enter(transfer->queue);
    if (!blocking)
        return enqueue_only(queue, transfer);
    int64_t started_ns = account_begin_wait();
    cl_int result = block(queue, transfer);
    account_end_wait(transfer->queue, started_ns);
    return result;
}
