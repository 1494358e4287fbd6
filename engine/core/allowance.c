#include "engine/core/allowance.h"

#include <math.h>

/* The share of the time that may be lost at the default price. A lower price allows more. */
#define SHARE 0.025
#define SHARE_PRICE 10
#define BURST_NS (5200 * HYWAIT__US) /* More than one longest sleep. */
/* A spin that loses its core costs at least this, and the driver's would have lost it too. */
#define LOST_SPIN_NS 500e3
#define IDLE_MARKERS 4 /* A marker ends within so many times the time to enqueue it. */
#define CHECKED_SHARE 0.8
#define MOST_USED_NS (2 * BURST_NS)

/* How much later the wait ended than the driver's would have. */
static int64_t lost_ns(struct hywait__allowance *allowance, const struct hywait__outcome *outcome,
                       int64_t late_ns, int64_t gap_ns)
{
    const struct hywait_forecast *forecast = &outcome->expected.forecast;
    double final_ns = hywait__final_at_ns(outcome);
    /* A stall of the host, or a want of cores to spin on, would have delayed the driver too. */
    bool lacks_cores = outcome->outnumbered || outcome->over_quota;
    late_ns = lacks_cores ? 0 : hywait__max(late_ns - outcome->stall_ns, 0);
    /* A waiter that gives way polls seldom, so its estimate is believed only if it is checked. */
    bool is_unchecked = outcome->gave_way && forecast->poll_at_ns > 0 &&
                        hywait__pending_at_ns(outcome) < CHECKED_SHARE * final_ns;
    late_ns = hywait__min(is_unchecked ? hywait__max(late_ns, gap_ns / 2) : late_ns, gap_ns);
    if (gap_ns && hywait_forecast_done(forecast, final_ns) < 0.01 && forecast->count) {
        late_ns = gap_ns + allowance->unproven_ns;
        allowance->unproven_ns = 0;
    } else {
        allowance->unproven_ns =
            2 * (double)gap_ns > final_ns ? allowance->unproven_ns + gap_ns : 0;
    }
    /* The driver's own wait would have had a transfer under way. */
    if (outcome->transfers && outcome->pending_ns && !outcome->blocked)
        late_ns += outcome->expected.final_call_ns;
    /* So short a wait was all the marker's, on a queue that the driver would have found idle. */
    int64_t took_ns = outcome->final_ns - outcome->began_ns;
    if (outcome->whole_queue && outcome->called && !outcome->blocked &&
        took_ns < IDLE_MARKERS * outcome->driver->marker_ns)
        late_ns = hywait__max(late_ns, took_ns);
    return late_ns;
}

void hywait__allowance_charge(struct hywait__allowance *allowance,
                              const struct hywait__outcome *outcome, double price, int64_t late_ns)
{
    int64_t gap_ns =
        outcome->notified || outcome->pending_ns == outcome->final_ns ? 0 : outcome->unpolled_ns;
    late_ns = lost_ns(allowance, outcome, late_ns, gap_ns);
    double share = SHARE * fmax(SHARE_PRICE / price, 1);
    /* A stall earns nothing. */
    double waited_ns = (double)(hywait__max(outcome->pending_ns - outcome->began_ns, 0) + gap_ns);
    double between_ns = (double)hywait__max(outcome->began_ns - allowance->used_at_ns, 0);
    double usual_ns = 2 * (double)outcome->expected.median_ns;
    if (outcome->blocked || outcome->gave_way)
        waited_ns = fmin(waited_ns, usual_ns);
    if (outcome->gave_way)
        between_ns = fmin(between_ns, usual_ns);
    double earned_ns = share * (between_ns + waited_ns) + outcome->lost_spins * LOST_SPIN_NS;
    /* While the device has more to do, nothing is lost. */
    double used_ns = fmax((double)allowance->used_ns - earned_ns, 0) +
                     (double)hywait__max(late_ns - outcome->expected.backlog_ns, 0);
    allowance->used_ns = (int64_t)fmin(used_ns, MOST_USED_NS * share / SHARE);
    allowance->used_at_ns = outcome->returned_ns;
    allowance->half_used = 2 * used_ns > BURST_NS * share / SHARE;
    allowance->overdrawn = used_ns > BURST_NS * share / SHARE;
}
