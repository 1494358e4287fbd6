#include "tools/bench/peers.h"

#include <math.h>
#include <sched.h>

#define SHORTEST_SLEEP_NS 1e3 /* The originals count in microseconds. */

static void sleep_for(double duration_ns)
{
    if (duration_ns >= SHORTEST_SLEEP_NS)
        bench_sleep((int64_t)duration_ns);
}

static size_t remembered(const struct peer_memory *memory)
{
    return memory->waits < PEER_HISTORY ? memory->waits : PEER_HISTORY;
}

static void remember(const struct peer_wait *wait, double waited_ns)
{
    wait->memory->history_ns[wait->memory->waits % PEER_HISTORY] = waited_ns;
}

static void CL_CALLBACK announce(cl_event event, cl_int status, void *completions)
{
    (void)event;
    (void)status;
    atomic_fetch_add((_Atomic uint32_t *)completions, 1);
    hywait__futex_wake(completions);
}

static void pause_for_callback(const struct peer_wait *wait)
{
    static _Atomic uint32_t completions; /* The callback may still touch it after we return. */
    uint32_t before = atomic_load(&completions);
    bench_check_cl(clSetEventCallback(wait->event, CL_COMPLETE, announce, (void *)&completions),
                   "clSetEventCallback");
    while (atomic_load(&completions) == before)
        hywait__futex_sleep(&completions, before, HYWAIT_FOREVER);
}

static void pause_polling(const struct peer_wait *wait)
{
    while (!bench_is_final(wait->event))
        sleep_for(wait->peer->parameter);
}

static void pause_agrona(const struct peer_wait *wait)
{
    const uint64_t spins = 10, yields = 5;
    double sleep_ns = 1e3;
    for (uint64_t idles = 0; !bench_is_final(wait->event); idles++) {
        if (idles < spins) {
            hywait__relax();
        } else if (idles < spins + yields) {
            sched_yield();
        } else {
            sleep_for(sleep_ns);
            sleep_ns = fmin(2 * sleep_ns, 1e6);
        }
    }
}

static void pause_half_mean(const struct peer_wait *wait)
{
    size_t count = remembered(wait->memory);
    double mean_ns = 0;
    for (size_t i = 0; i < count; i++)
        mean_ns += wait->memory->history_ns[i] / (double)count;
    sleep_for(mean_ns / 2);
}

static double least_wait_ns(const struct peer_memory *memory)
{
    double least_ns = memory->history_ns[0];
    for (size_t i = 1; i < remembered(memory); i++)
        least_ns = fmin(least_ns, memory->history_ns[i]);
    return least_ns;
}

static void pause_john(const struct peer_wait *wait)
{
    double sleep_ns = least_wait_ns(wait->memory) / 1.024;
    if (sleep_ns >= 1e6)
        sleep_for(sleep_ns);
}

static void learn_john(const struct peer_wait *wait, double waited_ns)
{
    bool overslept = waited_ns < least_wait_ns(wait->memory) / 1.012;
    remember(wait, overslept ? waited_ns * 7 / 8 : waited_ns);
}

static void pause_hashcat(const struct peer_wait *wait)
{
    double damping = wait->peer->parameter;
    for (long left = (long)(1 / damping); left && !bench_is_final(wait->event); left--)
        sleep_for(damping * wait->memory->estimate_ns);
}

static cl_ulong timestamp_ns(cl_event event, cl_profiling_info moment)
{
    cl_ulong time_ns = 0;
    bench_check_cl(clGetEventProfilingInfo(event, moment, sizeof time_ns, &time_ns, NULL),
                   "clGetEventProfilingInfo");
    return time_ns;
}

static void learn_hashcat(const struct peer_wait *wait, double waited_ns)
{
    (void)waited_ns;
    wait->memory->estimate_ns = (double)(timestamp_ns(wait->event, CL_PROFILING_COMMAND_END) -
                                         timestamp_ns(wait->event, CL_PROFILING_COMMAND_START));
}

static void pause_silentarmy(const struct peer_wait *wait)
{
    for (;;) {
        double left_ns = wait->memory->estimate_ns - (double)(hywait__now() - wait->start_ns);
        if (left_ns <= 0 || bench_is_final(wait->event))
            return;
        sleep_for(0.6 * left_ns);
    }
}

static void learn_silentarmy(const struct peer_wait *wait, double waited_ns)
{
    wait->memory->estimate_ns = 0.995 * (0.6 * wait->memory->estimate_ns + 0.4 * waited_ns);
}

static void pause_pas(const struct peer_wait *wait)
{
    struct peer_memory *memory = wait->memory;
    if (!memory->waits)
        return;
    sleep_for(memory->estimate_ns);
    bool overslept = bench_is_final(wait->event);
    if (overslept == memory->overslept)
        memory->adjustment += overslept ? -0.1 : 0.01;
    else
        memory->adjustment = overslept ? 0.9 : 1.01;
    memory->overslept = overslept;
    /* The floors let it recover from a long run of oversleeps. */
    memory->adjustment = fmax(memory->adjustment, 0.1);
    memory->estimate_ns = fmax(memory->estimate_ns * memory->adjustment, 1);
}

static void learn_pas(const struct peer_wait *wait, double waited_ns)
{
    if (!wait->memory->waits)
        *wait->memory = (struct peer_memory){.estimate_ns = waited_ns / 2, .adjustment = 1};
}

#define NAMED(text) .name = (text), .name_without_slack = text "+1ns"
const struct peer peers[] = {
    {NAMED("callback"), pause_for_callback, .wakes_driver_thread = true},
    {NAMED("poll-1ms"), pause_polling, .parameter = 1e6},
    {NAMED("poll-50us"), pause_polling, .parameter = 50e3},
    {NAMED("agrona"), pause_agrona},
    {NAMED("half-mean"), pause_half_mean, remember, .needs_no_event = true},
    {NAMED("john"), pause_john, learn_john, .needs_no_event = true},
    {NAMED("hashcat-0.08"), pause_hashcat, learn_hashcat, 0.08, .needs_profiling = true},
    {NAMED("hashcat-1"), pause_hashcat, learn_hashcat, 1, .needs_profiling = true},
    {NAMED("silentarmy"), pause_silentarmy, learn_silentarmy},
    {NAMED("pas"), pause_pas, learn_pas},
    {0},
};

void peer_wait(const struct peer *peer, struct peer_memory *memory, cl_command_queue queue,
               cl_event event)
{
    bench_check_cl(clFlush(queue), "clFlush");
    const struct peer_wait wait = {peer, memory, event, hywait__now()};
    peer->pause(&wait);
    bench_check_cl(event ? clWaitForEvents(1, &event) : clFinish(queue), "the driver's wait");
    if (peer->learn)
        peer->learn(&wait, (double)(hywait__now() - wait.start_ns));
    memory->waits++;
}
