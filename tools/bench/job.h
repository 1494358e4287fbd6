/*
 * Seeded jobs. A job is an endless series of steps, each some launches and then a wait. Any launch
 * can be drawn by its number alone, so every method gets the same ones however far it got before.
 */
#ifndef HYWAIT_TOOLS_BENCH_JOB_H
#define HYWAIT_TOOLS_BENCH_JOB_H

#include "tools/bench/suite.h"

#define JOB_MAX_QUEUES 2

/* A cell of this length or more measures at least so many steps; a shorter one, in proportion. */
#define JOB_FULL_CELL_NS (32 * HYWAIT__MS)
#define JOB_FULL_CELL_STEPS 30

struct launch {
    size_t kernel;
    int64_t duration_ns;
    size_t items;
    int64_t host_work_ns; /* Between this launch and the wait. */
};

struct job {
    const struct shape *shape;
    double base_ns; /* The workload's duration, scaled. */
    uint64_t seed;
};

struct shape {
    struct launch (*draw)(const struct job *job, uint64_t number);
    size_t kernels;     /* 0 for a new one at every launch. */
    size_t launches;    /* In a step. */
    size_t queues;      /* One, or one for each launch of a step. */
    bool in_argument;   /* Each kernel's duration is an argument, and not in device memory. */
    bool unforeseeable; /* Nothing that went before tells one step's duration from another's. */
    double cell_share;  /* How many times the usual cell it needs to show its character. */
};

extern const struct shape steady_shape, jitter_shape, heavy_tail_shape, two_modes_shape,
    three_kernels_shape, steps_shape, drift_shape, first_ever_shape, outliers_shape,
    many_kernels_shape, chain_shape, sized_shape, host_work_shape, two_queues_shape;

/* The workload's data is its shape. */
struct job job_of(const struct bench_workload *workload, const struct bench_options *options);

/* How long the device and the host's own work, side by side, make a step last. */
int64_t job_step_ns(const struct job *job, uint64_t step);
int64_t job_host_work_ns(const struct job *job, uint64_t step);

/* The steps of one round: an unmeasured warm-up, then the measured ones. */
struct segment {
    uint64_t first;
    size_t warm_up, measured;
};
struct segment job_segment(const struct job *job, int64_t cell_ns, unsigned round);

#endif
