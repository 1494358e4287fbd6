/* The predictors of engine/model/model.h. */
#ifndef HYWAIT_ENGINE_MODEL_PREDICTOR_H
#define HYWAIT_ENGINE_MODEL_PREDICTOR_H

#include "engine/model/model.h"

/* The chosen predictor's guess at the next duration, which has these features. */
float hywait__guess(const struct hywait__model *model, const float *features);

/* Whether that guess would rest on a feature beyond the range that the model has seen. */
bool hywait__extrapolates(const struct hywait__model *model, const float *features);

/*
 * Replaces any such feature that the duration did not follow, such as a limit that means
 * "none", lest one sample flatten the line. True if it did.
 */
bool hywait__drop_outliers(const struct hywait__model *model, float duration_ns, float *features);

/* Gives each past duration over the chosen predictor's guess at it, and returns how many. */
unsigned hywait__misses(const struct hywait__model *model, float *ratios);

/* Scores each predictor on a duration that is not yet a sample. True if another took over. */
bool hywait__judge_predictors(struct hywait__model *model, float duration_ns,
                              const float *features);

#endif
