/*
 * What a benchmark suite is written against.
 *
 * A suite plans methods and workloads. The harness starts a process for each method and, round
 * after round, has each in turn measure one cell: that method on one workload. A cell emits named
 * metrics, which reach the table and the JSON as medians over the rounds, with their spread.
 *
 * To add a suite, define `const struct bench_suite NAME_suite` in a file here and
 * list it in suites.c.
 */
#ifndef HYWAIT_TOOLS_BENCH_SUITE_H
#define HYWAIT_TOOLS_BENCH_SUITE_H

#include <hywait/hywait.h>
#include <jansson.h>
#include <stdbool.h>

#include "engine/os/os.h"
#include "tools/common/format.h"
#include "tools/common/json.h"
#include "tools/common/quantile.h"
#include "tools/devices/opencl.h"
#include "tools/devices/usage.h"

#define BENCH_MAX_METHODS 96
#define BENCH_MAX_WORKLOADS 48
#define BENCH_MAX_GOALS 128
#define BENCH_MAX_METRICS 48

#define BENCH_COUNT(array) (sizeof(array) / sizeof *(array))

struct bench_options {
    enum bench_api_id api;
    const char *device;    /* As the user named it, or NULL. */
    const char *methods;   /* The user's list, or NULL. The harness applies both lists. */
    const char *workloads; /* Likewise. */
    const char *plugin, *plugin_policy; /* A file and its policy's name, or NULL. */
    const char *other_launcher;         /* From --compare-with, or NULL. */
    bool full;                          /* Print every table, even of a quick run. */
    bool quick;                         /* The whole run must take under 15 s. */
    bool curve; /* A plot is wanted, so add the methods that draw hywait's curve. */
    uint64_t seed;
    bool simulated_time; /* The device is sim-time. */
    double scale;        /* Multiplies kernel durations. */
    unsigned rounds;     /* The user's, or else the suite's; 3 if neither says. */
    int64_t cell_ns;     /* The time to aim for in one cell: the user's, or else the suite's. */
    size_t count;        /* Operations in one cell, for a suite that counts; 0 to go by cell_ns. */
};

struct bench_method {
    const char *name;       /* Strings must outlive the run. */
    const char *baseline;   /* The method that compare() is given beside this one, or NULL. */
    const char *policy;     /* For the suite's own use, and the drop-in's policy; may be NULL. */
    const char *group;      /* A word that selects several methods in --methods, or NULL. */
    const char *quirks;     /* If set, it runs on the simulated GPU, with these, on every host. */
    const char *queue_rule; /* A --queue option for `hywait run`, or NULL. */
    const void *data;       /* For the suite's own use. */
    int variant;            /* Likewise. */
    enum bench_scheduling scheduling;
    const char *launcher; /* Another installation's `hywait`, in place of ours; or NULL. */
    bool drop_in;         /* Its process runs under `hywait run`. */
    bool reports_unmet;   /* And with --report, from which unmet_budgets is read. */
    bool alone;           /* It disturbs others even when idle, so it runs after them, by itself. */
    bool shares_process;  /* With the method added before it. */
    bool optional;        /* It runs only when --methods asks for it. */
};

struct bench_workload {
    const char *name;
    int64_t duration_ns; /* These three are for the suite's own use. */
    size_t size;
    const void *data;
    bool optional;  /* It runs only when --workloads asks for it. */
    bool busy_host; /* Other processes keep every core busy meanwhile. */
};

/* A bound on a metric's median, which the report shows beside it as met or missed. */
struct bench_goal {
    const char *workload, *method, *metric;
    double limit;
    bool at_least; /* Otherwise at most. */
};

struct bench_plan {
    const struct bench_suite *suite;
    struct bench_options options;
    size_t method_count, workload_count, goal_count;
    struct bench_method methods[BENCH_MAX_METHODS];
    struct bench_workload workloads[BENCH_MAX_WORKLOADS];
    struct bench_goal goals[BENCH_MAX_GOALS];
};

/* What one cell measured in one round. */
struct bench_sample {
    size_t count;
    struct bench_metric {
        char name[32];
        double value;
    } metrics[BENCH_MAX_METRICS];
    char skipped[BENCH_NAME_SIZE];
};

struct bench_cell {
    const struct bench_options *options;
    const struct bench_method *method;
    const struct bench_workload *workload;
    const struct bench_device *device;
    unsigned round;
    void *state; /* NULL in the first round, then whatever the cell left here. */
    struct bench_sample sample;
};

struct bench_column {
    const char *metric;
    const char *heading;
    struct formatted (*format)(double value); /* Such as format_duration. */
    bool spread;                              /* Also show half the range over the rounds. */
};

struct bench_suite {
    const char *name;
    const char *summary;
    unsigned rounds;
    int64_t cell_ns, quick_cell_ns;
    const struct bench_column *columns; /* Ends with {0}. The JSON has every metric. */

    /* Adds methods and workloads. Every process runs it, so it depends on the options alone. */
    void (*plan)(struct bench_plan *plan);

    /* Runs in the method's process. A cell that emits nothing gets no row. Leave no thread busy. */
    void (*measure)(struct bench_cell *cell);

    /* The rest are optional. This frees a cell's state after its last round. */
    void (*release)(void *state);

    /* Emits more metrics, from the baseline's sample of the same workload and round. */
    void (*compare)(struct bench_sample *sample, const struct bench_sample *baseline);

    /* Adds to the finished report, and prints it in place of the plain table. */
    void (*conclude)(const struct bench_plan *plan, json_t *report);

    /* Lets --methods name any policy: gives the method that runs it. */
    struct bench_method (*method_for_policy)(const char *policy);

    bool any_api;        /* It reaches the device only through struct bench_api. */
    bool counts;         /* It obeys --count. */
    bool simulates_time; /* It sleeps only through bench_sleep(), so it can run on sim-time. */
};

void bench_add_method(struct bench_plan *plan, struct bench_method method);
void bench_add_workload(struct bench_plan *plan, struct bench_workload workload);
void bench_add_goal(struct bench_plan *plan, struct bench_goal goal);

/* Names end in their unit, such as _ns, or _share for a fraction. A leading '_' is not reported. */
void bench_emit(struct bench_sample *sample, const char *metric, double value);
double bench_metric(const struct bench_sample *sample, const char *metric); /* NaN if absent. */
void bench_skip(struct bench_sample *sample, const char *reason); /* The row shows the reason. */

/* Emits cpu_share and wakeups_per_s; and, per operation, round_trip_ns, cpu_ns and wakeups. */
void bench_emit_usage(struct bench_sample *sample, struct bench_usage used, size_t count);

#endif
