/* Every kind of wait, under every policy, on every driver. */
#include "tests/library/fixture.h"

#include <stdio.h>
#include <string.h>

#define ROUNDS 6
#define KERNEL_NS MS
/* Roomy enough for backing off on 1 ms timers, and far short of a late callback. */
#define MOST_LATE_NS (3 * MS)

static const struct driver {
    const char *quirks; /* NULL for PoCL. */
    bool simulated_time;
    const char *settings;
} drivers[] = {
    {"", true, ""},
    {"sleep-wait", true, ""},
    {"prompt-callbacks", true, ",callbacks=prompt"},
    {"prompt-callbacks,mute-failures", true, ",callbacks=prompt"},
    {"lazy", true, ""},
    {"batch", true, ""},
    {"publish-in-wait", true, ""},
    {"spin-enqueue", true, ""},
    {"shared-device", true, ""},
    {"coarse-timers", true, ""},
    {"batch,publish-in-wait,sleep-wait,coarse-timers,shared-device", true, ""},
    /* These need the engine's helper thread, or are here to reach the system's own sleeps. */
    {"status-in-wait", false, ""},
    {"blocking-query", false, ""},
    {"status-in-wait,publish-in-wait,batch,sleep-wait", false, ""},
    {"", false, ""},
    {"prompt-callbacks,sleep-wait,publish-in-wait", false, ",callbacks=prompt"},
    {NULL, false, ""},
};

static const struct driver *driver;
static struct lane side;
static char label[160];

#define CHECK(condition) cr_assert(condition, "%s: %s", label, #condition)

/* A kernel, and a read of its result into memory that only a synchronised wait may show. */
struct job {
    cl_uint expected, result;
    cl_event read;
};

static void start_job(struct job *job, cl_event after)
{
    static cl_uint jobs;
    int64_t duration_ns = KERNEL_NS + 2 * (int64_t)++jobs;
    *job = (struct job){.expected = (cl_uint)(rig.sim ? duration_ns : duration_ns / 2)};
    clReleaseEvent(launch_named(queue, "busy", duration_ns, 1, after));
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof job->result,
                                   &job->result, 0, NULL, &job->read));
}

static void check_job(const struct job *job)
{
    CHECK(job->result == job->expected);
    if (driver->simulated_time)
        CHECK(rig_now() - rig.sim->end_ns(job->read) < MOST_LATE_NS);
    CHECK(rig_status(job->read) == CL_COMPLETE);
    clReleaseEvent(job->read);
}

static void plain_wait(void)
{
    struct job job;
    cl_int status = CL_QUEUED;
    start_job(&job, NULL);
    CHECK(hywait_wait(job.read, HYWAIT_FOREVER, NULL, &status) == 0 && status == CL_COMPLETE);
    check_job(&job);
}

static void timed_wait(void)
{
    struct job job;
    cl_int status = CL_COMPLETE;
    cl_event gate = rig_user_event(&rig);
    start_job(&job, gate);
    int64_t deadline_ns = hywait_after(MS / 2);
    CHECK(hywait_wait(job.read, deadline_ns, NULL, &status) == -ETIMEDOUT && status > 0);
    CHECK(rig_now() >= deadline_ns);
    CHECK(hywait_finish(queue, 0, NULL) == -ETIMEDOUT);
    open_gate(gate);
    CHECK(hywait_wait(job.read, hywait_after(60 * SECOND), NULL, &status) == 0);
    CHECK(status == CL_COMPLETE);
    check_job(&job);
}

static void polled_wait(void)
{
    struct job job;
    start_job(&job, NULL);
    int result;
    while ((result = hywait_wait(job.read, 0, NULL, NULL)) == -ETIMEDOUT)
        rig_sleep(100 * US);
    CHECK(result == 0);
    check_job(&job);
}

/* Side work must not write where the job does. */
static cl_event side_marker(cl_event after)
{
    cl_event marker = NULL;
    REQUIRE_OK(clEnqueueMarkerWithWaitList(side.handle, 1, &after, &marker));
    return marker;
}

static void wait_for_all(void)
{
    struct job job;
    cl_int statuses[3];
    cl_event doomed = rig_user_event(&rig);
    cl_event events[3] = {doomed,
                          rig.sim ? rig_run_failing(&rig, side.handle, MS / 2, -9) : doomed};
    if (!rig.sim)
        clRetainEvent(doomed);
    start_job(&job, NULL);
    events[2] = job.read;
    REQUIRE_OK(clSetUserEventStatus(doomed, -7));
    CHECK(hywait_wait_all(3, events, HYWAIT_FOREVER, NULL, statuses) == 0);
    CHECK(statuses[0] == -7 && statuses[1] == (rig.sim ? -9 : -7) && statuses[2] == CL_COMPLETE);
    check_job(&job);
    release_all(2, events);
}

static void wait_for_any(void)
{
    struct job job;
    size_t index = 0;
    cl_int status = CL_QUEUED;
    cl_event gate = rig_user_event(&rig);
    start_job(&job, NULL);
    cl_event events[] = {side_marker(gate), job.read};
    CHECK(hywait_wait_any(2, events, HYWAIT_FOREVER, NULL, &index, &status) == 0);
    CHECK(index == 1 && status == CL_COMPLETE);
    check_job(&job);
    open_gate(gate);
    CHECK(hywait_wait_any(1, events, HYWAIT_FOREVER, NULL, &index, &status) == 0 && index == 0);
    clReleaseEvent(events[0]);
}

static void finish(void)
{
    struct job job;
    start_job(&job, NULL);
    CHECK(hywait_finish(queue, HYWAIT_FOREVER, NULL) == 0);
    check_job(&job);
}

static void timed_finish(void)
{
    struct job job;
    start_job(&job, NULL);
    CHECK(hywait_finish(queue, hywait_after(60 * SECOND), NULL) == 0);
    check_job(&job);
}

static struct rig open_driver(void)
{
    if (!driver->quirks)
        return rig_open_pocl();
    return driver->simulated_time ? rig_open_simulated(driver->quirks, 1)
                                  : rig_open(driver->quirks);
}

SUITE(matrix);

TEST_EACH(matrix, every_wait_gives_the_right_data_in_time, COUNT_OF(drivers) * POLICIES)
{
    static void (*const waits[])(void) = {plain_wait,   timed_wait, polled_wait, wait_for_all,
                                          wait_for_any, finish,     timed_finish};
    char policy[64];
    driver = &drivers[*each / POLICIES];
    snprintf(policy, sizeof policy, "%s%s", policies[*each % POLICIES], driver->settings);
    snprintf(label, sizeof label, "%s on \"%s\" in %s time", policy,
             driver->quirks ? driver->quirks : "PoCL",
             driver->simulated_time ? "simulated" : "real");
    attach_to(open_driver(), policy);
    side = open_lane(policy, 0);
    /* Each policy meets the unknown driver with another kind of wait. */
    for (size_t i = 0; i < ROUNDS * COUNT_OF(waits); i++)
        waits[(*each + i) % COUNT_OF(waits)]();
    if (rig.sim && !strstr(driver->quirks, "prompt-callbacks"))
        CHECK(rig.sim->counters().callbacks == 0);
    close_lane(side);
    detach_and_close();
}

TEST_EACH(matrix, random_failures_give_the_drivers_code, POLICIES)
{
    attach_simulated("fail-every=3", policies[*each]);
    for (int i = 1; i <= 30; i++) {
        cl_int status = CL_QUEUED;
        cl_event event = launch(KERNEL_NS);
        CHECK_EQUAL(hywait_wait(event, HYWAIT_FOREVER, NULL, &status), 0);
        CHECK_EQUAL(status, i % 3 ? CL_COMPLETE : CL_OUT_OF_RESOURCES);
        clReleaseEvent(event);
    }
    CHECK_EQUAL(stats_of(queue).failures, 10);
    detach_and_close();
}

/* The kernel's own end is the yardstick, so a slow machine cannot fail this by a little. */
TEST_EACH(matrix, deadlines_hold_on_drivers_that_cannot_be_polled, 2)
{
    attach_to(rig_open(*each ? "blocking-query,sleep-wait" : "status-in-wait,sleep-wait"), NULL);
    cl_event event = launch(2 * SECOND);
    for (size_t i = 0; i < POLICIES; i++) {
        const struct hywait_options *options = OPTIONS(.policy = policies[i]);
        CHECK_EQUAL(hywait_wait(event, 0, options, NULL), -ETIMEDOUT);
        CHECK_EQUAL(hywait_wait(event, hywait_after(MS), options, NULL), -ETIMEDOUT);
        CHECK_EQUAL(hywait_finish(queue, hywait_after(MS), options), -ETIMEDOUT);
    }
    CHECK_EQUAL(rig.sim->end_ns(event), -1);
    CHECK_EQUAL(hywait_wait(event, hywait_after(60 * SECOND), NULL, NULL), 0);
    clReleaseEvent(event);
    detach_and_close();
}
