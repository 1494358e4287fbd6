/*
 * The three ways through a transfer that waits:
 *
 *   whole      The program's own call, at once. Always right, and saves nothing.
 *   in front   Sleep through the earlier work, then make the program's own call. The fastest way,
 *              but only for an in-order queue that no other thread is using.
 *   in place   Enqueue it without blocking, and sleep on its event.
 */
#include <errno.h>

#include "engine/core/wait.h"
#include "engine/os/os.h"
#include "tools/dropin/opencl/accounts.h"
#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/queues.h"
#include "tools/dropin/opencl/transfer.h"

#define LARGE_SIZE (UINT64_C(1) << 20)  /* A smaller transfer is never a long wait by itself. */
#define SLOW_CALL_NS (200 * HYWAIT__US) /* Splitting a quicker call costs more than it saves. */

struct blocking {
    struct transfer *transfer;
    struct layer_queue *queue;
    struct hywait__work work;
    struct hywait_options options;
    cl_int result;
    cl_event in_place;             /* Enqueued, and still to be waited for. */
    struct split_history *history; /* Only if the transfer is timed. */
    bool split;
    bool only_enqueued; /* By the closing call. */
    int64_t started_ns, started_cpu_ns;
};

static cl_int make_own_call(struct transfer *transfer)
{
    return transfer->enqueue(transfer, transfer->blocking, transfer->event);
}

static void make_whole(struct blocking *call)
{
    call->result = make_own_call(call->transfer);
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
        call->started_cpu_ns = hywait__process_cpu_ns();
    }
    bool in_place = call->transfer->blocking && (call->split || call->queue->gate.contended);
    call->only_enqueued = in_place;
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
    if (!call->transfer->blocking || transfer_size(call->transfer) < LARGE_SIZE ||
        hywait__queue_habits(queue->engine).wait_sleeps)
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
                  &(struct hywait__closing){close_with_transfer, call, &call->only_enqueued});
    await_in_place(call);
    if (call->history && call->result == CL_SUCCESS)
        splitting_learn(call->history, call->split, hywait__now() - call->started_ns,
                        hywait__process_cpu_ns() - call->started_cpu_ns);
    gate_open(&queue->gate);
    hold_objects(call->transfer, false);
}

/* Where the queue cannot be drained first, recent calls tell whether this one is worth a sleep. */
static void run_without_gate(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    int64_t recent_ns = queue->recent_block_ns, started_ns = hywait__now();
    bool brief = recent_ns < hywait__max(SLOW_CALL_NS, hywait__queue_patience_ns(queue->engine));
    /* A driver that sleeps gains nothing, and may have its own ideas about failed commands. */
    if (brief || hywait__queue_habits(queue->engine).wait_sleeps) {
        make_whole(call);
    } else {
        enqueue_in_place(call);
        await_in_place(call);
    }
    queue->recent_block_ns = hywait__max(hywait__now() - started_ns, recent_ns - recent_ns / 8);
}

static bool has_work_ahead(const struct layer_queue *queue, const struct transfer *transfer)
{
    return atomic_load_explicit(&queue->pending, memory_order_relaxed) || transfer->wait_count;
}

static void choose_way(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    bool valid = transfer_looks_valid(call->transfer);
    if (valid && queue->engine->in_order && !user_events_are_unset() && !commands_may_bypass() &&
        gate_shut(&queue->gate))
        run_in_front(call);
    else if (valid && call->transfer->blocking && has_work_ahead(queue, call->transfer))
        run_without_gate(call);
    else
        make_whole(call);
}

/* For a call that is known to wait for the queue. */
static cl_int sleep_through(struct layer_queue *queue, struct transfer *transfer)
{
    int program_errno = errno;
    struct blocking call = {.transfer = transfer,
                            .queue = queue,
                            .work = command_work(transfer->kind, transfer_size(transfer)),
                            .options = options_for_queue(queue)};
    choose_way(&call);
    errno = program_errno;
    return call.result;
}

static cl_int block(struct layer_queue *queue, struct transfer *transfer)
{
    if (!queue || queue->reordered)
        return make_own_call(transfer);
    bool behind_work = has_work_ahead(queue, transfer), is_write = transfer->kind == COMMAND_WRITE;
    if ((!behind_work && transfer_size(transfer) < LARGE_SIZE) ||
        (is_write && user_events_are_unset()))
        return make_own_call(transfer);

    queue_hold(queue);
    bool unproven =
        is_write && behind_work && !stall_is_expected(&queue->stalls, stall_key(transfer));
    cl_int result =
        unproven ? stall_probe(&queue->stalls, transfer) : sleep_through(queue, transfer);
    queue_drop(queue);
    return result;
}

static cl_int count_as_wait(cl_int (*run)(struct layer_queue *, struct transfer *),
                            struct layer_queue *queue, struct transfer *transfer)
{
    int64_t started_ns = account_begin_wait();
    cl_int result = run(queue, transfer);
    account_end_wait(transfer->queue, started_ns);
    return result;
}

static cl_int enqueue_unless_stalling(struct layer_queue *queue, struct transfer *transfer)
{
    bool may_stall = has_work_ahead(queue, transfer) && !queue->reordered;
    if (may_stall && stall_is_expected(&queue->stalls, stall_key(transfer)))
        return count_as_wait(sleep_through, queue, transfer);
    int64_t started_ns = accounts_are_kept() ? hywait__now() : 0;
    cl_int result = may_stall ? stall_probe(&queue->stalls, transfer) : make_own_call(transfer);
    if (started_ns)
        account_add_enqueue(transfer->queue, hywait__now() - started_ns);
    return result;
}

bool transfer_is_trivial(cl_command_queue handle, cl_bool blocking, size_t size, cl_uint wait_count)
{
    if (!blocking || size >= LARGE_SIZE || wait_count || accounts_are_kept())
        return false;
    const struct layer_queue *queue = queue_enter(handle);
    return !queue || !atomic_load_explicit(&queue->pending, memory_order_relaxed);
}

cl_int transfer_run(struct transfer *transfer)
{
    struct layer_queue *queue = queue_enter(transfer->queue);
    if (transfer->blocking)
        return count_as_wait(block, queue, transfer);
    if (!queue)
        return make_own_call(transfer);

    cl_int result = enqueue_unless_stalling(queue_hold(queue), transfer);
    if (result == CL_SUCCESS) {
        struct hywait__work work = command_work(transfer->kind, transfer_size(transfer));
        queue_note(queue, &work, NULL, transfer->event);
    }
    queue_drop(queue);
    return result;
}
