/*
 * A policy that sleeps through most of the work's median duration, then spins.
 *
 * writing-a-policy.md shows how to build it, and how to compare it with the others.
 */
#include <hywait/policy.h>

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SHARE 0.9

struct state {
    double share; /* 0 until it is configured. */
};

static bool configure(void *state, const char *key, const char *value)
{
    char *end;
    double share = strtod(value, &end);
    if (strcmp(key, "share") != 0 || *end || !(share > 0 && share <= 1))
        return false;
    ((struct state *)state)->share = share;
    return true;
}

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    const struct state *settings = state;
    double share = settings->share > 0 ? settings->share : DEFAULT_SHARE;
    const struct hywait_forecast *forecast = situation->forecast;
    double median_ns = hywait_forecast_time(forecast, 0.5); /* 0 while nothing is known. */
    int64_t wake_ns = forecast->started_ns + (int64_t)(share * median_ns);
    if (situation->now_ns < wake_ns)
        return (struct hywait_step){.mechanism = HYWAIT_FUTEX, .until_ns = wake_ns};
    return (struct hywait_step){.mechanism = HYWAIT_SPIN, .until_ns = HYWAIT_FOREVER};
}

const struct hywait_policy hywait_plugin = {
    .size = sizeof hywait_plugin, .name = "most", .decide = decide, .configure = configure};
