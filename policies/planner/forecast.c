/* Reading a forecast. */
#include <hywait/policy.h>

static double interpolate(const float *from, const float *to, size_t count, double value)
{
    if (count == 0)
        return 0;
    if (value <= from[0])
        return to[0];
    for (size_t i = 1; i < count; i++)
        if (value <= from[i])
            return to[i - 1] +
                   (to[i] - to[i - 1]) * (value - from[i - 1]) / (from[i] - from[i - 1]);
    return to[count - 1];
}

double hywait_forecast_done(const struct hywait_forecast *forecast, double at_ns)
{
    return interpolate(forecast->at_ns, forecast->done, forecast->count, at_ns);
}

double hywait_forecast_time(const struct hywait_forecast *forecast, double done)
{
    return interpolate(forecast->done, forecast->at_ns, forecast->count, done);
}

double hywait_forecast_left(const struct hywait_forecast *forecast, double at_ns)
{
    double left_ns = 0;
    for (size_t i = 1; i < forecast->count; i++) {
        double from_ns = forecast->at_ns[i - 1] - at_ns;
        double to_ns = forecast->at_ns[i] - at_ns;
        double chance = forecast->done[i] - forecast->done[i - 1];
        if (from_ns >= 0)
            left_ns += chance * (from_ns + to_ns) / 2;
        else if (to_ns > 0)
            left_ns += chance * to_ns / (to_ns - from_ns) * to_ns / 2;
    }
    return left_ns;
}
