/* Finding out from the driver whether a watch's work has ended. */
#include "engine/core/watch.h"

#include "engine/model/sleep_cost.h"
#include "engine/opencl/blocker.h"
#include "engine/os/error.h"
#include "engine/os/os.h"

/* A helper thread cannot follow simulated time, so there no driver is put on trial. */
static bool doubts_polling(const struct hywait__watch *watch)
{
    return watch->polling_works == HYWAIT__AUTO && !hywait__os_is_simulated();
}

bool hywait__watch_is_pollable(const struct hywait__watch *watch)
{
    if (watch->probe || watch->polling_works != HYWAIT__AUTO)
        return watch->probe || watch->polling_works == HYWAIT__YES;
    return !watch->stalled_ns && watch->driver->query_returns != HYWAIT__DISPROVEN &&
           (watch->is_user_event || watch->driver->status_moves != HYWAIT__DISPROVEN);
}

int64_t hywait__watch_stalls_at_ns(const struct hywait__watch *watch)
{
    int64_t patience_ns = watch->driver->patience_ns;
    if (patience_ns == HYWAIT_FOREVER || watch->probe || watch->is_user_event ||
        !doubts_polling(watch) || !hywait__watch_is_pollable(watch))
        return HYWAIT_FOREVER;
    int64_t expected_ns = (int64_t)hywait_forecast_time(&watch->forecast, 1);
    return watch->first_wait_ns + patience_ns + 2 * expected_ns;
}

cl_int hywait__watch_engage(struct hywait__watch *watch)
{
    cl_int code = watch->event ? CL_SUCCESS
                               : hywait__driver_mark(watch->driver, watch->queue->handle,
                                                     &watch->event, NULL);
    watch->looking = code == CL_SUCCESS;
    return code;
}

static cl_int ask(struct hywait__watch *watch, bool pollable)
{
    if (watch->probe)
        return watch->probe(watch->probe_argument);
    cl_int status = HYWAIT__UNKNOWN;
    if (!pollable)
        status = hywait__blocker_wait(watch->driver, watch->event, watch->stalled_ns);
    /* A wait with a deadline cannot risk the first query of an unknown driver itself. */
    else if (!watch->closing && watch->driver->query_returns == HYWAIT__UNPROVEN &&
             doubts_polling(watch))
        status = hywait__blocker_query(watch->driver, watch->event);
    if (status != HYWAIT__UNKNOWN) {
        watch->in_the_dark = false;
        watch->with_helper = status > CL_COMPLETE;
        return status;
    }
    status = hywait__driver_query(watch->driver, watch->event);
    bool may_stand_still =
        watch->polling_works == HYWAIT__NO || watch->driver->status_moves != HYWAIT__PROVEN;
    watch->in_the_dark = status == HYWAIT__UNKNOWN || (!pollable && may_stand_still);
    return status == HYWAIT__UNKNOWN ? CL_QUEUED : status;
}

bool hywait__watch_look(struct hywait__watch *watch)
{
    if (watch->status <= CL_COMPLETE || !watch->looking)
        return watch->status <= CL_COMPLETE;
    bool pollable = hywait__watch_is_pollable(watch);
    bool prompt = pollable && !watch->probe && watch->driver->query_returns == HYWAIT__PROVEN;
    int64_t now_ns = hywait__now();
    watch->status = ask(watch, pollable);
    if (watch->status <= CL_COMPLETE) {
        watch->final_ns = hywait__now();
        /* The query that finds the end also does the driver's books: ten times the work. */
        watch->answer_ns = prompt ? watch->final_ns - now_ns : 0;
        if (watch->pending_ns && pollable && !watch->probe && !watch->is_user_event &&
            watch->status == CL_COMPLETE)
            hywait__driver_saw_progress(watch->driver, watch->began_ns);
        return true;
    }
    watch->pending_ns = now_ns;
    if (now_ns >= hywait__watch_stalls_at_ns(watch)) {
        watch->stalled_ns = now_ns - watch->first_wait_ns;
        watch->status = ask(watch, false);
        watch->final_ns = hywait__now();
        watch->step = (struct hywait_step){0};
    }
    return watch->status <= CL_COMPLETE;
}

int hywait__watch_check_confirmed(const struct hywait__watch *watch)
{
    bool failed = watch->status == CL_COMPLETE && watch->closing_result != CL_SUCCESS;
    return failed ? hywait__fail_cl(watch->closing_result, "clWaitForEvents") : 0;
}

int64_t hywait__watch_handover_ns(const struct hywait__watch *watch)
{
    return (int64_t)hywait__host_cost(0, 0).cpu_ns + watch->usual_closing_ns / 2;
}

/* A wait that was handed over ended when the call did, less what the call takes by itself. */
static void observe_handover(struct hywait__watch *watch, int64_t called_ns, int64_t returned_ns)
{
    int64_t telling_ns = hywait__watch_handover_ns(watch) / 2;
    int64_t ended_ns = returned_ns - watch->usual_closing_ns;
    if (ended_ns - called_ns > telling_ns)
        watch->pending_ns = watch->final_ns = ended_ns;
    else
        watch->final_ns = called_ns + (hywait__watch_is_pollable(watch) ? telling_ns : 0);
}

static void judge_driver(const struct hywait__watch *watch, int64_t took_ns, int64_t cpu_ns,
                         int64_t sleeps_before)
{
    int64_t latest_ns =
        watch->forecast.started_ns + (int64_t)hywait_forecast_time(&watch->forecast, 0.9);
    struct hywait__trial trial = {
        .wall_ns = took_ns,
        .cpu_ns = cpu_ns,
        .late_ns = watch->forecast.count ? watch->closed_ns - latest_ns : 0,
        .never_slept = sleeps_before >= 0 && hywait__thread_sleeps() == sleeps_before,
    };
    hywait__driver_saw_wait(watch->driver, &trial);
}

void hywait__watch_close(struct hywait__watch *watch)
{
    bool pending = watch->status > CL_COMPLETE;
    bool on_trial = pending && watch->driver_wait == HYWAIT_DRIVER_UNTRIED &&
                    watch->driver->wait == HYWAIT_DRIVER_UNTRIED;
    int64_t sleeps_before = on_trial ? hywait__thread_sleeps() : 0;
    int64_t cpu_before_ns = on_trial ? hywait__thread_cpu_ns() : 0;
    int64_t called_ns = pending ? hywait__now() : watch->final_ns;
    bool counted = pending && hywait__driver_block(watch->driver);
    watch->closing_result = watch->closing ? watch->closing->call(watch->closing->argument)
                                           : hywait__cl_waits()->clWaitForEvents(1, &watch->event);
    hywait__driver_unblock(watch->driver, counted);
    watch->closed = true;
    watch->closed_ns = hywait__now();
    int64_t took_ns = watch->closed_ns - called_ns;
    if (!pending) {
        watch->closing_ns = took_ns;
        watch->cpu_ns += hywait__min(took_ns, 100 * HYWAIT__US);
        return;
    }
    if (watch->closing && watch->closing->did_not_wait && *watch->closing->did_not_wait)
        return;

    int64_t cpu_ns = watch->driver_wait == HYWAIT_DRIVER_SPINS
                         ? took_ns
                         : hywait__min(took_ns, hywait__watch_handover_ns(watch));
    if (on_trial) {
        cpu_ns = hywait__thread_cpu_ns() - cpu_before_ns;
        judge_driver(watch, took_ns, cpu_ns, sleeps_before);
    }
    watch->cpu_ns += cpu_ns;
    watch->spent_ns[HYWAIT_NATIVE] += took_ns;
    observe_handover(watch, called_ns, watch->closed_ns);
    watch->handed_over = true;
    watch->status = watch->closing_result < CL_SUCCESS ? watch->closing_result : CL_COMPLETE;
}
