/* The driver's state, its defaults, and the controls that tests hold. */
#include "tools/simgpu/command.h"

#define US HYWAIT__US
#define MS HYWAIT__MS

/* After an H100 under NVIDIA's driver 580, in a KVM guest. */
struct sim_state sim = {
    .costs = {.clock_ns = 25,
              .query_ns = 130,
              .enqueue_ns = 3 * US,
              .event_ns = 2 * US,
              .marker_ns = 2 * US,
              .flush_ns = 500,
              .launch_ns = 6 * US,
              .command_ns = 1 * US,
              .callback_tick_ns = 20 * MS,
              .bytes_per_us = 20000},
    .host = {.cpu = {3, {{170 * US, 6 * US}, {2 * MS, 20 * US}, {10 * MS, 45 * US}}},
             .overshoot =
                 {4,
                  {{100 * US, 5 * US}, {500 * US, 12 * US}, {2 * MS, 25 * US}, {10 * MS, 90 * US}}},
             .cold = {3, {{0, 0}, {1 * MS, 10 * US}, {6 * MS, 43 * US}}},
             .deep_sleep_ns = 200 * US,
             .marker_cold_share = 0.28,
             .wait_cold_share = 0.18,
             .warming_share = 0.3,
             .lasting_share = 0.5,
             .noise = 0.19},
};

static const char *configure(const char *quirks)
{
    SIM_CALL;
    return sim_set_quirks(quirks);
}

static struct simgpu_counters read_counters(void)
{
    SIM_CALL;
    struct simgpu_counters counters = sim.counters;
    sim.counters.longest_sleep_ns = 0;
    return counters;
}

static int64_t true_end_ns(cl_event event)
{
    SIM_CALL;
    return sim_is(event, SIM_EVENT) && event->stage >= SIM_ENDED ? event->end_ns : -1;
}

static void call_at(int64_t when_ns, void (*action)(void *), void *argument)
{
    SIM_CALL;
    sim_schedule(SIM_CALLBACKS, when_ns, action, argument);
    sim_need_driver_thread();
}

const struct simgpu_control *simgpu_control(void)
{
    static const struct simgpu_control control = {.configure = configure,
                                                  .counters = read_counters,
                                                  .end_ns = true_end_ns,
                                                  .costs = &sim.costs,
                                                  .host = &sim.host,
                                                  .simulate = sim_simulate,
                                                  .at = call_at,
                                                  .work = sim_work};
    simgpu_dispatch();
    return &control;
}
