/* The watchdog covers every kind of wait. */
#include "tests/library/fixture.h"

#include <stdio.h>
#include <string.h>

SUITE(watchdog);

#define WATCHDOG_NS (50 * MS)
#define STUCK_NS (300 * MS)

static struct {
    int count;
    int64_t when_ns;
    char text[256];
} warnings;

static void hear(const char *message, void *data)
{
    (void)data;
    warnings.count++;
    warnings.when_ns = rig_now();
    snprintf(warnings.text, sizeof warnings.text, "%s", message);
}

static void wait_for_all(cl_event event)
{
    REQUIRE_OK(hywait_wait_all(1, &event, HYWAIT_FOREVER, NULL, NULL));
}

static void wait_for_any(cl_event event)
{
    REQUIRE_OK(hywait_wait_any(1, &event, HYWAIT_FOREVER, NULL, &(size_t){0}, NULL));
}

static void finish(cl_event event)
{
    (void)event;
    REQUIRE_OK(hywait_finish(queue, HYWAIT_FOREVER, NULL));
}

static void finish_by_a_deadline(cl_event event)
{
    (void)event;
    REQUIRE_OK(hywait_finish(queue, hywait_after(10 * SECOND), NULL));
}

static void drain_a_port(cl_event event)
{
    hywait_port *port;
    REQUIRE_OK(hywait_port_create_threadless(&port));
    REQUIRE_OK(hywait_port_add(port, event, 0, NULL));
    while (hywait_port_drain(port, &(struct hywait_completion){0}, 1) == 0)
        rig_sleep(hywait__max(hywait_port_next_look(port) - rig_now(), 0));
    hywait_port_destroy(port);
}

static void (*const ways[])(cl_event) = {wait_for_all, wait_for_any, finish, finish_by_a_deadline,
                                         drain_a_port};

TEST_EACH(watchdog, it_names_only_a_stuck_kernel_on_time_and_once, COUNT_OF(ways))
{
    attach_simulated("", "balanced,watchdog=50ms");
    hywait_set_notice_handler(hear, NULL);
    cl_event quick = launch(WATCHDOG_NS / 2);
    ways[*each](quick);
    CHECK_EQUAL(warnings.count, 0);

    cl_event slow = launch_named(queue, "busy_b", STUCK_NS, 1, NULL);
    int64_t began_ns = rig_now();
    ways[*each](slow);
    CHECK_EQUAL(rig_status(slow), CL_COMPLETE);
    CHECK_EQUAL(warnings.count, 1);
    CHECK_BETWEEN(warnings.when_ns - began_ns, WATCHDOG_NS, WATCHDOG_NS + MS);
    cr_assert(strstr(warnings.text, "queue 0") && strstr(warnings.text, "busy_b"), "%s",
              warnings.text);
    release_all(2, (cl_event[]){quick, slow});
    detach_and_close();
}
