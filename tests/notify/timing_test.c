/* What a port costs and how late it is, through a threadless one in simulated time. */
#include "tests/notify/loop.h"
#include "tests/support/check.h"
#include "tools/common/random.h"

#include <errno.h>
#include <string.h>

TestSuite(timing, .timeout = 120);

static struct rig rig;
static hywait_port *port;

static void set_up(const char *quirks)
{
    rig = rig_open_simulated(quirks, 1);
    port = open_port(true);
}

static void tear_down(void)
{
    hywait_port_destroy(port);
    rig_close(&rig);
}

/* Runs kernels one at a time, and counts those that were heard of later than the limit. */
static int count_late(int kernels, int64_t duration_ns, int64_t limit_ns)
{
    int late = 0;
    for (int i = 0; i < kernels; i++) {
        cl_event event = rig_run(&rig, rig.queue, duration_ns);
        REQUIRE_OK(hywait_port_add(port, event, 0, NULL));
        expect_completion(port, 0, CL_COMPLETE);
        late += rig_now() - rig.sim->end_ns(event) > limit_ns;
        clReleaseEvent(event);
    }
    return late;
}

/* A flush from the thread that serves the port could meet a launch, which NVIDIA makes costly. */
Test(timing, only_the_thread_that_adds_an_event_flushes)
{
    set_up("lazy");
    cl_event events[10];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        events[i] = rig_run(&rig, rig.queue, 20 * MS);
        REQUIRE_OK(hywait_port_add(port, events[i], i, NULL));
    }
    uint64_t flushes = rig.sim->counters().flushes;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        expect_completion(port, i, CL_COMPLETE);
        clReleaseEvent(events[i]);
    }
    CHECK_EQUAL(rig.sim->counters().flushes, flushes);
    tear_down();
}

Test(timing, no_policy_relies_on_late_callbacks)
{
    static const char *policies[] = {"spin",   "backoff", "futex",    "uring",
                                     "native", "latency", "balanced", "power"};
    set_up("late-callbacks");
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        hywait_queue *queue;
        REQUIRE_OK(hywait_attach(rig.queue, policies[i], &queue));
        cr_expect_lt(count_late(200, 100 * US, 200 * US), 10, "%s, 100 us", policies[i]);
        /* Backing off is late by a share of the wait. */
        int64_t limit_ns = strcmp(policies[i], "backoff") == 0 ? MS : 200 * US;
        cr_expect_lt(count_late(40, 5 * MS, limit_ns), 6, "%s, 5 ms", policies[i]);
        hywait_detach(queue);
    }
    cr_assert_eq(rig.sim->counters().callbacks, 0);
    tear_down();
}

Test(timing, steady_kernels_are_prompt_and_cheap_on_a_queue_that_was_never_attached)
{
    set_up("");
    count_late(50, MS, 0);
    int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
    cr_expect_lt(count_late(200, MS, 30 * US), 10);
    cr_expect_lt(rig_cpu_ns() - start_cpu_ns, (rig_now() - start_ns) / 10);
    tear_down();
}

Test(timing, many_queues_keep_nearly_the_rate_of_their_kernels)
{
    enum {
        QUEUES = 8,
        KERNELS = 100 * QUEUES
    };
    set_up("");
    cl_command_queue queues[QUEUES];
    for (size_t i = 0; i < QUEUES; i++) {
        queues[i] = rig_queue(&rig, 0);
        add_and_release(port, rig_run(&rig, queues[i], 5 * MS), i);
        rig_sleep(600 * US);
    }
    int64_t start_ns = 0, start_cpu_ns = 0;
    for (int done = -KERNELS; done < KERNELS; done++) {
        if (done == 0)
            start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
        uint64_t i = next_completion(port).user_data;
        add_and_release(port, rig_run(&rig, queues[i], 5 * MS), i);
    }
    double elapsed_ns = (double)(rig_now() - start_ns);
    CHECK_BETWEEN(5.0 * MS * KERNELS / QUEUES / elapsed_ns, 0.98, 1.01);
    CHECK_BETWEEN((double)(rig_cpu_ns() - start_cpu_ns) / elapsed_ns, 0, 0.1);
    for (size_t i = 0; i < QUEUES; i++) {
        clFinish(queues[i]);
        clReleaseCommandQueue(queues[i]);
    }
    tear_down();
}

Test(timing, the_limit_on_watched_events_is_enforced)
{
    set_up("");
    cl_event gate = rig_user_event(&rig);
    for (uint64_t i = 0; i < HYWAIT_MAX_WATCHED; i++)
        REQUIRE_OK(hywait_port_add(port, gate, i, NULL));
    CHECK_EQUAL(hywait_port_add(port, gate, 0, NULL), -ENOSPC);
    open_gate(gate, CL_COMPLETE);
    static bool seen[HYWAIT_MAX_WATCHED];
    for (uint64_t i = 0; i < HYWAIT_MAX_WATCHED; i++) {
        struct hywait_completion done = next_completion(port);
        cr_assert(done.status == CL_COMPLETE && !seen[done.user_data]);
        seen[done.user_data] = true;
    }
    tear_down();
}

static void add_behind(cl_event gate, uint64_t count, int64_t duration_ns)
{
    for (uint64_t i = 0; i < count; i++)
        add_and_release(port, rig_run_after(&rig, rig.queue, duration_ns, gate), i);
}

/* The status queries that the first 500 completions of a backlog take. */
static uint64_t queries_with_backlog(uint64_t backlog)
{
    cl_event gate = rig_user_event(&rig);
    add_behind(gate, backlog, 300 * US);
    open_gate(gate, CL_COMPLETE);
    uint64_t before = rig.sim->counters().queries;
    for (uint64_t i = 0; i < 500; i++)
        expect_completion(port, i, CL_COMPLETE);
    uint64_t queries = rig.sim->counters().queries - before;
    clFinish(rig.queue);
    for (uint64_t i = 500; i < backlog; i++)
        expect_completion(port, i, CL_COMPLETE);
    return queries;
}

Test(timing, the_work_for_a_completion_does_not_grow_with_the_backlog)
{
    set_up("");
    uint64_t few = queries_with_backlog(1000);
    cr_assert_lt(queries_with_backlog(30000), 2 * few);
    tear_down();
}

Test(timing, an_entry_deep_in_a_stuck_backlog_is_found)
{
    set_up("");
    cl_event gate = rig_user_event(&rig);
    cl_event earliest = rig_run(&rig, rig.queue, 2 * SECOND);
    add_behind(gate, 1000, US);
    add_and_release(port, earliest, UINT64_MAX);
    add_behind(gate, 1000, US);
    int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
    expect_completion(port, UINT64_MAX, CL_COMPLETE);
    cr_assert_lt(rig_now() - start_ns, 2500 * MS);
    cr_assert_lt(rig_cpu_ns() - start_cpu_ns, (rig_now() - start_ns) / 20);
    open_gate(gate, CL_COMPLETE);
    tear_down();
}

Test(timing, any_order_of_adding_and_cancelling_completes_each_entry_once)
{
    enum {
        EVENTS = 40
    };
    set_up("lazy");
    cl_command_queue queues[] = {rig_queue(&rig, 0), rig_queue(&rig, 0),
                                 rig_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    for (uint64_t seed = 1; seed <= 50; seed++) {
        uint64_t random = seed;
        cl_event events[EVENTS];
        hywait_ticket tickets[EVENTS] = {0};
        cl_int expected[EVENTS] = {0};
        for (size_t i = 0; i < EVENTS; i++)
            events[i] = rig_run(&rig, queues[random_next(&random) % COUNT_OF(queues)],
                                rig_random_between(&random, US, 3 * MS));
        for (size_t added = 0; added < EVENTS;) {
            size_t i = random_next(&random) % EVENTS;
            if (!tickets[i] && ++added)
                REQUIRE_OK(hywait_port_add(port, events[i], i, &tickets[i]));
            else if (random_next(&random) % 8 == 0 && hywait_port_cancel(port, tickets[i]) == 0)
                expected[i] = HYWAIT_CANCELLED;
        }
        for (size_t done = 0; done < EVENTS; done++) {
            struct hywait_completion completion = next_completion(port);
            cl_event *event = &events[completion.user_data];
            cr_assert_not_null(*event, "seed %d repeats a completion", (int)seed);
            cr_assert_eq(completion.status, expected[completion.user_data]);
            cr_assert(completion.status == HYWAIT_CANCELLED || rig_status(*event) == CL_COMPLETE);
            clReleaseEvent(*event);
            *event = NULL;
        }
    }
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        clFinish(queues[i]);
        clReleaseCommandQueue(queues[i]);
    }
    tear_down();
}
