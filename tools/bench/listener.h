/* The ways in which one thread can hear that kernels have ended, for the event loop suites. */
#ifndef HYWAIT_TOOLS_BENCH_LISTENER_H
#define HYWAIT_TOOLS_BENCH_LISTENER_H

#include "tools/bench/suite.h"

#define LISTENER_MAX_QUEUES 64

/* A method's variant. */
enum listening {
    LISTEN_SPIN,            /* Queries every pending event in turn, without a pause. */
    LISTEN_DRIVER_CALLBACK, /* clSetEventCallback writes to a pipe, under epoll. */
    LISTEN_CALLBACK,        /* hywait_on_event does. */
    LISTEN_PORT,            /* A port under epoll. */
    LISTEN_THREADLESS,      /* A threadless port under epoll. */
    LISTEN_URING            /* A port that posts into the loop's io_uring. */
};

struct heard {
    size_t queue;
    int64_t after_ns; /* From the kernel's submission until the loop woke, or the callback ran. */
};

/*
 * The cell's listener, made in its first round, with queues that each run the workload's kernel.
 * NULL if the host lacks the means, and the cell is skipped.
 */
struct listener *listener_of(struct bench_cell *cell, size_t queue_count);
void listener_release(void *state);

/* Submits the kernel to a queue that has none pending. */
void listener_launch(struct listener *listener, size_t queue);

/* Waits until at least one kernel has ended, and returns how many have. */
size_t listener_wait(struct listener *listener, struct heard heard[LISTENER_MAX_QUEUES]);

#endif
