/*
 * A thread that waits behind a latch, so that a test acts during its sleep however busy the host
 * is. A latch holds up a stream until the test opens it.
 */
#ifndef HYWAIT_TESTS_CUDA_WAITER_H
#define HYWAIT_TESTS_CUDA_WAITER_H

#include "tests/cuda/routes.h"
#include "tests/simgpu/cuda/fixture.h"

#define TIMEOUT_S 120
#define FILLING 7u /* What the work behind the first latch writes to the data. */

enum latch {
    FIRST_LATCH,
    LATER_LATCH
};

enum stream_kind {
    LEGACY,
    BLOCKING,
    NON_BLOCKING,
    PER_THREAD,
    STREAM_KINDS
};

/* A call that waits for the stream's work. */
struct wait {
    const char *name;
    CUresult (*call)(CUstream stream);
    bool fetches;       /* It copies the data to the host. */
    bool on_own_stream; /* It takes no stream, and so does not wait for a non-blocking one. */
};
extern const struct wait waits[], *const waits_end;
const struct wait *wait_named(const char *name);

extern struct cuda_calls cu;

/* Opens the fixture in a new context, where nothing has been learned; and gives the stream. */
CUstream open_scene(const char *route, enum stream_kind kind);

void shut_latch(CUstream stream, enum latch latch);
void open_latch(enum latch latch);

/* Enqueues the first latch, the work and the event, and makes the call, on a thread of its own. */
void start_waiter(const struct wait *wait, CUstream stream);
/* Returns once it has been seen to sleep between polls. */
void await_sleep(void);
/* Checks that it returns, and with what. On success, that the work was done by then. */
void join_waiter(CUresult expected);

#endif
