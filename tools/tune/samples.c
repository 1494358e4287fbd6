#include "tools/tune/samples.h"

#include <math.h>

#include "tools/common/quantile.h"

#define MOST_OVER_MEDIAN 4

double samples_quantile(double *values, size_t count, double share)
{
    return count ? quantile(values, count, share) : 0;
}

double samples_half_range(double *values, size_t count)
{
    return (samples_quantile(values, count, 1) - samples_quantile(values, count, 0)) / 2;
}

double samples_clipped_mean(double *values, size_t count)
{
    double most = MOST_OVER_MEDIAN * samples_quantile(values, count, 0.5), mean = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = fmin(values[i], most);
        mean += values[i] / (double)count;
    }
    return mean;
}
