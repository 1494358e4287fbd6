/* Turning samples into the quantiles of a forecast. */
#ifndef HYWAIT_ENGINE_MODEL_SHAPE_H
#define HYWAIT_ENGINE_MODEL_SHAPE_H

#include <hywait/policy.h>

/*
 * Sorts the samples, which are positive, and smooths them but for the gaps between modes. Each mode
 * is allowed to run over by least_overrun, as missing its end means sleeping through the gap.
 */
void hywait__shape_samples(float *samples, unsigned count, float least_overrun,
                           struct hywait_forecast *shape);

/* Moves a share of a shape's weight into one interval. There is room for this once. */
void hywait__shape_hedge(struct hywait_forecast *shape, float from, float to, float share);

#endif
