/* The simulated clock, and the host that sleeps by it. */
#include "tools/common/random.h"
#include "tools/simgpu/driver.h"

/* A long spin takes ever longer strides, so that it is cheap to simulate. */
#define STRIDES_PER_SPIN 512
#define LONGEST_STRIDE_NS (5 * HYWAIT__US)
#define SYSTEM_CALL_NS 300

static int64_t cpu_ns;
static int64_t polling_since_ns;
static int64_t deep_sleep_total_ns; /* Since the last enqueue. */
static bool warmed_by_marker;       /* Since the last deep sleep. */
static int64_t woke_deep_ns;        /* When the last of them ended. */
static double earlier_tail_share;   /* Of the waits before this one. */
static int64_t woke_ns, enqueued_ns;
static double paid_by_wait;
static uint64_t random_state;
static uint64_t pause_random_state; /* Apart, so that pauses leave the other draws as they were. */
static int64_t slice_used_ns;       /* Of the current millisecond on the core. */
static int64_t paused_ns;

/* Nearly normal: the sum of four even draws, scaled to a deviation of 1. */
static double random_deviation(void)
{
    double sum = 0;
    for (int i = 0; i < 4; i++) {
        random_state = random_state * UINT64_C(6364136223846793005) + 1;
        sum += (double)(random_state >> 32) / 0x1p32;
    }
    return (sum - 2) * 1.732;
}

double simgpu_curve_at(const struct simgpu_curve *curve, int64_t sleep_ns)
{
    size_t above = 0;
    while (above < curve->count && curve->points[above].sleep_ns < sleep_ns)
        above++;
    if (above == 0 || above == curve->count)
        return curve->count ? (double)curve->points[above ? above - 1 : 0].value_ns : 0;
    int64_t from_ns = curve->points[above - 1].sleep_ns;
    double share = (double)(sleep_ns - from_ns) / (double)(curve->points[above].sleep_ns - from_ns);
    return (1 - share) * (double)curve->points[above - 1].value_ns +
           share * (double)curve->points[above].value_ns;
}

static int64_t draw(const struct simgpu_curve *curve, int64_t sleep_ns)
{
    double value_ns = simgpu_curve_at(curve, sleep_ns) * (1 + sim.host.noise * random_deviation());
    return hywait__max((int64_t)value_ns, 0);
}

static void advance(int64_t duration_ns, bool on_cpu)
{
    sim.now_ns += duration_ns;
    if (on_cpu)
        cpu_ns += duration_ns;
    if (sim.awaited_callbacks && !sim.quirks.prompt_callbacks)
        sim.counters.driver_cpu_ns += duration_ns;
}

static int64_t draw_pause_ns(void)
{
    if ((double)random_next(&pause_random_state) / 0x1p64 >= sim.host.pause_chance)
        return 0;
    sim.counters.pauses++;
    return sim.host.pause_ns;
}

/* A pause may carry the time past the end. */
static void run_until(int64_t until_ns)
{
    while (sim.host.pause_chance > 0 && until_ns - sim.now_ns >= HYWAIT__MS - slice_used_ns) {
        advance(HYWAIT__MS - slice_used_ns, true);
        slice_used_ns = 0;
        int64_t pause_ns = draw_pause_ns();
        paused_ns += pause_ns;
        advance(pause_ns, false);
    }
    int64_t rest_ns = hywait__max(until_ns - sim.now_ns, 0);
    slice_used_ns = (slice_used_ns + rest_ns) % HYWAIT__MS;
    advance(rest_ns, true);
}

void sim_skip_to(int64_t when_ns, bool spinning)
{
    if (when_ns == SIM_NEVER)
        sim_abort("deadlock in simulated time: nothing is scheduled that could end this wait");
    if (spinning)
        run_until(when_ns);
    else
        advance(hywait__max(when_ns - sim.now_ns, 0), false);
    polling_since_ns = sim.now_ns;
}

void sim_charge(int64_t cost_ns)
{
    if (sim.simulated)
        sim_skip_to(sim.now_ns + cost_ns, true);
}

/* Strides shrink again towards whatever is due next, so a spin still sees it promptly. */
void sim_charge_poll(int64_t cost_ns)
{
    int64_t stride_ns = (sim.now_ns - polling_since_ns) / STRIDES_PER_SPIN;
    stride_ns = hywait__min(stride_ns, LONGEST_STRIDE_NS);
    stride_ns = hywait__min(stride_ns, (sim_next_due_ns() - sim.now_ns) / 4);
    run_until(sim.now_ns + hywait__max(stride_ns, hywait__max(cost_ns, 1)));
    if (sim_next_due_ns() <= sim.now_ns)
        polling_since_ns = sim.now_ns;
}

/* As on the H100's hosts, earlier waits count too. */
static double with_earlier_waits(double share)
{
    return share + sim.host.lasting_share * (earlier_tail_share - share);
}

/* The share of the wait since its last deep sleep. */
static double tail_share(void)
{
    double tail_ns = (double)(sim.now_ns - woke_deep_ns);
    return with_earlier_waits(tail_ns / (tail_ns + (double)deep_sleep_total_ns));
}

static double draw_cold_ns(void)
{
    return simgpu_cold_left(&sim.host, tail_share()) *
           (double)draw(&sim.host.cold, deep_sleep_total_ns);
}

void sim_charge_cold_start(bool marker)
{
    if (!deep_sleep_total_ns) {
        if (!marker && woke_ns > enqueued_ns)
            earlier_tail_share = with_earlier_waits(1);
        enqueued_ns = marker ? enqueued_ns : sim.now_ns;
        return;
    }
    double share = marker || warmed_by_marker ? sim.host.marker_cold_share : 1 - paid_by_wait;
    if (!marker || !warmed_by_marker)
        sim_charge((int64_t)(share * draw_cold_ns()));
    warmed_by_marker = marker;
    paid_by_wait = 0;
    if (marker)
        return;
    earlier_tail_share = tail_share();
    enqueued_ns = sim.now_ns;
    deep_sleep_total_ns = 0;
}

void sim_charge_cold_wait(void)
{
    polling_since_ns = sim.now_ns; /* A wait for finished work ends any spin. */
    if (!deep_sleep_total_ns || warmed_by_marker || paid_by_wait > 0)
        return;
    paid_by_wait = sim.host.wait_cold_share;
    sim_charge((int64_t)(paid_by_wait * draw_cold_ns()));
}

/* Things fall due on the way, each at its own time. */
static void pass_until(int64_t until_ns, bool on_cpu, _Atomic uint32_t *word, uint32_t expected)
{
    while (sim.now_ns < until_ns && (!word || atomic_load(word) == expected)) {
        sim_skip_to(hywait__min(until_ns, sim_next_due_ns()), on_cpu);
        sim_catch_up();
    }
}

void sim_charge_sleep(int64_t since_ns)
{
    if (!sim.simulated)
        return;
    int64_t sleep_ns = sim.now_ns - since_ns;
    int64_t cost_ns = draw(&sim.host.cpu, sleep_ns);
    int64_t awake_ns = sim.now_ns + draw(&sim.host.overshoot, sleep_ns) + draw_pause_ns();
    pass_until(hywait__max(awake_ns, since_ns + cost_ns), false, NULL, 0);
    cpu_ns += cost_ns;
    if (sleep_ns > sim.host.deep_sleep_ns) {
        deep_sleep_total_ns += sleep_ns;
        woke_deep_ns = sim.now_ns;
        warmed_by_marker = false;
    }
    woke_ns = sim.now_ns;
    sim.counters.wakeups++;
    sim.counters.longest_sleep_ns = hywait__max(sim.counters.longest_sleep_ns, sleep_ns);
}

static int64_t timer_fires_ns(int64_t until_ns, int64_t slack_ns)
{
    int64_t tick_ns = hywait__max(sim.host.timer_tick_ns, 1);
    if (until_ns > SIM_NEVER - slack_ns - tick_ns)
        return SIM_NEVER;
    return (until_ns + slack_ns + tick_ns - 1) / tick_ns * tick_ns;
}

static void simulated_sleep(_Atomic uint32_t *word, uint32_t expected, int64_t until_ns,
                            int64_t slack_ns)
{
    SIM_CALL;
    int64_t since_ns = sim.now_ns;
    if (until_ns <= since_ns || (word && atomic_load(word) != expected)) {
        sim_charge(SYSTEM_CALL_NS);
        return;
    }
    pass_until(timer_fires_ns(until_ns, slack_ns), false, word, expected);
    sim_charge_sleep(since_ns);
}

static int64_t simulated_now_ns(void)
{
    sim_lock();
    sim_charge_poll(sim.costs.clock_ns);
    sim_catch_up();
    int64_t now_ns = sim.now_ns;
    sim_unlock();
    return now_ns;
}

static int64_t simulated_cpu_ns(void)
{
    SIM_CALL;
    return cpu_ns;
}

const struct hywait__simulated_clock *sim_simulate(uint64_t seed)
{
    static const struct hywait__simulated_clock clock = {simulated_now_ns, simulated_cpu_ns,
                                                         simulated_sleep};
    SIM_CALL;
    /* Every run starts on a whole second, and simulated time never goes back. */
    int64_t seconds = sim.simulated ? sim.now_ns / HYWAIT__SECOND : 0;
    sim.now_ns = polling_since_ns = (seconds + 1) * HYWAIT__SECOND;
    sim.simulated = true;
    deep_sleep_total_ns = 0;
    earlier_tail_share = 0;
    random_state = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    pause_random_state = seed;
    slice_used_ns = 0;
    sim_forget_device_times();
    return &clock;
}

void sim_work(int64_t duration_ns)
{
    SIM_CALL;
    int64_t until_ns = sim.now_ns + duration_ns;
    if (sim.simulated) {
        /* Work, unlike a spin, has still to be done after a pause. */
        for (int64_t before_ns = paused_ns; sim.now_ns < until_ns + paused_ns - before_ns;)
            pass_until(until_ns + paused_ns - before_ns, true, NULL, 0);
        return;
    }
    sim_unlock();
    while (sim_real_now_ns() < until_ns)
        hywait__relax();
    sim_lock();
}
