/*
 * What balanced and power become while hywait_feed holds a producer; users cannot name it. The work
 * behind the marker makes a late wake-up free, so it polls once, when the marker should have ended,
 * and then only often enough to stay well within that work.
 */
#include <hywait/policy.h>

#include <math.h>

#define POLLS_PER_RESERVE 3
#define SHORTEST_GAP_NS 50e3
#define LONGEST_GAP_NS 250e6
#define OVERDUE_SHARE 0.25

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    (void)state;
    if (situation->notified)
        return (struct hywait_step){.mechanism = HYWAIT_FUTEX, .until_ns = HYWAIT_FOREVER};
    const struct hywait_forecast *forecast = situation->forecast;
    double left_ns =
        hywait_forecast_time(forecast, 1) - (double)(situation->now_ns - forecast->started_ns);
    double gap_ns = left_ns;
    if (left_ns < SHORTEST_GAP_NS) {
        double overdue_ns = fmin(-left_ns, (double)(situation->now_ns - situation->began_ns));
        gap_ns =
            fmax((double)situation->backlog_ns / POLLS_PER_RESERVE, OVERDUE_SHARE * overdue_ns);
        gap_ns = fmin(fmax(gap_ns, SHORTEST_GAP_NS), LONGEST_GAP_NS);
    }
    gap_ns -= fmin(situation->sleep_cost(situation, gap_ns).overshoot_ns, gap_ns / 2);
    return (struct hywait_step){.mechanism = situation->timer,
                                .until_ns = situation->now_ns + (int64_t)gap_ns};
}

const struct hywait_policy hywait__reserve = {
    .size = sizeof hywait__reserve, .name = "reserve", .decide = decide};
