/*
 * A queue's models. Work is looked up by its variant, and failing that by its family: the same
 * kernel at any size, with any arguments. Last comes how new kernels have fared. The table is
 * bounded, as variants may never repeat.
 */
#ifndef HYWAIT_ENGINE_MODEL_ESTIMATOR_H
#define HYWAIT_ENGINE_MODEL_ESTIMATOR_H

#include "engine/model/model.h"

#define HYWAIT__MODELS 512
#define HYWAIT__DOUBTFUL 0.2F /* A forecast with more chance of surprise is not relied on. */

/* The commands that a wait waits for. */
struct hywait__job {
    uint64_t variant;
    uint64_t family;
    float features[HYWAIT__FEATURES];
};

/* All zero is empty. */
struct hywait__estimator {
    uint32_t clock;
    uint32_t drops; /* Lasting falls in a duration. Other work may well have fallen with it. */
    struct hywait__slot {
        uint64_t key;
        uint32_t used;
        bool reused;
    } slots[HYWAIT__MODELS];
    struct hywait__model models[HYWAIT__MODELS];
};

/* Fills in all of the forecast but started_ns. Returns what the job's final call usually takes. */
float hywait__estimate(struct hywait__estimator *estimator, const struct hywait__job *job,
                       struct hywait_forecast *forecast);

/* The job's median duration, or 0 if it has not been seen. */
int64_t hywait__expected_ns(struct hywait__estimator *estimator, const struct hywait__job *job);

void hywait__estimator_update(struct hywait__estimator *estimator, const struct hywait__job *job,
                              const struct hywait__sample *sample);

#endif
