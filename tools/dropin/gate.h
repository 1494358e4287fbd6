/*
 * Keeps a queue's order while a thread sleeps in front of its own blocking call.
 *
 * The sleeper's command is not on the queue yet, so a later one must not overtake it. The sleeper
 * shuts the gate, and every enqueue passes it. One that finds it shut cancels the sleep, and waits
 * until the sleeper has enqueued its command without blocking. One that found it open began before
 * the sleeper's call did, and may rightly land on either side; so passing is a single load.
 *
 * Nobody can see when a blocking call has been enqueued. The holder therefore leaves the gate ajar
 * as it makes one, and others give it a head start but do not wait for its end. Every wait here is
 * bounded, because the thread that passes may be the driver's own, in a callback, and because the
 * holder may have jumped out of its call, or been cancelled in it.
 */
#ifndef HYWAIT_TOOLS_DROPIN_GATE_H
#define HYWAIT_TOOLS_DROPIN_GATE_H

#include <time.h>

#include "engine/internal.h"

enum gate_state {
    GATE_OPEN,
    GATE_SHUT,
    GATE_AJAR
};

/* All zero is open. */
struct gate {
    _Atomic uint32_t state;
    atomic_bool contended; /* Two threads have met here, so the queue counts as shared. */
    _Atomic uint32_t holder;
    _Atomic clockid_t holder_clock; /* Its CPU clock, if its call will spin; or 0. */
    _Atomic int64_t ajar_until_ns, forget_ns;
    struct hywait_cancel cancel;
};

void gate_wait(struct gate *gate);

static inline void gate_pass(struct gate *gate)
{
    /* Pairs with gate_open: the holder's command is on the queue before ours. */
    if (atomic_load_explicit(&gate->state, memory_order_acquire) != GATE_OPEN)
        gate_wait(gate);
}

bool gate_shut(struct gate *gate); /* Fails on a shared queue. */
/* The same, in front of a call that spins. It forgets a meeting after a while. */
bool gate_shut_again(struct gate *gate);
void gate_leave_ajar(struct gate *gate, bool head_start); /* None, once its command is enqueued. */
void gate_open(struct gate *gate);

#endif
