/* Posting completions into the application's io_uring. */
#include "tests/notify/loop.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <liburing.h>

TestSuite(uring, .timeout = 120);

static struct rig rig;
static struct io_uring ring;
static hywait_port *port;

static void set_up(unsigned flags)
{
    if (io_uring_queue_init(2, &ring, flags) != 0)
        cr_skip_test("this kernel refuses such an io_uring");
    int error = hywait_port_create_uring(ring.ring_fd, &port);
    if (error == -EOPNOTSUPP)
        cr_skip_test("%s", hywait_last_error());
    cr_assert_eq(error, 0, "%s", hywait_last_error());
    rig = rig_open("");
}

static void tear_down(void)
{
    hywait_port_destroy(port);
    cr_assert_eq(io_uring_cq_ready(&ring), 0);
    io_uring_queue_exit(&ring);
    close_after_watcher(&rig);
}

static void expect_cqe(uint64_t user_data, cl_int status)
{
    struct io_uring_cqe *completion;
    while (io_uring_wait_cqe(&ring, &completion) == -EINTR)
        continue;
    cr_assert_eq(completion->user_data, user_data);
    cr_assert_eq(completion->res, status);
    io_uring_cqe_seen(&ring, completion);
}

static void post_every_outcome(void)
{
    cl_event gate = rig_user_event(&rig);
    hywait_ticket ticket;
    REQUIRE_OK(hywait_port_add(port, gate, 1, &ticket));
    add_and_release(port, rig_run(&rig, rig.queue, MS), UINT64_MAX - 1);
    expect_cqe(UINT64_MAX - 1, CL_COMPLETE);
    add_and_release(port, rig_run_failing(&rig, rig.queue, MS, CL_OUT_OF_RESOURCES), 2);
    expect_cqe(2, CL_OUT_OF_RESOURCES);
    REQUIRE_OK(hywait_port_cancel(port, ticket));
    expect_cqe(1, HYWAIT_CANCELLED);
    open_gate(gate, CL_COMPLETE);
    cr_assert_not(is_readable(hywait_port_fd(port), 0));
    tear_down();
}

Test(uring, carries_user_data_and_status)
{
    set_up(0);
    post_every_outcome();
}

Test(uring, reaches_a_ring_that_defers_its_work)
{
    set_up(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    post_every_outcome();
}

static void count_call(cl_event event, cl_int status, void *calls)
{
    (void)event, (void)status;
    ++*(atomic_int *)calls;
}

Test(uring, a_full_ring_loses_nothing)
{
    set_up(0);
    for (uint64_t i = 0; i < 500; i++)
        add_and_release(port, rig_run(&rig, rig.queue, US), i);
    /* The ring has room for four, and is not read until the watcher has got past them all. */
    static atomic_int calls;
    cl_event last = rig_run(&rig, rig.queue, US);
    REQUIRE_OK(hywait_on_event(last, count_call, &calls, NULL, NULL));
    clReleaseEvent(last);
    await_count(&calls, 1);
    for (uint64_t i = 0; i < 500; i++)
        expect_cqe(i, CL_COMPLETE);
    tear_down();
}

Test(uring, another_kind_of_descriptor_is_refused)
{
    set_up(0);
    hywait_port *refused;
    cr_assert_eq(hywait_port_create_uring(-1, &refused), -EINVAL);
    cr_assert_eq(hywait_port_create_uring(hywait_port_fd(port), &refused), -EINVAL);
    cr_assert_null(refused);
    tear_down();
}
