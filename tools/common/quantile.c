#include "tools/common/quantile.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double share)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, by_value);
    double rank = share * (double)(count - 1);
    double below = values[(size_t)floor(rank)], above = values[(size_t)ceil(rank)];
    return below + (above - below) * (rank - floor(rank));
}
