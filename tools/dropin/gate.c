#include "tools/dropin/gate.h"

#include <pthread.h>

#include "engine/internal.h"

#define HEAD_START_NS (2 * HYWAIT__MS) /* Many times what an enqueue takes, even a cold one. */
/* A holder that is so long overdue for its next poll is not coming back. */
#define OVERDUE_NS (100 * HYWAIT__MS)
#define MEMORY_NS (500 * HEAD_START_NS) /* So head starts cost another thread 0.2% at most. */

/* Negative if it is not known. */
static int64_t holder_cpu_ns(const struct gate *gate)
{
    clockid_t clock = gate->holder_clock;
    struct timespec time;
    if (!clock || hywait__os_is_simulated() || clock_gettime(clock, &time) != 0)
        return -1;
    return time.tv_sec * HYWAIT__SECOND + time.tv_nsec;
}

/* On a busy host the holder may have spent its head start waiting for a core. */
static int64_t head_start_ends_ns(const struct gate *gate, int64_t first_cpu_ns)
{
    int64_t until_ns = gate->ajar_until_ns, cpu_ns = first_cpu_ns < 0 ? -1 : holder_cpu_ns(gate);
    if (cpu_ns < 0 || cpu_ns - first_cpu_ns >= HEAD_START_NS / 2)
        return until_ns;
    return hywait__min(hywait__now() + HEAD_START_NS, until_ns + OVERDUE_NS);
}

void gate_wait(struct gate *gate)
{
    /* Set before the state is read; change_state does the reverse, so no wake-up is lost. */
    gate->contended = true;
    hywait_cancel_trigger(&gate->cancel);
    if (gate->holder == hywait__thread_number())
        return; /* A callback, run inside one of the holder's calls. */

    int64_t now_ns = hywait__now();
    int64_t give_up_ns = hywait__max(hywait__min(gate->cancel.busy_until_ns, now_ns) + OVERDUE_NS,
                                     now_ns + HEAD_START_NS);
    int64_t first_cpu_ns = holder_cpu_ns(gate);
    for (uint32_t state; (state = gate->state) != GATE_OPEN;) {
        int64_t until_ns = state == GATE_AJAR ? head_start_ends_ns(gate, first_cpu_ns) : give_up_ns;
        if (hywait__now() < until_ns)
            hywait__futex_sleep(&gate->state, state, until_ns);
        else if (atomic_compare_exchange_strong(&gate->state, &state, GATE_OPEN))
            return; /* A shared queue's gate stays open, so nobody need look at it. */
    }
}

bool gate_shut(struct gate *gate)
{
    uint32_t open = GATE_OPEN;
    if (gate->contended)
        return false;
    if (!atomic_compare_exchange_strong(&gate->state, &open, GATE_SHUT)) {
        gate_wait(gate);
        return false;
    }
    atomic_store_explicit(&gate->holder, hywait__thread_number(), memory_order_relaxed);
    atomic_store_explicit(&gate->cancel.busy_until_ns, hywait__now(), memory_order_relaxed);
    return true;
}

bool gate_shut_again(struct gate *gate)
{
    if (gate->contended || hywait__is_triggered(&gate->cancel)) {
        int64_t now_ns = hywait__now();
        if (!gate->forget_ns)
            gate->forget_ns = now_ns + MEMORY_NS;
        if (now_ns < gate->forget_ns || gate->state != GATE_OPEN)
            return false;
        gate->forget_ns = 0;
        gate->contended = false;
        hywait_cancel_reset(&gate->cancel);
    }
    if (!gate_shut(gate))
        return false;
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    atomic_store_explicit(&gate->holder_clock, clock, memory_order_relaxed);
    return true;
}

static void change_state(struct gate *gate, enum gate_state state)
{
    gate->state = state;
    if (gate->contended)
        hywait__futex_wake(&gate->state);
}

void gate_leave_ajar(struct gate *gate, bool head_start)
{
    /* The change of state publishes it. */
    atomic_store_explicit(&gate->ajar_until_ns, head_start ? hywait__now() + HEAD_START_NS : 0,
                          memory_order_relaxed);
    change_state(gate, GATE_AJAR);
}

void gate_open(struct gate *gate)
{
    /* During a long call the gate may have been forced, forgotten, and shut by another. */
    if (atomic_load_explicit(&gate->holder, memory_order_relaxed) != hywait__thread_number())
        return;
    atomic_store_explicit(&gate->holder, 0, memory_order_relaxed);
    change_state(gate, GATE_OPEN);
}
