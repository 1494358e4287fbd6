#include "tests/notify/loop.h"

#include "engine/notify/watcher.h"

#include <poll.h>

hywait_port *open_port(bool threadless)
{
    hywait_port *port;
    REQUIRE_OK(threadless ? hywait_port_create_threadless(&port) : hywait_port_create(&port));
    return port;
}

hywait_ticket add_and_release(hywait_port *port, cl_event event, uint64_t user_data)
{
    hywait_ticket ticket;
    REQUIRE_OK(hywait_port_add(port, event, user_data, &ticket));
    REQUIRE_OK(clReleaseEvent(event));
    return ticket;
}

bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

struct hywait_completion next_completion(hywait_port *port)
{
    int64_t deadline_ns = hywait_after(PATIENCE_MS * MS);
    struct hywait_completion completion;
    _Atomic uint32_t never_changes = 0;
    do {
        REQUIRE(hywait__now() < deadline_ns);
        int64_t poll_ns = hywait_port_next_look(port);
        if (!hywait__os_is_simulated())
            REQUIRE(is_readable(hywait_port_fd(port), PATIENCE_MS));
        else if (poll_ns > hywait__now())
            hywait__futex_sleep(&never_changes, 0, poll_ns);
    } while (hywait_port_drain(port, &completion, 1) != 1);
    return completion;
}

void expect_completion(hywait_port *port, uint64_t user_data, cl_int status)
{
    struct hywait_completion completion = next_completion(port);
    REQUIRE(completion.user_data == user_data);
    REQUIRE(completion.status == status);
}

void open_gate(cl_event gate, cl_int status)
{
    REQUIRE_OK(clSetUserEventStatus(gate, status));
    REQUIRE_OK(clReleaseEvent(gate));
}

void await_count(atomic_int *counter, int count)
{
    int64_t deadline_ns = hywait_after(PATIENCE_MS * MS);
    while (*counter < count) {
        REQUIRE(hywait__now() < deadline_ns);
        rig_sleep(200 * US);
    }
}

void close_after_watcher(struct rig *rig)
{
    hywait__watcher_stop();
    rig_close(rig);
}
