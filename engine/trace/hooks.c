/* What each hook records. None formats, writes or allocates. */
#include "engine/trace/trace.h"

#include "engine/model/sleep_cost.h"
#include "engine/os/os.h"
#include "engine/trace/ring.h"

#include <unistd.h>

static _Thread_local struct {
    int32_t id;
    int32_t spin_queue;
    int64_t spin_from_ns; /* 0 while it does not spin. */
} thread;

static int32_t number_of(const hywait_queue *queue)
{
    return queue->handle ? (int32_t)queue->number : HYWAIT__UNATTACHED;
}

static int32_t thread_id(void)
{
    if (!thread.id)
        thread.id = gettid();
    return thread.id;
}

/* Only while the device is busy, when a system call makes nobody late. */
static void put_at_leisure(const struct hywait__record *record)
{
    hywait__records_put(record);
    if (hywait__records_pile_up())
        hywait__trace_hurry();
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

void hywait__trace_estimate(const struct hywait__watch *watch)
{
    if (watch->status <= CL_COMPLETE)
        return;
    put_at_leisure(&(struct hywait__record){
        .kind = HYWAIT__RECORD_ESTIMATE,
        .queue = number_of(watch->queue),
        .from_ns = hywait__now(),
        .estimate = {.name = watch->chain.name,
                     .began_ns = watch->began_ns,
                     .expected_ns = watch->expected_ns,
                     .early_ns = (float)hywait_forecast_time(&watch->forecast, 0.1),
                     .late_ns = (float)hywait_forecast_time(&watch->forecast, 0.9),
                     .surprise = watch->forecast.surprise},
    });
}

void hywait__trace_spin(const struct hywait__watch *watch, int64_t now_ns)
{
    /* An older one was cut off by the end of an earlier trace. */
    if (thread.spin_from_ns >= watch->began_ns)
        return;
    thread.spin_from_ns = now_ns;
    thread.spin_queue = number_of(watch->queue);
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

void hywait__trace_sleep(const struct hywait__watch *watch, int64_t from_ns, int64_t until_ns,
                         int64_t woke_ns)
{
    hywait__trace_stop_spin(from_ns);
    int64_t length_ns = hywait__min(woke_ns, until_ns) - from_ns;
    double cpu_ns = hywait__host_cost((double)length_ns, watch->last_sleep_ns).cpu_ns;
    hywait__records_put(&(struct hywait__record){
        .kind = HYWAIT__RECORD_SLEEP,
        .queue = number_of(watch->queue),
        .thread = thread_id(),
        .from_ns = from_ns,
        .to_ns = woke_ns,
        .sleep = {watch->step.mechanism, until_ns - from_ns, watch->last_sleep_ns, (int64_t)cpu_ns},
    });
}

void hywait__trace_rehearsal(const struct hywait__watch *watch, int64_t cold_ns)
{
    if (cold_ns < 0)
        return;
    hywait__records_put(&(struct hywait__record){.kind = HYWAIT__RECORD_REHEARSAL,
                                                 .queue = number_of(watch->queue),
                                                 .from_ns = hywait__now(),
                                                 .cold_ns = cold_ns});
}

static struct hywait__queue_facts facts_of(const struct hywait__watch *watch)
{
    const struct hywait__spec *spec = &watch->queue->ledger->spec;
    return (struct hywait__queue_facts){
        .policy = spec->policy->name,
        .marker_ns = (int32_t)hywait__min(watch->driver->marker_ns, INT32_MAX),
        .driver_wait = (uint8_t)hywait__driver_wait(watch->driver, spec),
        .in_order = watch->queue->in_order,
        .prompt_callbacks = hywait__driver_calls_back(watch->driver, spec),
        .pollable = hywait__watch_is_pollable(watch),
    };
}

void hywait__trace_wait(const struct hywait__watch *watch)
{
    if (watch->unreported)
        return;
    hywait__records_put(&(struct hywait__record){
        .kind = HYWAIT__RECORD_WAIT,
        .queue = number_of(watch->queue),
        .thread = thread_id(),
        .from_ns = watch->began_ns,
        .to_ns = hywait__now(),
        .wait = {.name = watch->chain.name,
                 .command = watch->on_timeline ? watch->chain.totals.commands : 0,
                 .pending_ns = watch->pending_ns,
                 .final_ns = watch->final_ns,
                 .closed_ns = watch->closed_ns,
                 .native_ns = watch->spent_ns[HYWAIT_NATIVE],
                 .cpu_ns = watch->cpu_ns,
                 .status = watch->status,
                 .wakeups = watch->wakeups,
                 .whole_queue = watch->whole_queue,
                 .notified = watch->notified,
                 .queue = facts_of(watch)},
    });
}
