#include "tests/safety/real_time.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

struct rig rig;
static enum notifier chosen;
static hywait_port *port;

void open_with_drop_in(const char *quirks, const char *policy)
{
    setenv("OPENCL_LAYERS", LAYER_PATH, 1);
    setenv("HYWAIT_POLICY", policy, 1);
    rig = rig_open(quirks);
}

void open_with_notifier(const char *quirks, const char *policy, enum notifier notifier)
{
    chosen = notifier;
    if (notifier == DROP_IN_CALLBACK) {
        char late[128];
        snprintf(late, sizeof late, "%s,callbacks=late", policy);
        open_with_drop_in(quirks, late);
        return;
    }
    setenv("HYWAIT_POLICY", policy, 1);
    rig = rig_open(quirks);
    if (notifier == PORT)
        REQUIRE_OK(hywait_port_create(&port));
    if (notifier == THREADLESS_PORT)
        REQUIRE_OK(hywait_port_create_threadless(&port));
}

static void CL_CALLBACK raise_counter(cl_event event, cl_int status, void *counter)
{
    /* Work that is still running at exit is cancelled. */
    REQUIRE(event && (status == CL_COMPLETE || status == HYWAIT_CANCELLED));
    *(atomic_int *)counter += status == CL_COMPLETE;
}

void count_end(cl_event event, atomic_int *counter)
{
    if (port)
        REQUIRE_OK(hywait_port_add(port, event, (uintptr_t)counter, NULL));
    else if (chosen == LIBRARY_CALLBACK)
        REQUIRE_OK(hywait_on_event(event, raise_counter, counter, NULL, NULL));
    else
        REQUIRE_OK(clSetEventCallback(event, CL_COMPLETE, raise_counter, counter));
}

static void drain_port(void)
{
    struct hywait_completion completion;
    poll(&(struct pollfd){.fd = hywait_port_fd(port), .events = POLLIN}, 1, 1000);
    while (hywait_port_drain(port, &completion, 1) == 1) {
        REQUIRE_OK(completion.status);
        ++*(atomic_int *)(uintptr_t)completion.user_data; // NOLINT(performance-no-int-to-ptr)
    }
}

void await_ends(atomic_int *counter, int count)
{
    for (int64_t until_ns = rig_now() + PATIENCE_NS; *counter < count;) {
        cr_assert_lt(rig_now(), until_ns, "only %d of %d ends were heard of", *counter, count);
        if (port)
            drain_port();
        else
            rig_sleep(20 * US);
    }
}
