/*
 * Too long an estimate only costs wake-ups, while too short a one breaks the promise on work in
 * flight. So it jumps up on one slow lap, and jumps down only to what is certain.
 */
#include "engine/pace.h"

#include "engine/os.h"

/* The promise is 5 ms. The rest allows for error in the estimate. */
#define WINDOW_NS (4900 * HYWAIT__US)
/* Covers a late timer and a cold enqueue, about 200 us on an H100 host, and the wait's own slack.
 */
#define RESERVE_NS (750 * HYWAIT__US)
#define MOST_GROWTH 4

static void estimate(struct hywait__pace *pace, struct hywait__lap lap)
{
    int64_t seen_ns = lap.seen_ns / lap.steps;
    if (seen_ns > pace->step_ns + pace->step_ns / 4)
        pace->step_ns = seen_ns;
    else if (seen_ns)
        pace->step_ns += (seen_ns - pace->step_ns) / 4;
    int64_t at_most_ns = lap.at_most_ns / lap.steps + 1;
    pace->step_ns = pace->step_ns ? hywait__min(pace->step_ns, at_most_ns) : at_most_ns;
}

void hywait__pace_learn(struct hywait__pace *pace, struct hywait__lap lap)
{
    estimate(pace, lap);
    int64_t fitting = hywait__max(WINDOW_NS / pace->step_ns, 2);
    /* Laps that stay alike are forecast best, so a small gain is passed up. */
    if (fitting >= pace->window && fitting <= pace->window + pace->window / 16)
        return;
    pace->window = hywait__min(fitting - fitting / 32, MOST_GROWTH * pace->window);
    pace->reserve = hywait__min((RESERVE_NS + pace->step_ns - 1) / pace->step_ns, pace->window / 2);
}
