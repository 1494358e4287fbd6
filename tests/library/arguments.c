/* A NULL or invalid argument gives an error that names its cause, and no crash. */
#include "tests/library/fixture.h"

#include <string.h>

static cl_event event;

static void set_up(void)
{
    attach_simulated("", NULL);
    event = launch(MS);
}

static void tear_down(void)
{
    clReleaseEvent(event);
    detach_and_close();
}

TestSuite(arguments, .init = set_up, .fini = tear_down, .timeout = 120);

#define REFUSED(call, code)                                                      \
    do {                                                                         \
        hywait_check_policy("stale");                                            \
        CHECK_EQUAL(call, -(code));                                              \
        cr_assert(*hywait_last_error() && !strstr(hywait_last_error(), "stale"), \
                  "%s leaves no message", #call);                                \
    } while (0)

Test(arguments, attaching)
{
    hywait_queue *attached = NULL;
    cl_command_queue spare = rig_queue(&rig, 0);
    REFUSED(hywait_attach(NULL, NULL, &attached), EINVAL);
    REFUSED(hywait_attach(spare, NULL, NULL), EINVAL);
    REFUSED(hywait_attach((cl_command_queue)rig.context, NULL, &attached), EINVAL);
    CHECK_EQUAL(hywait_last_cl_error(), CL_INVALID_COMMAND_QUEUE);
    REFUSED(hywait_attach(spare, "nonsense", &attached), EINVAL);
    REFUSED(hywait_attach(rig.queue, NULL, &attached), EEXIST);
    REFUSED(hywait_set_policy(NULL, "spin"), EINVAL);
    REFUSED(hywait_set_policy(queue, NULL), EINVAL);
    cr_assert_null(attached);
    hywait_detach(NULL);
    clReleaseCommandQueue(spare);
}

Test(arguments, enqueueing)
{
    const size_t one = 1;
    cl_kernel unset = rig_kernel(&rig, "busy");
    REFUSED(hywait_enqueue_kernel(NULL, unset, 1, NULL, &one, NULL, 0, NULL, NULL), EINVAL);
    REFUSED(hywait_enqueue_kernel(queue, NULL, 1, NULL, &one, NULL, 0, NULL, NULL), EINVAL);
    REFUSED(hywait_enqueue_kernel(queue, unset, 1, NULL, &one, NULL, 0, NULL, NULL), EINVAL);
    CHECK_EQUAL(hywait_last_cl_error(), CL_INVALID_KERNEL_ARGS);
    cl_kernel ready = rig_busy_kernel(&rig, "busy", 0);
    REFUSED(hywait_enqueue_kernel(queue, ready, 1, NULL, NULL, NULL, 0, NULL, NULL), EINVAL);
    REFUSED(hywait_enqueue_kernel(queue, ready, 99, NULL, &one, NULL, 0, NULL, NULL), EINVAL);
    REFUSED(hywait_enqueue_kernel(queue, ready, 1, NULL, &one, NULL, 1, NULL, NULL), EINVAL);
    REFUSED(hywait_name_work(NULL, event, "work", 0), EINVAL);
    REFUSED(hywait_name_work(queue, event, NULL, 0), EINVAL);
    clReleaseKernel(unset);
    clReleaseKernel(ready);
}

TEST_EACH(arguments, waiting, 2)
{
    const int64_t deadline_ns = *each ? HYWAIT_FOREVER : 0;
    const cl_event with_null[] = {event, NULL}, with_buffer[] = {event, (cl_event)rig.out};
    size_t index = 0;
    REFUSED(hywait_wait(NULL, deadline_ns, NULL, NULL), EINVAL);
    REFUSED(hywait_wait(with_buffer[1], deadline_ns, NULL, NULL), EINVAL);
    CHECK_EQUAL(hywait_last_cl_error(), CL_INVALID_EVENT);
    REFUSED(hywait_wait_all(1, NULL, deadline_ns, NULL, NULL), EINVAL);
    REFUSED(hywait_wait_all(2, with_null, deadline_ns, NULL, NULL), EINVAL);
    REFUSED(hywait_wait_all(2, with_buffer, deadline_ns, NULL, NULL), EINVAL);
    REFUSED(hywait_wait_any(0, &event, deadline_ns, NULL, &index, NULL), EINVAL);
    REFUSED(hywait_wait_any(1, NULL, deadline_ns, NULL, &index, NULL), EINVAL);
    REFUSED(hywait_wait_any(1, &event, deadline_ns, NULL, NULL, NULL), EINVAL);
    REFUSED(hywait_wait_any(2, with_null, deadline_ns, NULL, &index, NULL), EINVAL);
    REFUSED(hywait_wait_any(2, with_buffer, deadline_ns, NULL, &index, NULL), EINVAL);
    REFUSED(hywait_finish(NULL, deadline_ns, NULL), EINVAL);
    CHECK_EQUAL(rig.sim->end_ns(event), -1);
}

Test(arguments, limits)
{
    size_t index = 0;
    REFUSED(hywait_wait_all(HYWAIT_MAX_EVENTS + 1, &event, 0, NULL, NULL), E2BIG);
    REFUSED(hywait_wait_any(HYWAIT_MAX_ANY + 1, &event, 0, NULL, &index, NULL), E2BIG);

    static struct lane lanes[HYWAIT_MAX_QUEUES - 1];
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        lanes[i] = open_lane(NULL, 0);
    struct lane extra = {rig_queue(&rig, 0), NULL};
    REFUSED(hywait_attach(extra.handle, NULL, &extra.queue), ENOSPC);
    for (size_t i = 0; i < COUNT_OF(lanes); i++)
        close_lane(lanes[i]);
    CHECK_EQUAL(hywait_attach(extra.handle, NULL, &extra.queue), 0);
    close_lane(extra);
}

Test(arguments, options)
{
    REFUSED(hywait_wait(event, 0, &(struct hywait_options){0}, NULL), EINVAL);
    REFUSED(hywait_wait(event, 0, OPTIONS(.policy = "spinn"), NULL), EINVAL);
    cr_assert(strstr(hywait_last_error(), "spinn"));
    REFUSED(hywait_finish(queue, 0, OPTIONS(.policy = "spin,price=free")), EINVAL);
    CHECK_EQUAL(hywait_wait(event, INT64_MIN, NULL, NULL), -ETIMEDOUT);
    CHECK_EQUAL(hywait_after(INT64_MAX), HYWAIT_FOREVER);
    CHECK_EQUAL(hywait_wait(event, HYWAIT_FOREVER - 1, NULL, NULL), 0);
}

Test(arguments, statistics_and_tokens)
{
    struct hywait_stats stats = {.size = sizeof stats};
    REFUSED(hywait_queue_stats(NULL, &stats), EINVAL);
    REFUSED(hywait_queue_stats(queue, NULL), EINVAL);
    REFUSED(hywait_queue_stats(queue, &(struct hywait_stats){0}), EINVAL);
    REFUSED(hywait_kernel_stats(queue, 0, NULL), EINVAL);
    REFUSED(hywait_kernel_stats(queue, SIZE_MAX, &stats), ENOENT);
    REFUSED(hywait_cancel_create(NULL), EINVAL);
    hywait_cancel_trigger(NULL);
    hywait_cancel_reset(NULL);
    hywait_cancel_destroy(NULL);
}

Test(arguments, an_event_may_be_listed_twice)
{
    const cl_event twice[] = {event, event};
    cl_int statuses[] = {1, 1};
    CHECK_EQUAL(hywait_wait_all(2, twice, hywait_after(SECOND), NULL, statuses), 0);
    cr_assert(statuses[0] == CL_COMPLETE && statuses[1] == CL_COMPLETE);
}
