/*
 * A token bucket for lateness. The bound on each sleep does not stop work that keeps changing from
 * being overslept again and again, so a queue that has used up its allowance trusts no forecast
 * until time has earned it back.
 */
#ifndef HYWAIT_ENGINE_CORE_ALLOWANCE_H
#define HYWAIT_ENGINE_CORE_ALLOWANCE_H

#include "engine/core/outcome.h"

#define HYWAIT__OVERDRAWN_PRICE 4 /* Meanwhile lateness costs this many times as much. */

/* All zero is full. */
struct hywait__allowance {
    int64_t used_ns, used_at_ns;
    int64_t unproven_ns; /* What the last waits may have lost, if their forecasts were wrong. */
    bool half_used, overdrawn;
};

/* Charges a wait that ended, at its policy's price, and with the lateness that was estimated. */
void hywait__allowance_charge(struct hywait__allowance *allowance,
                              const struct hywait__outcome *outcome, double price, int64_t late_ns);

#endif
