/* Order statistics. */
#ifndef HYWAIT_TOOLS_COMMON_QUANTILE_H
#define HYWAIT_TOOLS_COMMON_QUANTILE_H

#include <stddef.h>

/* Sorts the values, and gives the one at a share of the way up, such as 0.99. NaN for none. */
double quantile(double *values, size_t count, double share);

#endif
