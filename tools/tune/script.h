/* One queue's part of a recording, with the waiting taken out so that any policy can redo it. */
#ifndef HYWAIT_TOOLS_TUNE_SCRIPT_H
#define HYWAIT_TOOLS_TUNE_SCRIPT_H

#include "tools/tune/host_fit.h"

#define SCRIPT_MAX_WAITS 4000 /* Of more, evenly spaced stretches are taken. */
#define SCRIPT_MAX_DEVICE_NS (300 * HYWAIT__SECOND)

/* An enqueue, or else a wait. */
struct cue {
    int64_t gap_ns; /* The program's own time before it. */
    const struct recorded_command *command;
    int64_t duration_ns; /* A chain's whole time is given to the command that was waited for. */
    bool keeps_event;    /* For a wait to come. */

    const struct recorded_wait *wait;
    size_t awaited;    /* The cue of its command. */
    int64_t deep_ns;   /* How long the recorded wait was in deep sleeps. */
    double tail_share; /* Of the wait, after the last of them; earlier waits count too. */
    const struct recorded_warm_up *warm_up; /* If one followed the last of them. */
};

/* What the engine's and the driver's code take on the recorded host, when warm. */
struct call_costs {
    int64_t enqueue_ns, marker_ns;
    int64_t setup_ns;  /* From the start of a wait to its estimate. */
    int64_t awake_ns;  /* Between two sleeps. */
    int64_t return_ns; /* From the driver's last call to the end of a wait. */
};

struct script {
    const struct recorded_queue *queue;
    struct cue *cues;
    size_t count, waits;
    int64_t device_ns;
    double vagueness; /* The brackets around the durations, as a share of those. */
    struct simgpu_host host;
    struct call_costs costs;
};

/* The script points into the queue. */
void script_write(struct script *script, const struct recorded_queue *queue,
                  const struct simgpu_host *host);
void script_free(struct script *script);

#endif
