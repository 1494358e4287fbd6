#include "engine/core/helpers.h"

#include "engine/os/map.h"
#include "engine/os/process.h"

#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 1024
#define START_GRACE_NS (200 * HYWAIT__MS)
#define QUERY_GRACE_NS (2 * HYWAIT__MS)

enum stage {
    QUEUED,
    QUERYING,
    BLOCKING,
    DONE
};

/* Apart from the inquiry, which is on a stack that its thread may leave with siglongjmp. */
struct hywait__subscription {
    struct hywait__waker *waker;
    LIST_ENTRY(hywait__subscription) link;
};

struct hywait__helper_job {
    struct hywait__target target; /* Held until just after the job is done. */
    bool blocks;
    int64_t stalled_ns;
    enum stage stage;
    int32_t status;
    LIST_HEAD(, hywait__subscription) subscriptions; /* Once done, it is freed with the last. */
    STAILQ_ENTRY(hywait__helper_job) link;
};

static struct pool {
    struct hywait__lock lock; /* Guards the jobs too. */
    struct hywait__condition queued, advanced;
    STAILQ_HEAD(, hywait__helper_job) jobs;
    struct hywait__map by_event; /* Those that are not done. */
    unsigned threads, unfinished_jobs;
} pool = {.jobs = STAILQ_HEAD_INITIALIZER(pool.jobs)};

static void reset_in_child(void)
{
    pool = (struct pool){.jobs = STAILQ_HEAD_INITIALIZER(pool.jobs)};
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static int32_t block(const struct hywait__target *target, int64_t stalled_ns)
{
    struct hywait__block call = {.stalled_ns = stalled_ns};
    hywait__driver_begin_block(target->driver, &call);
    int32_t code = target->driver->source->block(target->event);
    hywait__driver_end_block(target->driver, &call, code == 0);
    int32_t status = code ? target->driver->source->query(target->event) : HYWAIT__COMPLETE;
    return hywait__is_final(status) ? status : HYWAIT__UNKNOWN;
}

/* Begins and ends with the lock held, but never calls the driver under it. */
static void run_job(struct hywait__helper_job *job)
{
    struct hywait__target target = job->target;
    job->stage = QUERYING;
    hywait__condition_broadcast(&pool.advanced);
    hywait__unlock(&pool.lock);
    int32_t status = hywait__driver_query(target.driver, target.event);
    hywait__lock(&pool.lock);
    if (job->blocks && !hywait__is_final(status)) {
        int64_t stalled_ns = job->stalled_ns;
        job->stage = BLOCKING;
        hywait__condition_broadcast(&pool.advanced);
        hywait__unlock(&pool.lock);
        status = block(&target, stalled_ns);
        hywait__lock(&pool.lock);
    }
    job->status = status;
    job->stage = DONE;
    hywait__map_remove(&pool.by_event, target.event);
    pool.unfinished_jobs--;
    target.driver->helper_jobs--;
    hywait__condition_broadcast(&pool.advanced);
    for (struct hywait__subscription *each = LIST_FIRST(&job->subscriptions); each;
         each = LIST_NEXT(each, link))
        if (each->waker)
            each->waker->wake(each->waker);
    if (LIST_EMPTY(&job->subscriptions))
        free(job);
    hywait__unlock(&pool.lock);
    hywait__target_drop(&target);
    hywait__lock(&pool.lock);
}

static void *serve(void *unused)
{
    hywait__lock(&pool.lock);
    for (int64_t idle_until_ns = hywait__now() + HYWAIT__IDLE_THREAD_NS;;) {
        struct hywait__helper_job *job = STAILQ_FIRST(&pool.jobs);
        if (job) {
            STAILQ_REMOVE_HEAD(&pool.jobs, link);
            run_job(job);
            idle_until_ns = hywait__now() + HYWAIT__IDLE_THREAD_NS;
        } else if (hywait__now() < idle_until_ns) {
            hywait__condition_wait(&pool.queued, &pool.lock, idle_until_ns);
        } else {
            break;
        }
    }
    pool.threads--;
    hywait__unlock(&pool.lock);
    return unused;
}

/* With the lock held. A job may block for ever, so each needs a thread of its own. */
static struct hywait__helper_job *start_job(const struct hywait__target *held)
{
    if (pool.threads == pool.unfinished_jobs) {
        if (pool.threads == MAX_THREADS || hywait__start_thread("hywait-helper", serve, NULL) != 0)
            return NULL;
        pool.threads++;
    }
    struct hywait__helper_job *job = calloc(1, sizeof *job);
    if (!job || !hywait__map_put(&pool.by_event, held->event, job)) {
        free(job);
        return NULL;
    }
    job->target = *held;
    pool.unfinished_jobs++;
    held->driver->helper_jobs++;
    STAILQ_INSERT_TAIL(&pool.jobs, job, link);
    hywait__condition_signal(&pool.queued);
    return job;
}

static void await_stage(const struct hywait__helper_job *job, enum stage stage, int64_t grace_ns)
{
    for (int64_t until_ns = hywait__now() + grace_ns;
         job->stage < stage && hywait__now() < until_ns;)
        hywait__condition_wait(&pool.advanced, &pool.lock, until_ns);
}

static void join_job(struct hywait__inquiry *inquiry, const struct hywait__target *target,
                     bool blocks, int64_t stalled_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    struct hywait__subscription *subscription = calloc(1, sizeof *subscription);
    if (!subscription)
        return;
    struct hywait__target held = hywait__target_hold(target);
    hywait__lock(&pool.lock);
    struct hywait__helper_job *job = hywait__map_get(&pool.by_event, target->event);
    bool starts = !job && (job = start_job(&held));
    if (job) {
        job->blocks |= blocks;
        job->stalled_ns = stalled_ns;
        inquiry->job = job;
        inquiry->subscription = subscription;
        LIST_INSERT_HEAD(&job->subscriptions, subscription, link);
    }
    if (starts) {
        await_stage(job, QUERYING, START_GRACE_NS);
        await_stage(job, BLOCKING, QUERY_GRACE_NS);
    }
    /* Set only now: a wake-up for an answer that came at once would just cut a sleep short. */
    subscription->waker = inquiry->waker;
    hywait__unlock(&pool.lock);
    if (!job)
        free(subscription);
    if (!starts)
        hywait__target_drop(&held);
}

static void leave_job(struct hywait__inquiry *inquiry)
{
    struct hywait__helper_job *job = inquiry->job;
    LIST_REMOVE(inquiry->subscription, link);
    free(inquiry->subscription);
    inquiry->job = NULL;
    if (job->stage == DONE && LIST_EMPTY(&job->subscriptions))
        free(job);
}

int32_t hywait__helper_ask(struct hywait__inquiry *inquiry, const struct hywait__target *target,
                           bool blocks, int64_t stalled_ns)
{
    if (!inquiry->job)
        join_job(inquiry, target, blocks, stalled_ns);
    if (!inquiry->job)
        return HYWAIT__UNKNOWN;
    hywait__lock(&pool.lock);
    bool done = inquiry->job->stage == DONE;
    int32_t status = done ? inquiry->job->status : HYWAIT__QUEUED;
    if (done)
        leave_job(inquiry);
    hywait__unlock(&pool.lock);
    return status;
}

void hywait__helper_withdraw(struct hywait__inquiry *inquiry)
{
    if (!inquiry->job)
        return;
    hywait__lock(&pool.lock);
    leave_job(inquiry);
    hywait__unlock(&pool.lock);
}
