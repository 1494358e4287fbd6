/*
 * A program that knows only OpenCL, to be run under `hywait run`. Its callbacks must each come
 * once, with their data, and not through the driver's late ones, except where the drop-in hands
 * them back.
 */
#include "tests/support/rig.h"

#include <stdlib.h>

#define ROUNDS 20

struct call {
    atomic_int count;
    _Atomic cl_int status;
};

static struct rig rig;
static cl_event gate;
static struct call ended_before_exit, ends_during_exit;

static void CL_CALLBACK note(cl_event event, cl_int status, void *data)
{
    (void)event;
    struct call *call = data;
    call->status = status;
    call->count++;
}

static void ask(cl_event event, cl_int state, struct call *call)
{
    REQUIRE_OK(clSetEventCallback(event, state, note, call));
    REQUIRE_OK(clFlush(rig.queue));
    REQUIRE_OK(clReleaseEvent(event));
}

static void expect(struct call *call, cl_int status)
{
    for (int64_t deadline_ns = rig_now() + 20 * SECOND; call->count == 0; rig_sleep(200 * US))
        REQUIRE(rig_now() < deadline_ns);
    REQUIRE(call->count == 1 && call->status == status);
}

/* Registered before the drop-in's own handler, so it runs after that. */
static void last_words(void)
{
    expect(&ended_before_exit, CL_COMPLETE);
    REQUIRE(ends_during_exit.count == 0);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_OK(clFinish(rig.queue));
    expect(&ends_during_exit, CL_COMPLETE);
    static struct call asked_during_exit;
    ask(rig_run(&rig, rig.queue, MS), CL_COMPLETE, &asked_during_exit);
    expect(&asked_during_exit, CL_COMPLETE);
    REQUIRE(rig.sim->counters().callbacks == 3);
    REQUIRE_OK(clReleaseEvent(gate));
}

int main(void)
{
    static struct call reads[ROUNDS], failure, submitted;
    rig = rig_open("late-callbacks,publish-in-wait,mute-failures");
    REQUIRE_OK(atexit(last_words));
    for (cl_uint i = 0; i < ROUNDS; i++) {
        cl_uint ticks = 0;
        cl_event read;
        REQUIRE_OK(clReleaseEvent(rig_run(&rig, rig.queue, MS + i)));
        REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof ticks, &ticks, 0,
                                       NULL, &read));
        ask(read, CL_COMPLETE, &reads[i]);
        expect(&reads[i], CL_COMPLETE);
        REQUIRE(ticks == MS + i);
    }
    ask(rig_run_failing(&rig, rig.queue, MS, CL_OUT_OF_RESOURCES), CL_COMPLETE, &failure);
    expect(&failure, CL_OUT_OF_RESOURCES);
    REQUIRE(rig.sim->counters().callbacks == 0);

    cl_event event = rig_run(&rig, rig.queue, MS);
    REQUIRE(clSetEventCallback(NULL, CL_COMPLETE, note, NULL) == CL_INVALID_EVENT);
    REQUIRE(clSetEventCallback(event, CL_COMPLETE, NULL, NULL) == CL_INVALID_VALUE);
    ask(event, CL_SUBMITTED, &submitted);
    REQUIRE(rig.sim->counters().callbacks == 1);

    ask(rig_run(&rig, rig.queue, 5 * MS), CL_COMPLETE, &ended_before_exit);
    REQUIRE_OK(clFinish(rig.queue));
    gate = rig_user_event(&rig);
    ask(rig_run_after(&rig, rig.queue, MS, gate), CL_COMPLETE, &ends_during_exit);
    return 0;
}
