/* What a trace recorded. Times are nanoseconds from its start. */
#ifndef HYWAIT_TOOLS_TUNE_RECORDING_H
#define HYWAIT_TOOLS_TUNE_RECORDING_H

#include <hywait/policy.h>
#include <jansson.h>

#include "engine/model/work.h"

_Noreturn void tune_out_of_memory(void);
#define utarray_oom() tune_out_of_memory()
#define uthash_fatal(message) tune_out_of_memory()
#include <utarray.h>
#include <uthash.h>

void *tune_allocate(size_t count, size_t size); /* Zeroed. */

/* Commands are sorted by number; the other records by their first member. */
struct recorded_command {
    int64_t at_ns;
    uint64_t number;
    struct hywait__work work;
    bool has_event;
};

struct recorded_wait {
    int64_t began_ns;
    int64_t pending_ns; /* The work ended after this, which is 0 if no poll found it pending, */
    int64_t final_ns;   /* and by this. */
    int64_t closed_ns, returned_ns;
    uint64_t command; /* 0 if it waited for nothing that was enqueued. */
    bool ended, whole_queue;
};

struct recorded_sleep {
    int64_t from_ns, to_ns;
    int64_t asked_ns, previous_ns, cpu_ns;
};

struct recorded_warm_up {
    int64_t at_ns, cold_ns;
};

/* Verdicts on the driver can flap on a busy host, so each wait votes for those that it was made
 * under. */
struct verdicts {
    int64_t sleeps, prompt_callbacks, unpollable; /* Votes for, less votes against. */
};

struct recorded_queue {
    int number;
    const char *policy;
    bool in_order, driver_sleeps, prompt_callbacks, pollable;
    struct verdicts latest, votes;
    int64_t marker_ns;
    UT_array commands, waits, sleeps, warm_ups;
    UT_array setups_ns; /* Of doubles: from the start of each wait to its estimate. */
    UT_hash_handle hh;
};

struct recording {
    struct recorded_queue *queues; /* A hash table, in order of number. */
    UT_array sleeps;               /* Of every thread, with the probes. */
    uint64_t dropped;
    size_t unknown_events;
    bool complete;   /* The trace was stopped, and did not just end with its process. */
    size_t cut_line; /* Where the text breaks off, or 0. */
};

#define ITEMS(array, type) ((type *)(void *)(array).d)
#define COUNT(array) ((size_t)utarray_len(&(array)))

void recording_init(struct recording *recording);
void recording_free(struct recording *recording);

/*
 * Takes in one trace event, passing over kinds that replay does not need. Gives NULL, or the name
 * of a field that is missing or wrong.
 */
const char *recording_add(struct recording *recording, const json_t *event);

void recording_sort(struct recording *recording);

#endif
