/* An attached queue's policy, and what it is told about its commands. */
#include "engine/core/queue.h"

#include "engine/core/catalogue.h"
#include "engine/core/wait.h"
#include "engine/model/sleep_cost.h"
#include "engine/os/os.h"
#include "engine/trace/trace.h"

#include <math.h>

void hywait__queue_adopt(hywait_queue *queue, const struct hywait__spec *spec)
{
    struct hywait__ledger *ledger = queue->ledger;
    bool always_spins = spec->policy == &hywait__spin || spec->policy == &hywait__latency;
    hywait__ledger_lock(ledger);
    ledger->spec = *spec;
    ledger->budget = hywait__budget_start(spec);
    queue->spin_price = always_spins ? INFINITY : (float)spec->price;
    queue->polling_works = spec->polling_works;
    queue->policy_version++;
    pthread_mutex_unlock(&ledger->lock);
}

int hywait_set_policy(hywait_queue *queue, const char *policy)
{
    struct hywait__spec spec;
    int error = hywait__spec_parse(policy, &spec);
    if (!error)
        error = hywait__queue_acquire(queue);
    if (error)
        return error;
    hywait__queue_adopt(queue, &spec);
    hywait__queue_release(queue);
    hywait__wake_all();
    return 0;
}

int64_t hywait__queue_patience_ns(const hywait_queue *queue)
{
    float price = atomic_load_explicit(&queue->spin_price, memory_order_relaxed);
    if (isinf(price))
        return HYWAIT_FOREVER;
    struct hywait_sleep_cost brief = hywait__host_cost(0, 0);
    return (int64_t)(brief.cpu_ns + price * brief.overshoot_ns);
}

struct hywait__habits hywait__queue_habits(hywait_queue *queue)
{
    struct hywait__ledger *ledger = queue->ledger;
    hywait__ledger_lock(ledger);
    enum hywait_driver_wait wait = hywait__driver_wait(queue->driver, &ledger->spec);
    bool prompt = hywait__driver_calls_back(queue->driver, &ledger->spec);
    pthread_mutex_unlock(&ledger->lock);
    return (struct hywait__habits){.wait_spins = wait == HYWAIT_DRIVER_SPINS,
                                   .wait_sleeps = wait == HYWAIT_DRIVER_SLEEPS,
                                   .prompt_callbacks = prompt,
                                   .may_batch = queue->driver->may_batch};
}

int64_t hywait__queue_rehearse(hywait_queue *queue)
{
    int64_t cold_ns = -1;
    cl_event marker;
    atomic_fetch_add(&queue->handle_users, 1);
    if (queue->in_order && atomic_load(&queue->key) &&
        hywait__driver_mark(queue->driver, queue->handle, &marker, &cold_ns) == CL_SUCCESS)
        hywait__cl.clReleaseEvent(marker);
    atomic_fetch_sub(&queue->handle_users, 1);
    return cold_ns;
}

void hywait__ledger_see_user(struct hywait__ledger *ledger)
{
    pthread_t self = pthread_self();
    ledger->shared |= ledger->has_user && !pthread_equal(ledger->user, self);
    ledger->user = self;
    ledger->has_user = true;
}

bool hywait__queue_note(hywait_queue *queue, const struct hywait__work *work, cl_event event)
{
    struct hywait__ledger *ledger = queue->ledger;
    int64_t now_ns = hywait__now();
    hywait__ledger_lock(ledger);
    hywait__ledger_see_user(ledger);
    const struct hywait__command *command =
        hywait__timeline_add(&ledger->timeline, work, event, now_ns);
    HYWAIT__TRACE(enqueue, queue, command);
    bool awaited_early = hywait__timeline_is_awaited_early(&ledger->timeline, command);
    pthread_mutex_unlock(&ledger->lock);
    return awaited_early && queue->driver->may_batch;
}

bool hywait__queue_is_idle(hywait_queue *queue)
{
    hywait__ledger_lock(queue->ledger);
    bool idle = hywait__timeline_is_idle(&queue->ledger->timeline);
    pthread_mutex_unlock(&queue->ledger->lock);
    return idle;
}

int64_t hywait__queue_expected_ns(hywait_queue *queue, const struct hywait__work *work)
{
    struct hywait__job job = hywait__job_of(work);
    hywait__ledger_lock(queue->ledger);
    int64_t expected_ns = hywait__expected_ns(&queue->ledger->estimator, &job);
    pthread_mutex_unlock(&queue->ledger->lock);
    return expected_ns;
}
