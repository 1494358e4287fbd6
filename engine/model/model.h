/*
 * What has been learned about one kind of work.
 *
 * A model keeps the last 64 durations. Several predictors each guess the next one, and the forecast
 * is the best predictor's guess times the spread of its past misses. The plainest guesses a
 * constant, so its forecast is the durations themselves, modes and tails included. Others follow
 * steps and drift, or a size. One takes over when the evidence for it has added up.
 *
 * A duration is only ever known to lie between the last poll that said pending and the first that
 * said complete. Its sample is drawn from the forecast within that interval, never from the time of
 * the wake-up, so oversleeping does not bias it.
 */
#ifndef HYWAIT_ENGINE_MODEL_MODEL_H
#define HYWAIT_ENGINE_MODEL_MODEL_H

#include "engine/model/work.h"

#include <hywait/policy.h>

#define HYWAIT__SAMPLES 64
#define HYWAIT__FALL 0.25F /* A duration under this share of the usual is no mere variation. */
#define HYWAIT__MATURE 6   /* Samples after which a model is fully trusted. */
/* The work's own measures, then how long the device had been busy with it at the last enqueue. */
#define HYWAIT__FEATURES (HYWAIT__MEASURES + 1)
#define HYWAIT__PREDICTORS (2 + HYWAIT__FEATURES)

struct hywait__sample {
    float pending_ns; /* 0 if no poll said pending. */
    float complete_ns;
    float drawn_ns;
    float final_call_ns; /* Or negative, if it was not measured. */
    float features[HYWAIT__FEATURES];
};

/* All zero is an empty model. */
struct hywait__model {
    unsigned count;
    bool dropped_first;
    uint32_t drops;                     /* The estimator's count, as of its last sample. */
    float duration_ns[HYWAIT__SAMPLES]; /* Newest first. */
    float features[HYWAIT__FEATURES][HYWAIT__SAMPLES];

    unsigned predictor;
    float evidence[HYWAIT__PREDICTORS]; /* For each rival, in nats. */

    unsigned run;         /* How many of the newest durations were nearly alike. */
    unsigned overlapping; /* How many of the newest intervals share this one: */
    float run_from_ns;
    float run_to_ns;

    /* The middle of a wide interval that held an unexpected end, and how often to poll there. */
    float unexplained_ns;
    unsigned searches;

    unsigned surprises;   /* In a row. */
    unsigned unconfirmed; /* Waits in a row in which no poll came just before the end. */
    float miss_rate;      /* How often it has been surprised of late. */
    float flukes;         /* How many of its surprises did not last, of late. */
    float final_call_ns;  /* What the driver's call takes once the work has ended. */

    unsigned shape_age;           /* Samples since the shape was made. */
    struct hywait_forecast shape; /* Of duration over guess. */
};

void hywait__model_update(struct hywait__model *model, const struct hywait__sample *seen);

/* Fills in all but started_ns. The model must not be empty. */
void hywait__model_forecast(const struct hywait__model *model, const float *features,
                            struct hywait_forecast *forecast);

#endif
