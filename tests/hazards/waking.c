/* Wake-ups that are easy to lose. */
#include "tests/library/fixture.h"

#include "engine/opencl/cl.h"

SUITE(waking);

#define TRIGGER_AFTER_NS (700 * MS)

static hywait_cancel *token;
static cl_event stuck;

static void begin(const char *policy)
{
    attach_simulated("", policy);
    REQUIRE_OK(hywait_cancel_create(&token));
    stuck = rig_user_event(&rig);
}

static void end(void)
{
    open_gate(stuck);
    hywait_cancel_destroy(token);
    detach_and_close();
}

static void trigger(void *resets)
{
    hywait_cancel_trigger(token);
    if (resets)
        hywait_cancel_reset(token);
}

static void check_that_a_trigger_ends_a_wait(bool resets)
{
    int64_t trigger_ns = rig_now() + TRIGGER_AFTER_NS;
    rig.sim->at(trigger_ns, trigger, resets ? &resets : NULL);
    cl_event event = launch(4 * SECOND);
    CHECK_EQUAL(hywait_wait(event, HYWAIT_FOREVER, OPTIONS(.cancel = token), NULL), -ECANCELED);
    CHECK_BETWEEN(rig_now() - trigger_ns, 0, MS);
    clReleaseEvent(event);
}

Test(waking, a_trigger_counts_though_the_token_is_reset_at_once)
{
    begin("power");
    check_that_a_trigger_ends_a_wait(true);
    CHECK_EQUAL(hywait_wait(stuck, hywait_after(MS), OPTIONS(.cancel = token), NULL), -ETIMEDOUT);
    end();
}

/* As a driver does that runs the program's callbacks inside a query. */
static cl_int query_and_call_back(cl_event event, cl_uint what, size_t size, void *value,
                                  size_t *written)
{
    static bool calling_back;
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && !calling_back) {
        calling_back = true;
        cl_event events[] = {stuck, stuck, stuck};
        REQUIRE(hywait_wait_any(COUNT_OF(events), events, 0, NULL, &(size_t){0}, NULL) ==
                -ETIMEDOUT);
        calling_back = false;
    }
    return clGetEventInfo(event, what, size, value, written);
}

Test(waking, a_poll_inside_a_wait_leaves_it_its_token)
{
    begin("power");
    hywait__cl.clGetEventInfo = query_and_call_back;
    check_that_a_trigger_ends_a_wait(false);
    end();
}

Test(waking, a_poll_inside_a_wait_for_any_leaves_it_its_events)
{
    begin("futex");
    hywait__cl.clGetEventInfo = query_and_call_back;
    size_t index = 0;
    cl_event events[] = {stuck, launch(5 * MS)};
    CHECK_EQUAL(hywait_wait_any(2, events, hywait_after(SECOND), NULL, &index, NULL), 0);
    CHECK_EQUAL(index, 1);
    clReleaseEvent(events[1]);
    end();
}
