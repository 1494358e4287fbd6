#include "engine/core/outcome.h"

#include <math.h>

/* Work that ended unexpectedly early: a small change is as likely as one ten times the size. */
static double early_end_ns(double expected_ns, double from_ns, double to_ns)
{
    double least_ns = fmax(expected_ns - to_ns, HYWAIT__US);
    return to_ns + least_ns - sqrt(least_ns * (least_ns + to_ns - from_ns));
}

int64_t hywait__ended_ns(const struct hywait__outcome *outcome, double place)
{
    const struct hywait_forecast *forecast = &outcome->expected.forecast;
    double from_ns = hywait__pending_at_ns(outcome);
    double to_ns = hywait__final_at_ns(outcome);
    double ended_ns = (from_ns + to_ns) / 2;
    if (to_ns - from_ns < HYWAIT__US)
        return forecast->started_ns + (int64_t)ended_ns;
    double from = hywait_forecast_done(forecast, from_ns);
    double to = hywait_forecast_done(forecast, to_ns);
    if (to - from > 1e-3)
        ended_ns =
            fmin(fmax(hywait_forecast_time(forecast, from + place * (to - from)), from_ns), to_ns);
    else if (forecast->count && to < 0.5)
        ended_ns = early_end_ns(hywait_forecast_time(forecast, to + 0.02), from_ns, to_ns);
    else if (!outcome->pending_ns && forecast->count == 0)
        ended_ns = 0; /* The program may have come very late. Too short a guess only costs polls. */
    return forecast->started_ns + (int64_t)ended_ns;
}
