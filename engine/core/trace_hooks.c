/* What each hook records. None formats, writes or allocates. */
#include "engine/core/trace_hooks.h"

#include "engine/trace/ring.h"

#include <unistd.h>

static _Thread_local struct {
    int32_t id;
    int32_t spin_queue;
    int64_t spin_from_ns; /* 0 while it does not spin. */
} thread;

static int32_t number_of(const hywait_queue *queue)
{
    return queue->stream ? (int32_t)queue->number : HYWAIT__UNATTACHED;
}

static int32_t thread_id(void)
{
    if (!thread.id)
        thread.id = gettid();
    return thread.id;
}

/* While the device is likely to be busy, when a system call makes nobody late. */
static void put_at_leisure(const struct hywait__record *record)
{
    hywait__records_put(record);
    hywait__trace_attend();
}

void hywait__trace_enqueue(const hywait_queue *queue, const struct hywait__command *command)
{
    put_at_leisure(&(struct hywait__record){
        .kind = HYWAIT__RECORD_ENQUEUE,
        .queue = number_of(queue),
        .from_ns = command->enqueued_ns,
        .enqueue = {command->work, command->totals.commands, command->event != NULL},
    });
}

void hywait__trace_estimate(const hywait_queue *queue, const struct hywait__outcome *outcome)
{
    const struct hywait__expectation *expected = &outcome->expected;
    if (hywait__is_final(outcome->status))
        return;
    put_at_leisure(&(struct hywait__record){
        .kind = HYWAIT__RECORD_ESTIMATE,
        .queue = number_of(queue),
        .from_ns = hywait__now(),
        .estimate = {.name = expected->chain.name,
                     .began_ns = outcome->began_ns,
                     .expected_ns = expected->median_ns,
                     .early_ns = (float)hywait_forecast_time(&expected->forecast, 0.1),
                     .late_ns = (float)hywait_forecast_time(&expected->forecast, 0.9),
                     .surprise = expected->forecast.surprise},
    });
}

void hywait__trace_spin(const hywait_queue *queue, int64_t wait_began_ns, int64_t now_ns)
{
    /* An older one was cut off by the end of an earlier trace. */
    if (thread.spin_from_ns >= wait_began_ns)
        return;
    thread.spin_from_ns = now_ns;
    thread.spin_queue = number_of(queue);
}

void hywait__trace_stop_spin(int64_t now_ns)
{
    if (!thread.spin_from_ns)
        return;
    hywait__records_put(&(struct hywait__record){.kind = HYWAIT__RECORD_SPIN,
                                                 .queue = thread.spin_queue,
                                                 .thread = thread_id(),
                                                 .from_ns = thread.spin_from_ns,
                                                 .to_ns = now_ns});
    thread.spin_from_ns = 0;
}

void hywait__trace_sleep(const hywait_queue *queue, const struct hywait__sleep *sleep,
                         int64_t cpu_ns)
{
    hywait__trace_stop_spin(sleep->from_ns);
    put_at_leisure(&(struct hywait__record){
        .kind = HYWAIT__RECORD_SLEEP,
        .queue = number_of(queue),
        .thread = thread_id(),
        .from_ns = sleep->from_ns,
        .to_ns = sleep->woke_ns,
        .sleep = {sleep->mechanism, sleep->until_ns - sleep->from_ns, sleep->previous_ns, cpu_ns},
    });
}

void hywait__trace_warm_up(const hywait_queue *queue, int64_t cold_ns)
{
    hywait__records_put(&(struct hywait__record){.kind = HYWAIT__RECORD_WARM_UP,
                                                 .queue = number_of(queue),
                                                 .from_ns = hywait__now(),
                                                 .cold_ns = cold_ns});
}

static struct hywait__queue_facts facts_of(const hywait_queue *queue,
                                           const struct hywait__outcome *outcome)
{
    const struct hywait__spec *spec = &queue->state->spec;
    const struct hywait__driver *driver = outcome->driver;
    return (struct hywait__queue_facts){
        .policy = spec->policy->name,
        .marker_ns = (int32_t)hywait__min(driver->marker_ns, INT32_MAX),
        .driver_wait = (uint8_t)hywait__driver_wait(driver, spec->driver_spins),
        .in_order = queue->in_order,
        .prompt_callbacks = hywait__driver_callbacks(driver, spec->prompt_callbacks) == HYWAIT__YES,
        .pollable = outcome->pollable,
    };
}

void hywait__trace_wait(const hywait_queue *queue, const struct hywait__outcome *outcome)
{
    const struct hywait__expectation *expected = &outcome->expected;
    hywait__records_put(&(struct hywait__record){
        .kind = HYWAIT__RECORD_WAIT,
        .queue = number_of(queue),
        .thread = thread_id(),
        .from_ns = outcome->began_ns,
        .to_ns = hywait__now(),
        .wait = {.name = expected->chain.name,
                 .command = expected->on_timeline ? expected->chain.totals.commands : 0,
                 .pending_ns = outcome->pending_ns,
                 .final_ns = outcome->final_ns,
                 .closed_ns = outcome->called ? outcome->returned_ns : 0,
                 .native_ns = outcome->spent_ns[HYWAIT_NATIVE],
                 .cpu_ns = outcome->cpu_ns,
                 .status = outcome->status,
                 .wakeups = outcome->wakeups,
                 .whole_queue = outcome->whole_queue,
                 .notified = outcome->notified,
                 .queue = facts_of(queue, outcome)},
    });
}
