/* At each stated limit there is a clear error or a fallback, and afterwards there is room again. */
#include "tests/library/fixture.h"

#include <stdio.h>
#include <string.h>

SUITE(limits);

#define MOST_HELPERS 1024
#define MOST_NAMES 4096

static cl_event events[HYWAIT_MAX_ANY];

static void create_user_events(size_t count)
{
    for (size_t i = 0; i < count; i++)
        events[i] = rig_user_event(&rig);
}

static void end_user_events(size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rig_status(events[i]) > CL_COMPLETE)
            REQUIRE_OK(clSetUserEventStatus(events[i], CL_COMPLETE));
    release_all(count, events);
}

static void check_that_last_is_found(size_t count)
{
    size_t index = 0;
    CHECK_EQUAL(hywait_wait_any(count, events, 0, NULL, &index, NULL), -ETIMEDOUT);
    REQUIRE_OK(clSetUserEventStatus(events[count - 1], CL_COMPLETE));
    CHECK_EQUAL(hywait_wait_any(count, events, hywait_after(30 * SECOND), NULL, &index, NULL), 0);
    CHECK_EQUAL(index, count - 1);
}

Test(limits, a_wait_for_any_takes_as_many_events_as_stated)
{
    attach_simulated("", NULL);
    create_user_events(HYWAIT_MAX_ANY);
    check_that_last_is_found(HYWAIT_MAX_ANY);
    end_user_events(HYWAIT_MAX_ANY);
    detach_and_close();
}

Test(limits, stuck_events_that_hold_every_helper_hide_no_other)
{
    setenv("HYWAIT_POLICY", "futex,polling=broken", 1);
    attach_to(rig_open("sleep-wait"), "futex");
    create_user_events(MOST_HELPERS + 1);
    check_that_last_is_found(MOST_HELPERS + 1);
    end_user_events(MOST_HELPERS + 1);
    detach_and_close();
}

Test(limits, a_port_refuses_one_event_too_many_until_one_has_gone)
{
    hywait_port *port;
    hywait_ticket ticket = 0;
    attach_to(rig_open("sleep-wait"), NULL);
    setenv("HYWAIT_POLICY", "power,polling=works", 1);
    create_user_events(1);
    REQUIRE_OK(hywait_port_create(&port));
    for (size_t i = 0; i < HYWAIT_MAX_WATCHED; i++)
        REQUIRE_OK(hywait_port_add(port, events[0], i, &ticket));
    CHECK_EQUAL(hywait_port_add(port, events[0], 0, NULL), -ENOSPC);
    cr_assert(strstr(hywait_last_error(), "16384"), "%s", hywait_last_error());

    REQUIRE_OK(hywait_port_cancel(port, ticket));
    while (hywait_port_add(port, events[0], 0, NULL) == -ENOSPC)
        rig_sleep(MS);
    hywait_port_destroy(port);
    end_user_events(1);
    detach_and_close();
}

Test(limits, names_beyond_the_limit_share_a_row_and_lose_no_wait)
{
    attach_simulated("", NULL);
    for (int i = 0; i < 2 * MOST_NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "work %d", i);
        cl_event event = rig_run(&rig, rig.queue, 20 * US);
        REQUIRE_OK(hywait_name_work(queue, event, name, 0));
        late_for(event);
    }
    struct hywait_stats row = {.size = sizeof row};
    uint64_t waits = 0;
    for (size_t i = 0; hywait_kernel_stats(queue, i, &row) == 0; i++)
        waits += row.waits;
    CHECK_EQUAL(waits, 2 * MOST_NAMES);
    cr_assert_str_eq(row.name, "(other)");
    detach_and_close();
}
