/*
 * Which shape of wait costs least here. A deep sleep leaves the core cold, and the program slow to
 * enqueue its next work. A tail of short sleeps, or a warm-up, may cure that; by how much depends
 * on the host, the program, and the waits before. So whole schedules are tried, each for a run of
 * waits, and are judged by what the program's loop lost.
 */
#ifndef HYWAIT_ENGINE_MODEL_SCHEDULE_H
#define HYWAIT_ENGINE_MODEL_SCHEDULE_H

#include "engine/os/os.h"

#define HYWAIT__RANKS 6  /* Of schedules, from 1 for the one that does least to keep warm. */
#define HYWAIT__SCALES 6 /* Of duration. Each is learned apart. */

struct hywait__schedule {
    float tail_share; /* The last part of the wait that is taken in short sleeps. */
    bool warms_up;
    uint8_t scale, rank; /* Scale 0 is a wait with no choice to make. */
};

/* The best schedule so far, and the trials of its rivals. */
struct hywait__contest {
    int best, current;      /* Ranks, or 0 before the first wait. */
    int highest;            /* That may be tried. When this changes, the contest starts again. */
    int waits;              /* Under the current one. */
    unsigned turn;          /* Chooses the next rival. */
    unsigned early_trials;  /* Still to come. */
    unsigned losses;        /* Trials in a row that showed no gain. */
    int64_t until_trial_ns; /* Of waiting under the best, so that pauses bring no trial nearer. */
    float samples, mean_ns, spread_ns; /* What a wait under the best costs, and its deviation. */
    float trial_ns;                    /* The sum for the trial in progress. */
    float mean_cpu_ns, trial_cpu_ns;   /* The same two for CPU time alone. */
    float tried_at_ns;                 /* The mean at the last trial. */
    float gains_ns[HYWAIT__RANKS + 1]; /* The evidence for each rival. */
    struct hywait__past_cost {
        float mean_ns, cpu_ns;
    } past[HYWAIT__RANKS + 1]; /* Of each when it was last the best, or 0. */
    float previous_ns;         /* What the last wait under the best cost. */
    unsigned retreats;
    float turnaround_ns; /* The least of late, from an end to the next enqueue. */
};

/* All zero has learned nothing. */
struct hywait__schedules {
    /* The last wait, which is judged when the program next enqueues. */
    struct hywait__last_wait {
        struct hywait__schedule schedule;
        float cpu_ns, price;
        int64_t began_ns, ended_ns; /* When the wait began, and the work ended. */
    } last;
    struct hywait__contest contests[HYWAIT__SCALES];
};

struct hywait__schedule hywait__schedule_choose(struct hywait__schedules *schedules,
                                                int64_t expected_ns, double price);

/* The program has enqueued more, or has begun another wait. */
void hywait__schedule_judge(struct hywait__schedules *schedules, int64_t now_ns);

#endif
