/*
 * The cheapest hold is one sleep that ends after the marker does, but that shows only that the
 * marker was no later. Each lap starts where the last one ended, so forecasts built on such
 * intervals drift. Here the poll therefore creeps earlier from lap to lap until it comes too soon.
 * That gives a narrow interval every few laps, and lengths are measured only from one of those to
 * the next.
 *
 * The window comes from an upper bound on a step's length, as too many in flight breaks a promise.
 * The poll comes from a low estimate, as too late a one leaves the device idle.
 */
#include "engine/notify/pace.h"

#include "engine/os/os.h"

#define WINDOW_NS (5 * HYWAIT__MS)
/* Covers the gap between two polls, a late timer and a cold enqueue: 200 us on an H100 host. */
#define RESERVE_NS (500 * HYWAIT__US)
#define SCATTERS_IN_RESERVE 6
#define MOST_GROWTH 4
/* The creep starts at this part of the reserve, and doubles. */
#define FIRST_CREEP_PART 64
/* By then it has crossed the reserve, so the steps must have become shorter. */
#define MOST_WIDE_LAPS 7

int64_t hywait__pace_step_ns(const struct hywait__pace *pace)
{
    return hywait__min(hywait__min(pace->samples_ns[0], pace->samples_ns[1]), pace->most_ns);
}

int64_t hywait__pace_poll_ns(const struct hywait__pace *pace, const struct hywait__lap *lap)
{
    int64_t step_ns = hywait__pace_step_ns(pace);
    int64_t end_ns = hywait__max(pace->ended_ns + (lap->steps - pace->steps) * step_ns,
                                 lap->burst_ns + (lap->steps - lap->burst_steps) * step_ns);
    return end_ns - (pace->reserve * step_ns << pace->wide_laps) / FIRST_CREEP_PART;
}

static void tighten_bound(struct hywait__pace *pace, int64_t most_ns)
{
    pace->most_ns = pace->most_ns ? hywait__min(pace->most_ns, most_ns) : most_ns;
}

static void measure(struct hywait__pace *pace, int64_t steps, struct hywait__interval seen)
{
    int64_t least_ns = seen.pending_ns - pace->anchor.final_ns;
    int64_t most_ns = seen.final_ns - pace->anchor.pending_ns;
    int64_t bound_ns = most_ns / steps + 1;
    /* A preempted poll can make one measurement too short, so it takes two to lower the bound. */
    if (least_ns / steps > pace->most_ns)
        pace->most_ns = bound_ns;
    else if (pace->last_bound_ns)
        tighten_bound(pace, hywait__max(bound_ns, pace->last_bound_ns));
    pace->last_bound_ns = bound_ns;
    int64_t expected_ns = pace->samples_ns[0] ? pace->samples_ns[0] * steps : least_ns;
    int64_t miss_ns = hywait__max(hywait__max(least_ns - expected_ns, expected_ns - most_ns), 0);
    pace->scatter_ns += (hywait__min(miss_ns, 2 * RESERVE_NS) - pace->scatter_ns) / 8;
    pace->samples_ns[1] = pace->samples_ns[0];
    pace->samples_ns[0] = (least_ns + most_ns) / 2 / steps;
}

static void resize(struct hywait__pace *pace)
{
    int64_t fitting = hywait__max(WINDOW_NS / pace->most_ns, 2);
    pace->window = hywait__min(fitting, MOST_GROWTH * pace->window);
    int64_t reserve_ns = hywait__max(RESERVE_NS, SCATTERS_IN_RESERVE * pace->scatter_ns);
    pace->reserve = hywait__min((reserve_ns + pace->most_ns - 1) / pace->most_ns, pace->window / 2);
}

void hywait__pace_learn(struct hywait__pace *pace, const struct hywait__lap *lap,
                        struct hywait__interval seen)
{
    /* It had ended on arrival, straight after the last hold: that one overslept by a whole lap. */
    bool overslept = !seen.pending_ns && seen.final_ns - pace->ended_ns <
                                             (lap->steps - pace->steps) * pace->samples_ns[0] / 2;
    pace->ended_ns =
        seen.narrow ? seen.final_ns : hywait__min(seen.final_ns, hywait__pace_poll_ns(pace, lap));
    pace->steps = lap->steps;
    pace->wide_laps = seen.narrow ? 0 : pace->wide_laps + 1;
    if (overslept || pace->wide_laps == MOST_WIDE_LAPS)
        pace->samples_ns[0] = pace->wide_laps = 0;
    if (!seen.pending_ns || lap->paused)
        pace->anchor.narrow = false;

    if (seen.narrow && pace->anchor.narrow)
        measure(pace, lap->steps - pace->anchor_steps, seen);
    if (seen.narrow) {
        pace->anchor = seen;
        pace->anchor_steps = lap->steps;
    }
    if (lap->burst_ns)
        tighten_bound(pace, (seen.final_ns - lap->burst_ns) / (lap->steps - lap->burst_steps) + 1);
    /* A bound that has fallen so far is no estimate, and the samples are out of date. */
    if (pace->samples_ns[0] > 2 * pace->most_ns)
        pace->samples_ns[0] = 0;
    if (pace->most_ns)
        resize(pace);
}
