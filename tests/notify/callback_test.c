#include "engine/notify/watcher.h"
#include "tests/notify/loop.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>

TestSuite(callback, .timeout = 120);

struct witness {
    atomic_int calls, destructions;
    int calls_at_destruction;
    cl_int status;
    pthread_t thread;
    atomic_int *hold; /* The callback returns only once this is 1. */
};

static void note_call(cl_event event, cl_int status, void *data)
{
    struct witness *witness = data;
    REQUIRE(status == HYWAIT_CANCELLED || rig_status(event) == status);
    witness->status = status;
    witness->thread = pthread_self();
    witness->calls++;
    if (witness->hold)
        await_count(witness->hold, 1);
}

static void note_destruction(void *data)
{
    struct witness *witness = data;
    witness->calls_at_destruction = witness->calls;
    witness->destructions++;
}

static hywait_ticket observe(cl_event event, struct witness *witness)
{
    hywait_ticket ticket;
    REQUIRE_OK(hywait_on_event(event, note_call, witness, note_destruction, &ticket));
    clReleaseEvent(event);
    return ticket;
}

static void expect_end(struct witness *witness, int calls, cl_int status)
{
    await_count(&witness->destructions, 1);
    cr_assert_eq(witness->calls_at_destruction, calls);
    cr_assert_eq(witness->status, status);
    cr_assert_not(pthread_equal(witness->thread, pthread_self()));
}

Test(callback, runs_once_then_the_destructor_on_success_failure_and_cancellation)
{
    struct rig rig = rig_open("lazy,mute-failures");
    struct witness succeeded = {0}, failed = {0}, cancelled = {0};
    cl_event gate = rig_user_event(&rig);
    observe(rig_run(&rig, rig.queue, MS), &succeeded);
    expect_end(&succeeded, 1, CL_COMPLETE);
    hywait_ticket ticket = observe(rig_run_after(&rig, rig.queue, US, gate), &cancelled);
    cr_assert_eq(hywait_callback_cancel(ticket), 0);
    cr_assert_eq(hywait_callback_cancel(ticket), -ENOENT);
    expect_end(&cancelled, 1, HYWAIT_CANCELLED);
    open_gate(gate, CL_COMPLETE);
    observe(rig_run_failing(&rig, rig.queue, MS, CL_OUT_OF_RESOURCES), &failed);
    expect_end(&failed, 1, CL_OUT_OF_RESOURCES);
    cr_assert_eq(rig.sim->counters().callbacks, 0);
    close_after_watcher(&rig);
    cr_assert_eq(succeeded.calls + failed.calls + cancelled.calls, 3);
    cr_assert_eq(succeeded.destructions + failed.destructions + cancelled.destructions, 3);
}

Test(callback, a_slow_one_delays_no_descriptor)
{
    struct rig rig = rig_open("");
    hywait_port *port = open_port(false);
    atomic_int released = 0;
    struct witness slow = {.hold = &released};
    observe(rig_run(&rig, rig.queue, MS), &slow);
    await_count(&slow.calls, 1);
    add_and_release(port, rig_run(&rig, rig.queue, MS), 1);
    expect_completion(port, 1, CL_COMPLETE);
    cr_assert_eq(slow.destructions, 0);
    released = 1;
    expect_end(&slow, 1, CL_COMPLETE);
    hywait_port_destroy(port);
    close_after_watcher(&rig);
}

struct chain {
    struct rig rig;
    cl_uint ticks;
    atomic_int links;
};

static void add_link(cl_event event, cl_int status, void *data)
{
    struct chain *chain = data;
    REQUIRE(status == CL_COMPLETE && chain->ticks == (cl_uint)(1000 * chain->links));
    if (chain->links < 20) {
        clReleaseEvent(rig_run(&chain->rig, chain->rig.queue, (chain->links + 1) * US));
        REQUIRE_OK(clEnqueueReadBuffer(chain->rig.queue, chain->rig.out, CL_FALSE, 0,
                                       sizeof chain->ticks, &chain->ticks, 0, NULL, &event));
        chain->links++;
        REQUIRE_OK(hywait_on_event(event, add_link, chain, NULL, NULL));
        clReleaseEvent(event);
    } else {
        chain->links++;
    }
}

Test(callback, sees_data_that_only_a_real_wait_publishes_and_may_enqueue_more)
{
    struct chain chain = {.rig = rig_open("publish-in-wait")};
    add_link(NULL, CL_COMPLETE, &chain);
    await_count(&chain.links, 21);
    close_after_watcher(&chain.rig);
}

Test(callback, on_a_queue_runs_for_all_its_work_and_is_destroyed_last)
{
    struct rig rig = rig_open("lazy");
    struct witness witness = {0};
    hywait_queue *queue;
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    REQUIRE_OK(hywait_on_queue(queue, note_call, &witness, note_destruction));
    cr_assert_eq(hywait_on_queue(queue, note_call, NULL, NULL), -EEXIST);

    cl_event gate = rig_user_event(&rig), event;
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", 100 * US);
    size_t size = 1;
    REQUIRE_OK(hywait_enqueue_kernel(queue, kernel, 1, NULL, &size, NULL, 1, &gate, NULL));
    REQUIRE_OK(hywait_enqueue_kernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, &event));
    clReleaseEvent(event);
    event = rig_run(&rig, rig.queue, US);
    REQUIRE_OK(hywait_name_work(queue, event, "with an event", 0));
    clReleaseEvent(event);
    clReleaseEvent(rig_run(&rig, rig.queue, US));
    REQUIRE_OK(hywait_name_work(queue, NULL, "without one", 0));
    hywait_detach(queue);
    cr_assert_eq(witness.destructions, 0);

    open_gate(gate, CL_COMPLETE);
    expect_end(&witness, 4, CL_COMPLETE);
    clReleaseKernel(kernel);
    close_after_watcher(&rig);
    cr_assert_eq(witness.destructions, 1);
}

Test(callback, the_stop_at_exit_runs_every_one_and_refuses_more)
{
    struct rig rig = rig_open("");
    struct witness ended = {0}, stuck = {0};
    cl_event gate = rig_user_event(&rig);
    observe(rig_run(&rig, rig.queue, 20 * MS), &ended);
    clRetainEvent(gate);
    observe(gate, &stuck);
    clFinish(rig.queue);
    hywait__watcher_stop();
    expect_end(&ended, 1, CL_COMPLETE);
    expect_end(&stuck, 1, HYWAIT_CANCELLED);
    cr_assert_eq(hywait_on_event(gate, note_call, &stuck, NULL, NULL), -ESHUTDOWN);
    open_gate(gate, CL_COMPLETE);
    close_after_watcher(&rig);
}

Test(callback, bad_arguments_give_errors_and_run_nothing)
{
    struct rig rig = rig_open("");
    struct witness witness = {0};
    cl_event not_an_event = (cl_event)rig.queue;
    cr_assert_eq(hywait_on_event(NULL, note_call, &witness, note_destruction, NULL), -EINVAL);
    cr_assert_eq(hywait_on_event(not_an_event, NULL, &witness, note_destruction, NULL), -EINVAL);
    cr_assert_eq(hywait_on_event(not_an_event, note_call, &witness, note_destruction, NULL),
                 -EINVAL);
    cr_assert_eq(hywait_on_queue(NULL, note_call, &witness, note_destruction), -EINVAL);
    cr_assert_eq(hywait_callback_cancel(0), -ENOENT);
    close_after_watcher(&rig);
    cr_assert_eq(witness.calls + witness.destructions, 0);
}
