/*
 * The three ways through a transfer that waits:
 *
 *   whole      The program's own call, at once. Always right, and saves nothing.
 *   in front   Sleep through the earlier work, then make the program's own call. The fastest way,
 *              but only for an in-order queue that no other thread is using.
 *   in place   Enqueue it without blocking, and sleep on its event.
 */
#include <errno.h>

#include "engine/internal.h"
#include "tools/dropin/accounts.h"
#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/transfer.h"
#include "tools/dropin/opencl/waits.h"

#define LARGE_SIZE (UINT64_C(1) << 20)  /* A smaller transfer is never a long wait by itself. */
#define SLOW_CALL_NS (200 * HYWAIT__US) /* Splitting a quicker call costs more than it saves. */

struct blocking {
    struct transfer *transfer;
    struct layer_queue *queue;
    struct hywait__work work;
    struct hywait__request request;
    cl_int result;
    cl_event in_place;             /* Enqueued, and still to be waited for. */
    struct split_history *history; /* Only if the transfer is timed. */
    bool split;
    bool only_enqueued; /* By make_transfer. */
    int64_t started_ns, started_cpu_ns;
};

static cl_int make_own_call(struct transfer *transfer)
{
    return transfer->enqueue(transfer, transfer->blocking, transfer->event);
}

static int32_t run_own_call(void *transfer)
{
    return make_own_call(transfer);
}

static bool wait_sleeps(const struct layer_queue *queue)
{
    const hywait_queue *engine = queue->stream.queue;
    return hywait__driver_wait(engine->driver, engine->driver_spins) == HYWAIT_DRIVER_SLEEPS;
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
    call->request.cancel = NULL;
    call->result = wait_in_front_of_events(1, &call->in_place, &call->request);
    if (call->transfer->event && call->result == CL_SUCCESS)
        *call->transfer->event = call->in_place;
    else
        hywait__cl.clReleaseEvent(call->in_place);
    call->in_place = NULL;
}

/* The engine makes this call, with the gate shut. */
static int32_t make_transfer(void *argument)
{
    struct blocking *call = argument;
    if (call->history) {
        call->started_ns = hywait__now();
        call->started_cpu_ns = hywait__process_cpu_ns();
    }
    bool in_place = call->transfer->blocking && (call->split || call->queue->stream.gate.contended);
    call->only_enqueued = in_place;
    if (in_place)
        enqueue_in_place(call);
    gate_leave_ajar(&call->queue->stream.gate, !in_place);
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
            const struct hywait__events list = {transfer->wait_count, transfer->wait_list,
                                                hywait__cl_find};
            hywait__wait_all(&list, &call->request, NULL);
            return;
        }
    }
}

/* A transfer that may be a long wait by itself is timed, and perhaps split. */
static void plan_split(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    if (!call->transfer->blocking || transfer_size(call->transfer) < LARGE_SIZE ||
        wait_sleeps(queue))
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
    call->request.cancel = &queue->stream.gate.cancel;
    hold_objects(call->transfer, true);
    atomic_store_explicit(&queue->stream.pending, false, memory_order_relaxed);
    sleep_through_wait_list(call);
    hywait__drain(queue->stream.queue, &call->request,
                  &(struct hywait__call){make_transfer, call, true, transfer_bytes(call->transfer),
                                         &call->only_enqueued, false});
    await_in_place(call);
    if (call->history && call->result == CL_SUCCESS)
        splitting_learn(call->history, call->split, hywait__now() - call->started_ns,
                        hywait__process_cpu_ns() - call->started_cpu_ns);
    gate_open(&queue->stream.gate);
    hold_objects(call->transfer, false);
}

/* Where the queue cannot be drained first, recent calls tell whether this one is worth a sleep. */
static void run_without_gate(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    int64_t recent_ns = queue->recent_block_ns, started_ns = hywait__now();
    bool brief =
        recent_ns < hywait__max(SLOW_CALL_NS, hywait__queue_patience_ns(queue->stream.queue));
    /* A driver that sleeps gains nothing, and may have its own ideas about failed commands. */
    if (brief || wait_sleeps(queue)) {
        make_whole(call);
    } else {
        enqueue_in_place(call);
        await_in_place(call);
    }
    queue->recent_block_ns = hywait__max(hywait__now() - started_ns, recent_ns - recent_ns / 8);
}

static bool has_work_ahead(const struct layer_queue *queue, const struct transfer *transfer)
{
    return atomic_load_explicit(&queue->stream.pending, memory_order_relaxed) ||
           transfer->wait_count;
}

static void choose_way(struct blocking *call)
{
    struct layer_queue *queue = call->queue;
    bool valid = transfer_looks_valid(call->transfer);
    if (valid && queue->stream.queue->in_order && !user_events_are_unset() &&
        !commands_may_bypass() && gate_shut(&queue->stream.gate))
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
                            .work = command_work(transfer->kind, transfer_size(transfer))};
    request_for_stream(&queue->stream, &call.request);
    choose_way(&call);
    errno = program_errno;
    return call.result;
}

/* The program's own call, at once, which shows whether the driver spins in it. */
static cl_int measure(struct layer_queue *queue, struct transfer *transfer)
{
    hywait_queue *engine = queue->stream.queue;
    if (transfer->blocking && stream_is_only_counted(&queue->stream))
        return hywait__count_call(engine, run_own_call, transfer);
    /* Only such a call is sure to have waited for all the work before it. */
    if (transfer->blocking && transfer->kind != COMMAND_WRITE && engine->in_order &&
        !hywait__queue_is_idle(engine)) {
        struct hywait__request request;
        request_for_stream(&queue->stream, &request);
        return hywait__drain(engine, &request,
                             &(struct hywait__call){run_own_call, transfer, true,
                                                    transfer_bytes(transfer), .at_once = true});
    }
    struct hywait__block block = {.own_work_ns = (int64_t)transfer_bytes(transfer)};
    hywait__driver_begin_block(engine->driver, &block);
    cl_int result = make_own_call(transfer);
    hywait__driver_end_block(engine->driver, &block, result == CL_SUCCESS);
    return result;
}

static cl_int block(struct layer_queue *queue, struct transfer *transfer)
{
    if (!queue || queue->reordered)
        return make_own_call(transfer);
    bool behind_work = has_work_ahead(queue, transfer), is_write = transfer->kind == COMMAND_WRITE;
    if ((!behind_work && transfer_size(transfer) < LARGE_SIZE) ||
        (is_write && user_events_are_unset()))
        return make_own_call(transfer);

    if (stream_is_left_alone(&queue->stream))
        return measure(queue, transfer);
    bool unproven =
        is_write && behind_work && !stall_is_expected(&queue->stalls, stall_key(transfer));
    return unproven ? stall_probe(&queue->stalls, transfer) : sleep_through(queue, transfer);
}

static cl_int count_as_wait(cl_int (*run)(struct layer_queue *, struct transfer *),
                            struct layer_queue *queue, struct transfer *transfer)
{
    int64_t started_ns = account_begin_wait();
    cl_int result = run(queue_hold(queue), transfer);
    end_wait(queue, started_ns);
    return result;
}

static cl_int enqueue_unless_stalling(struct layer_queue *queue, struct transfer *transfer)
{
    bool may_stall = has_work_ahead(queue, transfer) && !queue->reordered;
    bool left_alone = stream_is_left_alone(&queue->stream);
    if (may_stall && !left_alone && stall_is_expected(&queue->stalls, stall_key(transfer)))
        return count_as_wait(sleep_through, queue, transfer);
    int64_t started_ns = accounts_are_kept() ? hywait__now() : 0;
    cl_int result = !may_stall   ? make_own_call(transfer)
                    : left_alone ? measure(queue, transfer)
                                 : stall_probe(&queue->stalls, transfer);
    if (started_ns)
        account_add_enqueue(queue->stream.account, hywait__now() - started_ns);
    return result;
}

bool transfer_is_trivial(cl_command_queue handle, cl_bool blocking, size_t size, cl_uint wait_count)
{
    if (!blocking || size >= LARGE_SIZE || wait_count || accounts_are_kept())
        return false;
    const struct layer_queue *queue = queue_enter(handle);
    return !queue || !atomic_load_explicit(&queue->stream.pending, memory_order_relaxed);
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
        queue_note_launch(queue, &work, NULL, transfer->event);
    }
    queue_drop(queue);
    return result;
}
