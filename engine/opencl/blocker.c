#include "engine/opencl/blocker.h"

#include "engine/core/wait.h"
#include "engine/os/os.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#define MAX_CALLS 1024
/* Real time, even in a simulation: it is a real thread that is waited for. */
#define START_GRACE_NS (200 * HYWAIT__MS)
#define QUERY_GRACE_NS (2 * HYWAIT__MS)

enum stage {
    FREE,
    STARTING,
    CALLING,
    RETURNED
};

/* Until it is free again, a call retains its event. */
struct call {
    enum stage stage;
    bool waits;
    struct hywait__driver *driver;
    cl_event event;
    int64_t stalled_ns;
    cl_int status;
    bool purged; /* It is to drop its result, which nobody may come back for. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t advanced = PTHREAD_COND_INITIALIZER;
static struct call calls[MAX_CALLS];
static size_t calls_used; /* Those beyond have always been free. */

static void reset_in_child(void)
{
    memset(calls, 0, calls_used * sizeof *calls);
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&advanced, NULL);
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void lock_calls(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&lock);
}

static void advance(struct call *call, enum stage stage, cl_int status)
{
    pthread_mutex_lock(&lock);
    cl_event dropped = stage == RETURNED && call->purged ? call->event : NULL;
    call->stage = dropped ? FREE : stage;
    call->status = status;
    pthread_cond_broadcast(&advanced);
    pthread_mutex_unlock(&lock);
    if (dropped)
        hywait__cl.clReleaseEvent(dropped);
}

static void *make_call(void *argument)
{
    struct call *call = argument;
    advance(call, CALLING, CL_SUBMITTED);
    cl_int code = CL_SUCCESS;
    if (call->waits) {
        int64_t before_ns = hywait__now();
        bool counted = hywait__driver_block(call->driver);
        code = hywait__cl_waits()->clWaitForEvents(1, &call->event);
        hywait__driver_unblock(call->driver, counted);
        if (call->stalled_ns && code == CL_SUCCESS)
            hywait__driver_saw_stall(call->driver, call->stalled_ns, hywait__now() - before_ns);
    }
    cl_int status = hywait__driver_query(call->driver, call->event);
    advance(call, RETURNED, code && status > CL_COMPLETE ? HYWAIT__UNKNOWN : status);
    hywait__wake_all();
    return NULL;
}

/* The event's call; failing that a free one; failing that one that has returned; or NULL. */
static struct call *find(cl_event event)
{
    struct call *spare = NULL;
    for (struct call *call = calls; call < calls + calls_used; call++) {
        if (call->stage != FREE && call->event == event)
            return call;
        if (call->stage == FREE || (call->stage == RETURNED && !spare))
            spare = call;
    }
    if ((!spare || spare->stage != FREE) && calls_used < MAX_CALLS)
        return &calls[calls_used++];
    return spare;
}

static void await_stage(const struct call *call, cl_event event, enum stage stage, int64_t grace_ns)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + grace_ns) / HYWAIT__SECOND;
    until.tv_nsec = (until.tv_nsec + grace_ns) % HYWAIT__SECOND;
    while (call->event == event && call->stage != FREE && call->stage < stage &&
           pthread_cond_clockwait(&advanced, &lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
}

static cl_int look(struct call wanted)
{
    /* The driver is never called under the lock. */
    hywait__cl.clRetainEvent(wanted.event);
    cl_event unneeded[2] = {wanted.event, NULL};
    cl_int status = CL_SUBMITTED;

    lock_calls();
    struct call *call = find(wanted.event);
    if (call && (call->stage == FREE || call->event != wanted.event)) {
        unneeded[0] = call->stage == FREE ? NULL : call->event;
        *call = wanted;
        if (hywait__start_thread("hywait-blocker", make_call, call) != 0) {
            call->stage = RETURNED;
            call->status = HYWAIT__UNKNOWN;
        } else if (!wanted.waits) {
            await_stage(call, wanted.event, CALLING, START_GRACE_NS);
            await_stage(call, wanted.event, RETURNED, QUERY_GRACE_NS);
        }
    }
    if (call && call->event == wanted.event && call->stage == RETURNED) {
        status = call->status;
        unneeded[1] = call->event;
        call->stage = FREE;
    }
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < 2; i++)
        if (unneeded[i])
            hywait__cl.clReleaseEvent(unneeded[i]);
    /* Every call may be held by a stuck event, which must not hide the end of this one. */
    if (!call && wanted.driver->query_returns != HYWAIT__DISPROVEN)
        return hywait__driver_query(wanted.driver, wanted.event);
    return status;
}

cl_int hywait__blocker_wait(struct hywait__driver *driver, cl_event event, int64_t stalled_ns)
{
    return look((struct call){STARTING, true, driver, event, stalled_ns, CL_SUBMITTED, false});
}

cl_int hywait__blocker_query(struct hywait__driver *driver, cl_event event)
{
    return look((struct call){STARTING, false, driver, event, 0, CL_SUBMITTED, false});
}

static void purge(cl_event only)
{
    lock_calls();
    for (size_t i = 0; i < calls_used; i++) {
        if (only && calls[i].event != only)
            continue;
        calls[i].purged = true;
        if (calls[i].stage != RETURNED)
            continue;
        cl_event event = calls[i].event;
        calls[i].stage = FREE;
        pthread_mutex_unlock(&lock);
        hywait__cl.clReleaseEvent(event);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

void hywait__blocker_forget(cl_event event)
{
    purge(event);
}

void hywait__blocker_purge(void)
{
    purge(NULL);
}
