/*
 * A queue's models. Work is looked up by its variant, and failing that by its family: the same
 * kernel at any size, with any arguments. Last comes how new kernels have fared. The table is
 * bounded, as variants may never repeat.
 */
#ifndef HYWAIT_ENGINE_MODEL_ESTIMATOR_H
#define HYWAIT_ENGINE_MODEL_ESTIMATOR_H

#include "engine/model/model.h"

#define HYWAIT__MODELS 512

/* The commands that a wait waits for. */
struct hywait__job {
    uint64_t variant;
    uint64_t family;
    float features[HYWAIT__FEATURES];
};

struct hywait__lesson {
    uint64_t variant;
    uint64_t family;
    struct hywait__observation seen;
    float closing_ns; /* Or negative, if it was not measured. */
};

/* All zero is empty. */
struct hywait__estimator {
    /* Learning waits for the next forecast, when the device is busy and it makes nobody late. */
    bool has_lesson;
    struct hywait__lesson lesson;
    uint32_t clock;
    struct hywait__slot {
        uint64_t key;
        uint32_t used;
        bool reused;
    } slots[HYWAIT__MODELS];
    struct hywait__model models[HYWAIT__MODELS];
};

/* Fills in all of the forecast but started_ns. Returns the job's closing time. */
float hywait__estimate(struct hywait__estimator *estimator, const struct hywait__job *job,
                       struct hywait_forecast *forecast);

/* The job's median duration, or 0 if it has not been seen. */
int64_t hywait__expected_ns(struct hywait__estimator *estimator, const struct hywait__job *job);

void hywait__teach(struct hywait__estimator *estimator, const struct hywait__lesson *lesson);

#endif
