/* From the pace of a producer's steps: how many may be in flight, and when to poll. */
#ifndef HYWAIT_ENGINE_NOTIFY_PACE_H
#define HYWAIT_ENGINE_NOTIFY_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* The steps between two markers. Counts are of all steps since feeding began. */
struct hywait__lap {
    int64_t steps;       /* Up to its marker. */
    int64_t burst_steps; /* Up to the last burst of enqueues before that, */
    int64_t burst_ns;    /* which began at this time; 0 for the first. */
    bool paused;         /* The producer may have let the device idle during it. */
};

/* A marker ended between these times. */
struct hywait__interval {
    int64_t pending_ns; /* 0 if it had ended before anyone waited. */
    int64_t final_ns;
    bool narrow; /* It was still pending in the second half of the wait. */
};

struct hywait__pace {
    int64_t window;  /* The producer is held once this many steps are in flight, */
    int64_t reserve; /* until this many are left. */

    int64_t most_ns;                /* A step takes no longer than this; 0 until one has ended. */
    int64_t last_bound_ns;          /* What the last measurement alone would make that. */
    int64_t samples_ns[2];          /* Its last two measured lengths, or 0. */
    int64_t scatter_ns;             /* How far measurements stray from one another. */
    int64_t steps;                  /* Up to the last marker that has ended, */
    int64_t ended_ns;               /* and about when that was. */
    unsigned wide_laps;             /* Since the last narrow interval, */
    struct hywait__interval anchor; /* which is this one, unless the device has idled since. */
    int64_t anchor_steps;
};

#define HYWAIT__FIRST_PACE ((struct hywait__pace){.window = 2, .reserve = 1})

/* A step's likely length, erring short; or 0. */
int64_t hywait__pace_step_ns(const struct hywait__pace *pace);

/* When to poll for the end of the next lap. */
int64_t hywait__pace_poll_ns(const struct hywait__pace *pace, const struct hywait__lap *lap);

void hywait__pace_learn(struct hywait__pace *pace, const struct hywait__lap *lap,
                        struct hywait__interval seen);

#endif
