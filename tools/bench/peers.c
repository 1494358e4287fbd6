#include "tools/bench/peers.h"

#include <math.h>
#include <sched.h>

#define SHORTEST_SLEEP_NS 1e3 /* The originals count in microseconds. */

static void sleep_for(double duration_ns)
{
    if (duration_ns >= SHORTEST_SLEEP_NS)
        bench_sleep((int64_t)duration_ns);
}

static bool is_done(const struct peer_wait *wait)
{
    return wait->stream->api->is_done(wait->stream);
}

static double elapsed_ns(const struct peer_wait *wait)
{
    return (double)(hywait__now() - wait->start_ns);
}

static size_t remembered(const struct peer_memory *memory)
{
    return memory->waits < PEER_HISTORY ? memory->waits : PEER_HISTORY;
}

static void remember(const struct peer_wait *wait, double waited_ns)
{
    wait->memory->history_ns[wait->memory->waits % PEER_HISTORY] = waited_ns;
}

static void pause_for_callback(const struct peer_wait *wait)
{
    static _Atomic uint32_t completions; /* The callback may still touch it after we return. */
    uint32_t before = atomic_load(&completions);
    wait->stream->api->call_back(wait->stream, &completions);
    while (atomic_load(&completions) == before)
        hywait__futex_sleep(&completions, before, HYWAIT_FOREVER);
}

static void pause_polling(const struct peer_wait *wait)
{
    while (!is_done(wait))
        sleep_for(wait->peer->parameter);
}

static void pause_agrona(const struct peer_wait *wait)
{
    const uint64_t spins = 10, yields = 5;
    double sleep_ns = 1e3;
    for (uint64_t idles = 0; !is_done(wait); idles++) {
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

/* Of the latest count waits; 0 before the first. */
static double least_wait_ns(const struct peer_memory *memory, size_t count)
{
    double least_ns = memory->waits ? INFINITY : 0;
    for (size_t age = 1; age <= count && age <= memory->waits; age++)
        least_ns = fmin(least_ns, memory->history_ns[(memory->waits - age) % PEER_HISTORY]);
    return least_ns;
}

static void pause_john(const struct peer_wait *wait)
{
    double sleep_ns = least_wait_ns(wait->memory, PEER_HISTORY) / 1.024;
    if (sleep_ns >= 1e6)
        sleep_for(sleep_ns);
}

static void learn_john(const struct peer_wait *wait, double waited_ns)
{
    bool overslept = waited_ns < least_wait_ns(wait->memory, PEER_HISTORY) / 1.012;
    remember(wait, overslept ? waited_ns * 7 / 8 : waited_ns);
}

static void pause_hashcat(const struct peer_wait *wait)
{
    double damping = wait->peer->parameter;
    for (long left = (long)(1 / damping); left && !is_done(wait); left--)
        sleep_for(damping * wait->memory->estimate_ns);
}

static void learn_hashcat(const struct peer_wait *wait, double waited_ns)
{
    (void)waited_ns;
    wait->memory->estimate_ns = wait->stream->api->device_ns(wait->stream);
}

static void pause_silentarmy(const struct peer_wait *wait)
{
    for (;;) {
        double left_ns = wait->memory->estimate_ns - elapsed_ns(wait);
        if (left_ns <= 0 || is_done(wait))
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
    bool overslept = is_done(wait);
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

/* Tuned by hand for this benchmark's cost on an H100. Its tail of short sleeps warms the core. */
static void pause_least(const struct peer_wait *wait)
{
    const double deep_ns = 5e6, short_ns = 170e3, spin_past_ns = 40e3;
    double least_ns = least_wait_ns(wait->memory, 8);
    double tail_from_ns = 0.65 * least_ns, aim_ns = 0.997 * least_ns - 12e3;
    while (!is_done(wait)) {
        double now_ns = elapsed_ns(wait), overdue_us = (now_ns - least_ns) / 1e3;
        if (now_ns < aim_ns)
            sleep_for(fmin(aim_ns - now_ns, fmax(fmin(tail_from_ns - now_ns, deep_ns), short_ns)));
        else if (now_ns >= least_ns + spin_past_ns)
            sleep_for(fmin(short_ns, 1e3 * (sqrt(3 * overdue_us) + 10)));
    }
}

static void pause_cudaminer(const struct peer_wait *wait)
{
    struct peer_memory *memory = wait->memory;
    memory->overshoot_ns = NAN;
    if (is_done(wait))
        return;
    sleep_for(0.95 * memory->estimate_ns);
    memory->overshoot_ns = elapsed_ns(wait) - 0.95 * memory->estimate_ns;
}

/* Counting the sleep as asked for, and not as it came, keeps oversleeping from feeding on itself.
 */
static void learn_cudaminer(const struct peer_wait *wait, double waited_ns)
{
    struct peer_memory *memory = wait->memory;
    double weight = memory->estimate_ns > 0 ? 0.05 : 1;
    if (!isnan(memory->overshoot_ns))
        memory->estimate_ns += weight * (waited_ns - memory->overshoot_ns - memory->estimate_ns);
}

#define NAMED(text) .name = (text), .name_without_slack = text "+1ns"
const struct peer peers[] = {
    {NAMED("callback"), pause_for_callback, .wakes_driver_thread = true},
    {NAMED("poll-1ms"), pause_polling, .parameter = 1e6},
    {NAMED("poll-50us"), pause_polling, .parameter = 50e3},
    {NAMED("agrona"), pause_agrona},
    {NAMED("half-mean"), pause_half_mean, remember, .needs_no_event = true},
    {NAMED("john"), pause_john, learn_john, .needs_no_event = true},
    {NAMED("hashcat-0.08"), pause_hashcat, learn_hashcat, 0.08, .events = BENCH_TIMED_EVENTS},
    {NAMED("hashcat-1"), pause_hashcat, learn_hashcat, 1, .events = BENCH_TIMED_EVENTS},
    {NAMED("silentarmy"), pause_silentarmy, learn_silentarmy},
    {NAMED("pas"), pause_pas, learn_pas},
    {.name_without_slack = PEER_UNPUBLISHED, pause_least, remember},
    {"blocking-sync", .scheduling = BENCH_SCHEDULE_BLOCKING, .needs_no_event = true,
     .needs_cuda = true},
    {"blocking-event", .events = BENCH_BLOCKING_EVENTS, .needs_cuda = true},
    {"yield", .scheduling = BENCH_SCHEDULE_YIELD, .needs_no_event = true, .needs_cuda = true},
    {NAMED("cudaminer"), pause_cudaminer, learn_cudaminer, .needs_no_event = true,
     .needs_cuda = true},
};

const size_t peer_count = BENCH_COUNT(peers);

void peer_wait(const struct peer *peer, struct peer_memory *memory, struct bench_stream *stream)
{
    stream->api->flush(stream);
    const struct peer_wait wait = {peer, memory, stream, hywait__now()};
    if (peer->pause)
        peer->pause(&wait);
    stream->api->wait(stream);
    if (peer->learn)
        peer->learn(&wait, elapsed_ns(&wait));
    memory->waits++;
}
