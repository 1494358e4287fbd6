/* Seeded random programs in simulated time: whatever is asked, each wait's answer is true. */
#include "tests/library/fixture.h"
#include "tools/common/random.h"

#include <stdio.h>

#define PROGRAMS 64
#define STEPS 400
#define LANES 3
#define MOST_PENDING 12
/* The timer's overshoot, and the moment that a repeated finish allows its second marker. */
#define DEADLINE_SLACK_NS (500 * US)

static uint64_t seed;
static struct lane lanes[LANES];
static cl_event pending[MOST_PENDING];
static cl_int fates[MOST_PENDING];
static size_t pending_count;

static size_t pick(size_t count)
{
    return random_next(&seed) % count;
}

/* From 1 us to 16 ms, evenly over the octaves. */
static int64_t random_duration_ns(void)
{
    int64_t most_ns = (2 * US) << pick(14);
    return rig_random_between(&seed, most_ns / 2, most_ns);
}

static void open_later(void *gate)
{
    open_gate(gate);
}

static void enqueue_something(void)
{
    if (pending_count == MOST_PENDING)
        return;
    const struct lane *lane = &lanes[pick(LANES)];
    const char *const names[] = {"busy", "busy_b", "busy_c"};
    cl_event *event = &pending[pending_count];
    cl_int *fate = &fates[pending_count++];
    size_t kind = pick(6);
    cl_event gate = kind == 0 ? rig_user_event(&rig) : NULL;
    *fate = kind == 1 ? -1 - (cl_int)pick(50) : CL_COMPLETE;
    if (kind == 1)
        *event = rig_run_failing(&rig, lane->handle, random_duration_ns(), *fate);
    else if (kind == 2)
        *event = rig_run(&rig, lane->handle, random_duration_ns());
    else
        *event = launch_named(lane->queue, names[pick(3)], random_duration_ns(), 1, gate);
    if (gate)
        rig.sim->at(rig_now() + random_duration_ns(), open_later, gate);
}

static int64_t random_deadline_ns(void)
{
    const int64_t deadlines_ns[] = {0, HYWAIT_FOREVER, hywait_after(random_duration_ns())};
    return deadlines_ns[pick(3)];
}

static void check_result(int result, int64_t began_ns, int64_t deadline_ns)
{
    cr_assert(result == 0 || result == -ETIMEDOUT, "%s", hywait_last_error());
    if (result == -ETIMEDOUT)
        cr_assert(rig_now() >= deadline_ns);
    /* A repeated finish may wait for two markers, and so for two ticks of a coarse timer. */
    CHECK_BETWEEN(rig_now() - hywait__max(began_ns, deadline_ns), INT64_MIN,
                  DEADLINE_SLACK_NS + 2 * rig.sim->host->timer_tick_ns);
}

static void retire(size_t index, cl_int status)
{
    CHECK_EQUAL(status, fates[index]);
    CHECK_BETWEEN(rig.sim->end_ns(pending[index]), 0, rig_now());
    clReleaseEvent(pending[index]);
    pending[index] = pending[--pending_count];
    fates[index] = fates[pending_count];
}

static void wait_somehow(void)
{
    const struct hywait_options *options =
        OPTIONS(.policy = pick(4) ? NULL : policies[pick(POLICIES)]);
    int64_t deadline_ns = random_deadline_ns(), began_ns = rig_now();
    size_t index = pick(pending_count), way = pick(5);
    cl_int statuses[MOST_PENDING];
    int result =
        way == 0  ? hywait_wait_all(pending_count, pending, deadline_ns, options, statuses)
        : way < 3 ? hywait_wait(pending[index], deadline_ns, options, statuses)
                  : hywait_wait_any(pending_count, pending, deadline_ns, options, &index, statuses);
    check_result(result, began_ns, deadline_ns);
    if (result == 0 && way != 0)
        retire(index, statuses[0]);
    while (result == 0 && way == 0 && pending_count)
        retire(pending_count - 1, statuses[pending_count - 1]);
}

static void finish_a_lane(void)
{
    const struct lane *lane = &lanes[pick(LANES)];
    int64_t deadline_ns = random_deadline_ns(), began_ns = rig_now();
    int result = hywait_finish(lane->queue, deadline_ns, NULL);
    check_result(result, began_ns, deadline_ns);
    for (size_t i = pending_count; result == 0 && i-- > 0;) {
        cl_command_queue owner = NULL;
        clGetEventInfo(pending[i], CL_EVENT_COMMAND_QUEUE, sizeof owner, &owner, NULL);
        if (owner == lane->handle)
            retire(i, rig_status(pending[i]));
    }
}

static void take_a_step(void)
{
    struct lane *lane = &lanes[pick(LANES)];
    size_t step = pick(16);
    if (step < 7 || pending_count == 0) {
        enqueue_something();
    } else if (step < 12) {
        wait_somehow();
    } else if (step == 12) {
        finish_a_lane();
    } else if (step == 13) {
        rig.sim->work(random_duration_ns());
    } else if (step == 14) {
        REQUIRE_OK(hywait_set_policy(lane->queue, policies[pick(POLICIES)]));
    } else {
        hywait_detach(lane->queue);
        REQUIRE_OK(hywait_attach(lane->handle, policies[pick(POLICIES)], &lane->queue));
    }
}

SUITE(properties);

TEST_EACH(properties, every_answer_is_true_and_on_time, PROGRAMS)
{
    char quirks[128];
    seed = *each;
    snprintf(quirks, sizeof quirks, "%s,%s,%s,%s", pick(2) ? "sleep-wait" : "",
             (const char *[]){"", "lazy", "batch"}[pick(3)], pick(2) ? "shared-device" : "",
             pick(3) ? "" : "coarse-timers");
    attach_to(rig_open_simulated(quirks, seed), NULL);
    for (size_t i = 0; i < LANES; i++)
        lanes[i] =
            open_lane(policies[pick(POLICIES)], i ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    while (pending_count)
        wait_somehow();
    CHECK_EQUAL(rig.sim->counters().callbacks, 0);
    for (size_t i = 0; i < LANES; i++)
        close_lane(lanes[i]);
    detach_and_close();
}
