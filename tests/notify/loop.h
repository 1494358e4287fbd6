/* A small event loop for the tests. Whatever goes wrong here aborts, so any thread may use it. */
#ifndef HYWAIT_TESTS_NOTIFY_LOOP_H
#define HYWAIT_TESTS_NOTIFY_LOOP_H

#include "tests/support/rig.h"

#include <hywait/hywait.h>

/* So long that only a lost completion outlasts it, however busy the machine. */
#define PATIENCE_MS 20000

hywait_port *open_port(bool threadless);

/* Adds the event and releases the caller's reference to it. */
hywait_ticket add_and_release(hywait_port *port, cl_event event, uint64_t user_data);

bool is_readable(int fd, int timeout_ms);

/* Polls the descriptor; or, in simulated time, sleeps until the port's next poll. */
struct hywait_completion next_completion(hywait_port *port);

void expect_completion(hywait_port *port, uint64_t user_data, cl_int status);

/* Ends a user event, and releases it. */
void open_gate(cl_event gate, cl_int status);

/* Waits until another thread has raised the counter so far. */
void await_count(atomic_int *counter, int count);

/* Closes the rig once the watcher, which lets go of events after delivering them, has ended. */
void close_after_watcher(struct rig *rig);

#endif
