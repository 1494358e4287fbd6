/* Opening and closing, and the kernel's leaving and coming back. */
#include "engine/opencl/cl.h"
#include "tests/mailbox/server.h"

#include <string.h>

Test(life, the_kernel_stays_until_asked_and_keeps_its_state)
{
    struct server server = server_open("balanced", RESIDENT);
    for (uint64_t launches = 1; launches <= 3; launches++) {
        for (int i = 0; i < 10; i++)
            server_exchange(&server, 16);
        cr_assert_eq(server_stats(&server).launches, launches);
        cr_assert_eq(hywait_mailbox_stop(server.mailbox, soon()), 0);
        cr_assert_eq(server_saved_count(&server), server.served);
    }
    server_close(&server);
}

static void expect_to_leave_unasked(struct hywait_mailbox_config config)
{
    struct server server = server_open("balanced", config);
    for (uint64_t round = 1; round <= 3; round++) {
        server_exchange(&server, 16);
        cr_assert_eq(hywait_finish(server.queue, soon(), NULL), 0);
        cr_assert_eq(server_saved_count(&server), round);
        cr_assert_geq(server_stats(&server).launches, round);
    }
    server_close(&server);
}

Test(life, an_idle_kernel_leaves)
{
    expect_to_leave_unasked(
        (struct hywait_mailbox_config){.idle_ns = MS, .max_age_ns = HYWAIT_FOREVER});
}

Test(life, an_old_kernel_leaves_while_idle)
{
    expect_to_leave_unasked(
        (struct hywait_mailbox_config){.idle_ns = HYWAIT_FOREVER, .max_age_ns = MS});
}

Test(life, an_old_kernel_leaves_while_busy)
{
    struct server server = server_open("balanced", RESIDENT);
    server_exchange(&server, 16);
    server.mailbox->aged_ns = rig_now();
    server_exchange(&server, 16);
    cr_assert_eq(hywait_finish(server.queue, soon(), NULL), 0);
    server_exchange(&server, 16);
    server_exchange(&server, 16);
    cr_assert_eq(server_stats(&server).launches, 2);
    server_close(&server);
}

Test(life, a_kernel_whose_polls_were_timed_on_a_crowded_host_stays)
{
    struct server server =
        server_open("balanced", (struct hywait_mailbox_config){.idle_ns = 10 * SECOND,
                                                               .max_age_ns = HYWAIT_FOREVER});
    /* As if each test message had waited minutes for a core: the limit is then a thousand polls. */
    server.mailbox->tick_ns = 10 * MS;
    for (int i = 0; i < 100; i++) {
        server_exchange(&server, 16);
        rig_sleep(MS);
    }
    cr_assert_leq(server_stats(&server).launches, 4);
    server_close(&server);
}

static void race_departures(const char *kernel, cl_command_queue_properties properties)
{
    struct server server = server_prepare(kernel, "balanced", properties);
    server_connect(&server, (struct hywait_mailbox_config){.idle_ns = 3 * US, .max_age_ns = MS});
    for (int i = 0; i < 1000; i++) {
        int64_t until_ns = rig_now() + rig_random_between(&server.random, 0, 6 * US);
        while (rig_now() < until_ns)
            continue;
        server_exchange(&server, (size_t)rig_random_between(&server.random, 1, 16));
    }
    cr_assert_eq(hywait_mailbox_stop(server.mailbox, soon()), 0);
    cr_assert_eq(server_saved_count(&server), 1000);
    cr_assert_gt(server_stats(&server).launches, 1);
    server_close(&server);
}

Test(life, a_request_that_races_a_departure_is_served_once)
{
    race_departures("serve", 0);
    race_departures("serve_small", 0);
}

Test(life, launches_keep_their_order_on_an_out_of_order_queue)
{
    race_departures("serve", CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

Test(life, a_stop_that_came_too_late_does_not_stop_the_next_launch)
{
    struct server server = server_open(
        "balanced", (struct hywait_mailbox_config){.idle_ns = 1, .max_age_ns = HYWAIT_FOREVER});
    server_exchange(&server, 16);
    REQUIRE_OK(hywait_finish(server.queue, soon(), NULL));
    REQUIRE_OK(hywait_mailbox_stop(server.mailbox, soon()));
    server.mailbox->config.idle_ns = HYWAIT_FOREVER;
    REQUIRE_OK(hywait_mailbox_start(server.mailbox));
    cr_assert_eq(hywait_finish(server.queue, hywait_after(20 * MS), NULL), -ETIMEDOUT);
    server_close(&server);
}

Test(life, a_dead_kernel_is_an_error_even_under_spin)
{
    struct server server = server_open("spin", RESIDENT);
    server_order(&server, RETURN_EARLY);
    cr_assert_eq(server_wait(&server, soon()), -EPIPE);
    cr_assert(strstr(hywait_last_error(), "returned before"));
    cr_assert_eq(hywait_mailbox_post(server.mailbox, NULL, 0), -EPIPE);
    cr_assert_eq(hywait_mailbox_stop(server.mailbox, soon()), -EPIPE);
    server_close(&server);
}

static cl_int CL_API_CALL fail_when_ended(cl_event event, cl_event_info name, size_t size,
                                          void *value, size_t *size_used)
{
    cl_int code = clGetEventInfo(event, name, size, value, size_used);
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value == CL_COMPLETE)
        *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return code;
}

Test(life, a_failed_kernel_gives_the_drivers_code)
{
    struct server server = server_open("balanced", RESIDENT);
    hywait__cl.clGetEventInfo = fail_when_ended;
    server_order(&server, RETURN_EARLY);
    cr_assert_eq(server_wait(&server, soon()), -EPIPE);
    cr_assert_eq(hywait_last_cl_error(), CL_OUT_OF_RESOURCES);
    server_close(&server);
}

Test(life, close_keeps_its_deadline_and_the_kernel_leaves_later)
{
    struct server server = server_open("balanced", RESIDENT);
    cl_event hold = rig_user_event(&server.rig);
    REQUIRE_OK(clEnqueueBarrierWithWaitList(server.queue->stream, 1, &hold, NULL));
    server_order(&server, REPLY_IN_FULL);
    cr_assert_eq(hywait_mailbox_close(server.mailbox, hywait_after(5 * MS)), -ETIMEDOUT);
    server.mailbox = NULL;
    REQUIRE_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    cr_assert_eq(hywait_finish(server.queue, soon(), NULL), 0);
    cr_assert_eq(server_saved_count(&server), 0);
    REQUIRE_OK(clReleaseEvent(hold));
    server_close(&server);
}

Test(life, open_keeps_its_deadline_behind_other_work)
{
    struct server server = server_prepare("serve", "balanced", 0);
    cl_event hold = rig_user_event(&server.rig);
    REQUIRE_OK(clEnqueueBarrierWithWaitList(server.queue->stream, 1, &hold, NULL));
    int64_t deadline_ns = hywait_after(5 * MS);
    cr_assert_eq(
        hywait_mailbox_open(server.queue, server.kernel, NULL, deadline_ns, &server.mailbox),
        -ETIMEDOUT);
    cr_assert_null(server.mailbox);
    REQUIRE_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    REQUIRE_OK(clReleaseEvent(hold));
    server_close(&server);
}

Test(life, open_refuses_bad_settings_and_a_kernel_that_does_not_serve)
{
    struct server server = server_prepare("serve", "balanced", 0);
    hywait_mailbox *mailbox;
    const size_t size = sizeof(struct hywait_mailbox_config);
    const struct hywait_mailbox_config configs[] = {
        {0},
        {size, .idle_ns = -1},
        {size, .max_age_ns = -1},
        {size, .work_items = 1 << 30},
        {size, .max_outstanding = HYWAIT_MAX_OUTSTANDING + 1}};
    for (size_t i = 0; i < COUNT_OF(configs); i++)
        cr_assert_eq(
            hywait_mailbox_open(server.queue, server.kernel, &configs[i], soon(), &mailbox),
            -EINVAL, "config %zu", i);
    cr_assert_eq(hywait_mailbox_open(server.queue, NULL, NULL, soon(), &mailbox), -EINVAL);

    cl_program program;
    REQUIRE_OK(hywait_mailbox_build(server.queue, "__kernel void deaf(__global hywait_wire *w) {}",
                                    NULL, &program));
    cl_kernel deaf = clCreateKernel(program, "deaf", NULL);
    cr_assert_eq(hywait_mailbox_open(server.queue, deaf, NULL, soon(), &mailbox), -EPIPE);
    REQUIRE_OK(clReleaseKernel(deaf));
    REQUIRE_OK(clReleaseProgram(program));
    server_close(&server);
}

Test(life, a_build_error_gives_the_line_in_the_callers_source)
{
    struct server server = server_prepare("serve", "balanced", 0);
    cl_program program;
    cr_assert_eq(hywait_mailbox_build(server.queue, "\nmisspelt x;", NULL, &program), -ENOEXEC);
    cr_assert_null(program);
    cr_assert(strstr(hywait_last_error(), ":2:") && strstr(hywait_last_error(), "misspelt"), "%s",
              hywait_last_error());
    server_close(&server);
}

static void *CL_API_CALL find_no_extension(cl_platform_id platform, const char *name)
{
    (void)platform;
    (void)name;
    return NULL;
}

Test(life, a_device_without_shared_memory_is_unsupported)
{
    struct rig rig = rig_open("");
    hywait_queue *queue;
    hywait_mailbox *mailbox;
    cl_program program;
    cl_kernel kernel = rig_kernel(&rig, "busy");
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    hywait__cl.clGetExtensionFunctionAddressForPlatform = find_no_extension;
    cr_assert_eq(hywait_mailbox_build(queue, "", NULL, &program), -ENOTSUP);
    cr_assert_eq(hywait_mailbox_open(queue, kernel, NULL, soon(), &mailbox), -ENOTSUP);
    cr_assert(strstr(hywait_last_error(), "unsupported"));
    hywait_detach(queue);
    REQUIRE_OK(clReleaseKernel(kernel));
    rig_close(&rig);
}
