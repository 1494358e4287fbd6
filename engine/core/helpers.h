/*
 * Helper threads make the calls that a waiter with a deadline cannot risk: a query that is not
 * known to return at once, and the driver's own wait where polling does not work.
 */
#ifndef HYWAIT_ENGINE_CORE_HELPERS_H
#define HYWAIT_ENGINE_CORE_HELPERS_H

#include "engine/core/target.h"

#include <sys/queue.h>

/* One waiter's interest in a helper's answer. All zero has none. */
struct hywait__inquiry {
    struct hywait__helper_job *job;
    struct hywait__waker *waker; /* Woken when the answer comes; may be NULL. */
    struct hywait__subscription *subscription;
};

/*
 * Gives the event's status, or a pending one while a helper is still at it. It starts a job, unless
 * the event has one, and allows its query a moment. With `blocks` the job goes on to the driver's
 * wait; stalled_ns is then as in struct hywait__block. HYWAIT__UNKNOWN: no thread could be had, or
 * its wait failed.
 */
int32_t hywait__helper_ask(struct hywait__inquiry *inquiry, const struct hywait__target *target,
                           bool blocks, int64_t stalled_ns);

/* The job goes on, and lets go of the event when it ends. */
void hywait__helper_withdraw(struct hywait__inquiry *inquiry);

#endif
