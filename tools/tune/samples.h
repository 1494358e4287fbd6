/* Summaries of timings, which a few preempted ones must not sway. Each sorts the values. */
#ifndef HYWAIT_TOOLS_TUNE_SAMPLES_H
#define HYWAIT_TOOLS_TUNE_SAMPLES_H

#include <stddef.h>

double samples_quantile(double *values, size_t count, double share); /* 0 for none. */

double samples_half_range(double *values, size_t count);

/* The mean, after cutting each value, in place, to a few times the median. 0 for none. */
double samples_clipped_mean(double *values, size_t count);

#endif
