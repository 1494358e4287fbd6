#include "tests/library/fixture.h"

#include "tools/common/random.h"

const char *const policies[POLICIES] = {"spin",   "backoff", "futex",    "uring",
                                        "native", "latency", "balanced", "power"};

struct rig rig;
hywait_queue *queue;

void attach_to(struct rig opened, const char *policy)
{
    rig = opened;
    cr_assert_eq(hywait_attach(rig.queue, policy, &queue), 0, "%s", hywait_last_error());
}

void attach_simulated(const char *quirks, const char *policy)
{
    attach_to(rig_open_simulated(quirks, 1), policy);
}

void detach_and_close(void)
{
    hywait_detach(queue);
    rig_close(&rig);
}

struct lane open_lane(const char *policy, cl_command_queue_properties properties)
{
    struct lane lane = {rig_queue(&rig, properties), NULL};
    REQUIRE_OK(hywait_attach(lane.handle, policy, &lane.queue));
    return lane;
}

void close_lane(struct lane lane)
{
    hywait_detach(lane.queue);
    REQUIRE_OK(clFinish(lane.handle));
    REQUIRE_OK(clReleaseCommandQueue(lane.handle));
}

cl_event launch_named(hywait_queue *on, const char *name, int64_t ticks, size_t items,
                      cl_event after)
{
    cl_event event = NULL;
    cl_kernel kernel = rig_busy_kernel(&rig, name, ticks);
    REQUIRE_OK(hywait_enqueue_kernel(on, kernel, 1, NULL, &items, NULL, after != NULL,
                                     after ? &after : NULL, &event));
    REQUIRE_OK(clReleaseKernel(kernel));
    return event;
}

cl_event launch(int64_t duration_ns)
{
    return launch_named(queue, "busy", duration_ns, 1, NULL);
}

int64_t late_for(cl_event event)
{
    cl_int status = CL_QUEUED;
    REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, NULL, &status));
    int64_t now_ns = rig_now();
    int64_t end_ns = rig.sim->end_ns(event);
    REQUIRE(status == CL_COMPLETE && end_ns >= 0);
    REQUIRE_OK(clReleaseEvent(event));
    return now_ns - end_ns;
}

void open_gate(cl_event gate)
{
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_OK(clReleaseEvent(gate));
}

void release_all(size_t count, const cl_event *events)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE_OK(clReleaseEvent(events[i]));
}

struct hywait_stats stats_of(hywait_queue *of)
{
    struct hywait_stats stats = {.size = sizeof stats};
    REQUIRE_OK(hywait_queue_stats(of, &stats));
    return stats;
}

int64_t steady(int64_t scale_ns, uint64_t *seed)
{
    (void)seed;
    return scale_ns;
}

int64_t jittery(int64_t scale_ns, uint64_t *seed)
{
    int64_t spread_ns = scale_ns / 16; /* Two such draws deviate by 5%. */
    return scale_ns + rig_random_between(seed, -spread_ns, spread_ns) +
           rig_random_between(seed, -spread_ns, spread_ns);
}

int64_t two_modes(int64_t scale_ns, uint64_t *seed)
{
    return random_next(seed) % 2 ? scale_ns * 2 / 5 : scale_ns * 8 / 5;
}

/* What a round adds to its kernel under the driver's own spinning wait. */
static double driver_overhead_ns(void)
{
    const struct simgpu_costs *costs = rig.sim->costs;
    const int other_calls = 4; /* The rest are made while the kernel runs. */
    return (double)(costs->enqueue_ns + costs->event_ns + costs->launch_ns +
                    other_calls * costs->query_ns);
}

struct score play(workload_fn workload, int64_t scale_ns, int rounds)
{
    static uint64_t seed;
    struct simgpu_counters before = rig.sim->counters();
    int64_t cpu_before_ns = rig_cpu_ns();
    int64_t start_ns = rig_now();
    for (int i = 0; i < rounds; i++)
        late_for(launch(workload(scale_ns, &seed)));
    double elapsed_ns = (double)(rig_now() - start_ns);
    struct simgpu_counters after = rig.sim->counters();
    return (struct score){.round_ns = elapsed_ns / rounds,
                          .late_ns =
                              (elapsed_ns - (double)(after.busy_ns - before.busy_ns)) / rounds -
                              driver_overhead_ns(),
                          .cpu_share = (double)(rig_cpu_ns() - cpu_before_ns) / elapsed_ns,
                          .wakeups = (double)(after.wakeups - before.wakeups) / rounds,
                          .longest_sleep_ns = after.longest_sleep_ns};
}
