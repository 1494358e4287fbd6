/* The most that a wait may be late. */
#ifndef HYWAIT_TESTS_SAFETY_BOUND_H
#define HYWAIT_TESTS_SAFETY_BOUND_H

#include "tests/safety/simulation.h"

/* The simulated timer's worst overshoot, and the driver's calls on a cold core. */
#define OVERSHOOT_NS (200 * US)

struct bound {
    int64_t floor_ns;
    double share; /* Of the wait so far. */
};

#define LATENCY_BOUND   \
    {                   \
        500 * US, 0.001 \
    }
#define BALANCED_BOUND \
    {                  \
        5 * MS, 0.02   \
    }
#define POWER_BOUND  \
    {                \
        25 * MS, 0.1 \
    }

static inline int64_t allowed_ns(struct bound bound, struct wait wait)
{
    return hywait__max(bound.floor_ns, (int64_t)(bound.share * (double)wait.needed_ns)) +
           OVERSHOOT_NS;
}

#endif
