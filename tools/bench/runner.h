/* Running a job under one method, and timing the whole loop. */
#ifndef HYWAIT_TOOLS_BENCH_RUNNER_H
#define HYWAIT_TOOLS_BENCH_RUNNER_H

#include "tools/bench/suite.h"

/*
 * A method's variant. One with a policy makes these calls through the library, unless it is under
 * the drop-in. One whose data is a struct peer waits in that peer's way.
 */
enum calls {
    CALLS_FINISH,  /* Enqueue with no event, and finish the queue. */
    CALLS_EVENT,   /* Enqueue with an event, and wait for that. */
    CALLS_UNAIDED, /* The same, but the library does not see the enqueue. */
    CALLS_READ,    /* Enqueue with no event, and make a blocking read. */
    CALLS_PEER,
    CALLS_PEER_WITHOUT_SLACK
};

/* The price of lateness at which every method is scored: cost = CPU + price * lateness. */
#define RUNNER_PRICE 10.0

/* A suite's measure(), release() and compare(), for workloads whose data is a struct shape. */
void runner_measure(struct bench_cell *cell);
void runner_release(void *state);
void runner_compare(struct bench_sample *sample, const struct bench_sample *baseline);

#endif
