/* Mailboxes on the simulated GPU, and their replies through ports. */
#include "engine/status/page.h"
#include "tests/support/rig.h"

#include <hywait/hywait.h>

#include <criterion/criterion.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#define DEEP ((struct hywait_mailbox_config){.max_outstanding = HYWAIT_MAX_OUTSTANDING})
#define PATIENCE_NS (60 * SECOND)

static const char source[] =
    "kernel void transform(global hywait_wire *wire, uint a, uint b, uint ticks) {}\n"
    "kernel void failing(global hywait_wire *wire, uint ticks, int status, uint unused) {}\n"
    "kernel void other(global hywait_wire *wire, uint a, uint b, uint c) {\n"
    "    hywait_small_mailbox box = hywait_small_enter(wire);\n"
    "}\n";

static struct rig rig;
static hywait_queue *queue;
static hywait_mailbox *mailbox;

static void open_kernel(const char *name, const cl_uint *arguments, const char *policy,
                        struct hywait_mailbox_config config)
{
    cl_program program;
    REQUIRE_OK(hywait_attach(rig.queue, policy, &queue));
    REQUIRE_OK(hywait_mailbox_build(queue, source, NULL, &program));
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    for (cl_uint i = 0; i < 3; i++)
        REQUIRE_OK(clSetKernelArg(kernel, 1 + i, sizeof *arguments, &arguments[i]));
    config.size = sizeof config;
    REQUIRE_OK(hywait_mailbox_open(queue, kernel, &config, hywait_after(PATIENCE_NS), &mailbox));
    REQUIRE_OK(clReleaseKernel(kernel));
    REQUIRE_OK(clReleaseProgram(program));
}

static void open_transform(int64_t request_ns, const char *policy,
                           struct hywait_mailbox_config config)
{
    open_kernel("transform", (cl_uint[]){3, 7, (cl_uint)request_ns}, policy, config);
}

/* The watcher may still hold the queue, and with it objects that rig_close would count as leaks. */
static void close_all(void)
{
    REQUIRE_OK(hywait_mailbox_close(mailbox, hywait_after(PATIENCE_NS)));
    hywait_detach(queue);
    for (int64_t until_ns = hywait_after(PATIENCE_NS); rig_now() < until_ns; rig_sleep(MS)) {
        cl_uint references;
        REQUIRE_OK(clGetCommandQueueInfo(rig.queue, CL_QUEUE_REFERENCE_COUNT, sizeof references,
                                         &references, NULL));
        if (references == 1)
            break;
    }
    rig_close(&rig);
}

static size_t words_in(uint32_t number)
{
    return number * 37 % 200;
}

static void post(uint32_t number)
{
    uint32_t words[200];
    for (uint32_t i = 0; i < words_in(number); i++)
        words[i] = number + i;
    REQUIRE_OK(hywait_mailbox_post(mailbox, words, words_in(number) * sizeof *words));
}

static void take(uint32_t number, int64_t deadline_ns)
{
    uint32_t words[200];
    size_t size;
    REQUIRE_OK(hywait_mailbox_wait(mailbox, words, sizeof words, &size, deadline_ns, NULL));
    REQUIRE(size == words_in(number) * sizeof *words);
    for (uint32_t i = 0; i < words_in(number); i++)
        REQUIRE(words[i] == (number + i) * 3 + 7);
}

static uint64_t launches(void)
{
    struct hywait_mailbox_stats stats = {.size = sizeof stats};
    REQUIRE_OK(hywait_mailbox_get_stats(mailbox, &stats));
    return stats.launches;
}

static struct hywait_completion next_completion(hywait_port *port)
{
    struct hywait_completion done;
    do
        REQUIRE(poll(&(struct pollfd){hywait_port_fd(port), POLLIN, 0}, 1, PATIENCE_NS / MS) == 1);
    while (hywait_port_drain(port, &done, 1) == 0);
    return done;
}

Test(simulated, a_mailbox_that_never_sleeps_obeys_an_order)
{
    rig = rig_open_simulated("", 1);
    open_transform(US, "spin", DEEP);
    struct hywait__order *order = hywait__page->orders;
    *order = (struct hywait__order){.serial = 1, .selector = "index:0", .policy = "latency"};
    order->checksum = hywait__order_checksum(order);
    hywait__page->changes++;
    post(1);
    take(1, HYWAIT_FOREVER);
    struct hywait_stats stats = {.size = sizeof stats};
    REQUIRE_OK(hywait_queue_stats(queue, &stats));
    cr_assert_str_eq(stats.policy, "latency");
    close_all();
}

Test(simulated, a_request_takes_the_kernels_time_under_each_quirk)
{
    const char *quirks[] = {"", "lazy", "batch", "publish-in-wait", "spin-release", "sleep-wait"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        rig = rig_open_simulated(quirks[i], 1);
        open_transform(100 * US, "latency", DEEP);
        post(0);
        take(0, HYWAIT_FOREVER);
        int64_t began_ns = rig_now();
        for (uint32_t number = 1; number <= 10; number++)
            post(number);
        for (uint32_t number = 1; number <= 10; number++)
            take(number, HYWAIT_FOREVER);
        cr_assert_geq(rig_now() - began_ns, MS, "%s", quirks[i]);
        cr_assert_lt(rig_now() - began_ns, MS + 50 * US, "%s", quirks[i]);
        close_all();
    }
}

Test(simulated, the_kernel_is_launched_as_often_as_its_limits_say)
{
    rig = rig_open_simulated("", 1);
    open_transform(US, "balanced",
                   (struct hywait_mailbox_config){.idle_ns = 5 * MS, .max_age_ns = 100 * MS});
    for (uint32_t number = 0; number < 300; number++) {
        post(number);
        take(number, HYWAIT_FOREVER);
        rig.sim->work(MS + 100 * US);
    }
    cr_assert_eq(launches(), 4);
    rig.sim->work(5 * MS);
    cr_assert_eq(hywait_finish(queue, 0, NULL), 0);
    close_all();
}

Test(simulated, any_other_small_kernel_echoes_up_to_16_bytes)
{
    rig = rig_open_simulated("", 1);
    open_kernel("other", (cl_uint[]){3, 7, 0}, "balanced", DEEP);
    char reply[32];
    REQUIRE_OK(hywait_mailbox_post(mailbox, "sixteen bytes..", 16));
    REQUIRE_OK(hywait_mailbox_post(mailbox, "seventeen bytes.", 17));
    REQUIRE_OK(hywait_mailbox_wait(mailbox, reply, sizeof reply, NULL, HYWAIT_FOREVER, NULL));
    cr_assert_eq(strcmp(reply, "sixteen bytes.."), 0);
    cr_assert_eq(hywait_mailbox_wait(mailbox, reply, sizeof reply, NULL, HYWAIT_FOREVER, NULL),
                 -EPROTO);
    close_all();
}

/* Nothing but the port attends to the kernel while the loop waits. */
static void serve_through(int (*create)(hywait_port **), const char *policy,
                          struct hywait_mailbox_config config)
{
    hywait_port *port;
    rig = rig_open("");
    open_transform(5 * US, policy, config);
    REQUIRE_OK(create(&port));
    for (uint32_t posted = 0, taken = 0; taken < 400; taken++) {
        for (; posted < 400 && posted - taken < config.max_outstanding; posted++) {
            post(posted);
            REQUIRE_OK(hywait_port_add_reply(port, mailbox, posted, NULL));
        }
        struct hywait_completion done = next_completion(port);
        cr_assert_eq(done.status, 0);
        cr_assert_eq(done.user_data, taken);
        take(taken, 0);
    }
    if (config.max_age_ns)
        cr_assert_gt(launches(), 1);
    hywait_port_destroy(port);
    close_all();
}

Test(reply_port, announces_each_reply_in_order)
{
    serve_through(hywait_port_create, "balanced", DEEP);
    serve_through(hywait_port_create, "native", DEEP);
    serve_through(hywait_port_create_threadless, "power", DEEP);
}

Test(reply_port, works_where_the_queue_may_not_be_polled)
{
    serve_through(hywait_port_create, "balanced,polling=broken", DEEP);
}

Test(reply_port, launches_a_kernel_that_left_requests_behind)
{
    const struct hywait_mailbox_config restless = {
        .idle_ns = US, .max_age_ns = 20 * US, .max_outstanding = 8};
    serve_through(hywait_port_create, "balanced", restless);
    serve_through(hywait_port_create_threadless, "balanced", restless);
}

Test(reply_port, completes_for_a_reply_that_was_taken_meanwhile)
{
    hywait_port *port;
    rig = rig_open("");
    open_transform(US, "balanced", (struct hywait_mailbox_config){.max_age_ns = 200 * US});
    REQUIRE_OK(hywait_port_create(&port));
    for (uint32_t number = 0; number < 200; number++) {
        post(number);
        REQUIRE_OK(hywait_port_add_reply(port, mailbox, number, NULL));
        take(number, hywait_after(PATIENCE_NS));
        if (number % 16 == 0)
            REQUIRE_OK(hywait_mailbox_stop(mailbox, hywait_after(PATIENCE_NS)));
    }
    for (uint32_t number = 0; number < 200; number++) {
        struct hywait_completion done = next_completion(port);
        cr_assert(done.user_data == number && done.status == 0);
    }
    hywait_port_destroy(port);
    close_all();
}

Test(reply_port, gives_the_code_of_a_kernel_that_failed)
{
    hywait_port *port;
    rig = rig_open("");
    open_kernel("failing", (cl_uint[]){MS, (cl_uint)CL_OUT_OF_RESOURCES, 0}, "balanced", DEEP);
    REQUIRE_OK(hywait_port_create(&port));
    post(1);
    REQUIRE_OK(hywait_port_add_reply(port, mailbox, 1, NULL));
    cr_assert_eq(next_completion(port).status, CL_OUT_OF_RESOURCES);
    cr_assert_eq(hywait_mailbox_wait(mailbox, NULL, 0, NULL, 0, NULL), -EPIPE);
    cr_assert_eq(hywait_last_cl_error(), CL_OUT_OF_RESOURCES);
    hywait_port_destroy(port);
    close_all();
}

Test(reply_port, cancels_an_entry_on_request_and_when_the_mailbox_closes)
{
    hywait_port *port;
    hywait_ticket ticket;
    cl_event hold;
    rig = rig_open("");
    open_transform(US, "balanced", DEEP);
    REQUIRE_OK(hywait_port_create(&port));
    cr_assert_eq(hywait_port_add_reply(port, mailbox, 0, NULL), -EINVAL);
    cr_assert_eq(hywait_port_add_reply(port, NULL, 0, NULL), -EINVAL);
    hold = rig_user_event(&rig);
    REQUIRE_OK(clEnqueueBarrierWithWaitList(rig.queue, 1, &hold, NULL));
    for (uint32_t number = 0; number < 3; number++) {
        post(number);
        REQUIRE_OK(hywait_port_add_reply(port, mailbox, number, &ticket));
    }
    cr_assert_eq(hywait_port_add_reply(NULL, mailbox, 0, NULL), -EINVAL);
    REQUIRE_OK(hywait_port_cancel(port, ticket));
    cr_assert_eq(hywait_mailbox_close(mailbox, 0), -ETIMEDOUT);
    mailbox = NULL;
    const uint64_t order[] = {2, 0, 1};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        struct hywait_completion done = next_completion(port);
        cr_assert(done.user_data == order[i] && done.status == HYWAIT_CANCELLED);
    }
    REQUIRE_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    REQUIRE_OK(clReleaseEvent(hold));
    hywait_port_destroy(port);
    close_all();
}
