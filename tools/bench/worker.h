/*
 * The process that runs a method. It is this command again, with the same options and --worker, so
 * it makes the same plan. It is sent the device, then one request at a time, and answers each.
 */
#ifndef HYWAIT_TOOLS_BENCH_WORKER_H
#define HYWAIT_TOOLS_BENCH_WORKER_H

#include "tools/bench/suite.h"

struct bench_start {
    struct bench_choice choice;
    size_t method; /* The first that the process runs. */
};

struct bench_request {
    bool warm_up; /* Bring the device up to its working clock, and measure nothing. */
    size_t method, workload;
    unsigned round;
};

struct bench_reply {
    struct bench_sample sample;
    char error[BENCH_ERROR_SIZE];
};

/* Serves requests until the channel closes. Returns the exit status. */
int bench_serve(const struct bench_plan *plan, int channel);

#endif
