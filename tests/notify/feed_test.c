/* Feeding, in simulated time. */
#include "engine/opencl/cl.h"
#include "tests/notify/loop.h"

#include <criterion/criterion.h>
#include <errno.h>

TestSuite(feed, .timeout = 120);

static struct rig rig;
static hywait_queue *queue;

static void set_up(const char *quirks)
{
    rig = rig_open_simulated(quirks, 1);
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
}

static void tear_down(void)
{
    hywait_detach(queue);
    rig_close(&rig);
}

struct outcome {
    double busy;      /* The device's share of the time. */
    double cpu;       /* A core's share spent inside hywait_feed. */
    double in_flight; /* The most, as a share of the bound. */
};

/* Feeds kernels for so long. A hidden duration is in no argument that hywait sees. */
static struct outcome produce(int64_t kernel_ns, int64_t duration_ns, bool hidden)
{
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", kernel_ns);
    size_t size = 1;
    int64_t count = hywait__max(duration_ns / kernel_ns, 10);
    int64_t start_ns = rig_now(), start_busy_ns = rig.sim->counters().busy_ns;
    int64_t cpu_ns = 0, most_ns = 0;
    for (int64_t i = 1; i <= count; i++) {
        REQUIRE_OK(
            hidden ? clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL)
                   : hywait_enqueue_kernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
        int64_t ended = (rig.sim->counters().busy_ns - start_busy_ns) / kernel_ns;
        most_ns = hywait__max(most_ns, (i - ended) * kernel_ns);
        int64_t first_reading_ns = rig_cpu_ns(), before_ns = rig_cpu_ns();
        REQUIRE_OK(hywait_feed(queue, HYWAIT_FOREVER, NULL));
        cpu_ns += rig_cpu_ns() - before_ns - (before_ns - first_reading_ns);
    }
    clFinish(rig.queue);
    clReleaseKernel(kernel);
    double elapsed_ns = (double)(rig_now() - start_ns);
    return (struct outcome){(double)(count * kernel_ns) / elapsed_ns, (double)cpu_ns / elapsed_ns,
                            (double)most_ns / (double)hywait__max(2 * kernel_ns, 5 * MS)};
}

static void meets_the_marks(const char *quirks, bool hidden)
{
    static const int64_t lengths_us[] = {50, 130, 500, 1000, 1500, 2000, 3000, 5000, 20000};
    for (size_t i = 0; i < COUNT_OF(lengths_us); i++) {
        int us = (int)lengths_us[i];
        set_up(quirks);
        cr_expect_leq(produce(us * US, 100 * MS, hidden).in_flight, 1.0, "%d us, at first", us);
        struct outcome outcome = produce(us * US, SECOND, hidden);
        cr_expect_geq(outcome.busy, 0.995, "%d us: %.4f busy", us, outcome.busy);
        /* Here the bound forces a wake-up every 2 or 3 ms, and that alone costs about 1%. */
        bool wakes_often = us >= 1000 && us <= 3000;
        cr_expect_leq(outcome.cpu, wakes_often ? 0.015 : 0.01, "%d us: %.4f of a core", us,
                      outcome.cpu);
        cr_expect_leq(outcome.in_flight, 1.0, "%d us: %.2f of the bound", us, outcome.in_flight);
        tear_down();
    }
}

Test(feed, keeps_the_device_busy_cheaply_with_little_in_flight)
{
    meets_the_marks("", false);
}

Test(feed, does_so_for_plain_enqueues)
{
    meets_the_marks("", true);
}

Test(feed, does_so_on_a_driver_that_starts_at_a_flush_and_batches)
{
    meets_the_marks("lazy,batch", true);
}

Test(feed, follows_a_change_of_duration)
{
    static const int64_t lengths_us[] = {50, 5000, 100, 1000, 20000, 500};
    set_up("");
    for (size_t i = 0; i < COUNT_OF(lengths_us); i++) {
        int us = (int)lengths_us[i];
        produce(us * US, hywait__max(200 * MS, 250 * US * us), true);
        struct outcome outcome = produce(us * US, 500 * MS, true);
        cr_expect_geq(outcome.busy, 0.99, "%d us: %.4f busy", us, outcome.busy);
        cr_expect_leq(outcome.in_flight, 1.0, "%d us: %.2f of the bound", us, outcome.in_flight);
    }
    tear_down();
}

Test(feed, keeps_up_with_uneven_kernels)
{
    set_up("");
    uint64_t random = 1;
    int64_t start_ns = rig_now();
    for (int i = 0; i < 5000; i++) {
        clReleaseEvent(rig_run(&rig, rig.queue, rig_random_between(&random, 100 * US, 500 * US)));
        REQUIRE_OK(hywait_feed(queue, HYWAIT_FOREVER, NULL));
    }
    clFinish(rig.queue);
    double busy = (double)rig.sim->counters().busy_ns / (double)(rig_now() - start_ns);
    cr_assert_geq(busy, 0.99, "%.4f busy", busy);
    tear_down();
}

Test(feed, a_first_step_that_ended_long_ago_is_not_taken_for_a_short_one)
{
    set_up("");
    clReleaseEvent(rig_run(&rig, rig.queue, 20 * MS));
    clFinish(rig.queue);
    REQUIRE_OK(hywait_feed(queue, HYWAIT_FOREVER, NULL));
    cr_assert_leq(produce(20 * MS, 200 * MS, true).in_flight, 1.0);
    tear_down();
}

Test(feed, obeys_a_policy_that_spins)
{
    set_up("");
    REQUIRE_OK(hywait_set_policy(queue, "spin"));
    struct outcome outcome = produce(500 * US, 200 * MS, false);
    cr_assert_eq(rig.sim->counters().wakeups, 0);
    cr_assert_geq(outcome.busy, 0.995);
    cr_assert_leq(outcome.in_flight, 1.0);
    tear_down();
}

Test(feed, a_pause_in_producing_teaches_it_nothing_false)
{
    set_up("");
    produce(50 * US, 100 * MS, true);
    rig_sleep(10 * SECOND);
    struct outcome outcome = produce(50 * US, 200 * MS, true);
    cr_assert_geq(outcome.busy, 0.99);
    cr_assert_leq(outcome.in_flight, 1.0);
    tear_down();
}

Test(feed, a_deadline_or_a_cancel_ends_the_hold_which_can_be_resumed)
{
    set_up("");
    cl_event gate = rig_user_event(&rig);
    clReleaseEvent(rig_run_after(&rig, rig.queue, MS, gate));
    cr_assert_eq(hywait_feed(queue, 0, NULL), 0);
    clReleaseEvent(rig_run(&rig, rig.queue, 100 * MS));
    for (int i = 0; i < 20; i++)
        cr_assert_eq(hywait_feed(queue, hywait_after(MS), NULL), -ETIMEDOUT);

    struct hywait_options options = {.size = sizeof options};
    REQUIRE_OK(hywait_cancel_create(&options.cancel));
    hywait_cancel_trigger(options.cancel);
    cr_assert_eq(hywait_feed(queue, HYWAIT_FOREVER, &options), -ECANCELED);
    hywait_cancel_destroy(options.cancel);

    open_gate(gate, CL_COMPLETE);
    cr_assert_eq(hywait_feed(queue, hywait_after(50 * MS), NULL), 0, "retries counted as steps");
    tear_down();
}

static cl_int enqueue_failing_marker(cl_command_queue handle, cl_uint count, const cl_event *list,
                                     cl_event *marker)
{
    (void)count, (void)list;
    *marker = rig_run_failing(&rig, handle, US, CL_OUT_OF_RESOURCES);
    return CL_SUCCESS;
}

Test(feed, reports_a_failed_marker_and_bad_arguments)
{
    set_up("");
    hywait__cl.clEnqueueMarkerWithWaitList = enqueue_failing_marker;
    cr_assert_eq(hywait_feed(queue, HYWAIT_FOREVER, NULL), 0);
    cr_assert_eq(hywait_feed(queue, HYWAIT_FOREVER, NULL), -EIO);
    cr_assert_eq(hywait_last_cl_error(), CL_OUT_OF_RESOURCES);
    cr_assert_eq(hywait_feed(NULL, 0, NULL), -EINVAL);
    tear_down();
}
