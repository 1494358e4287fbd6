/* Waiting while more work is queued behind, when lateness is cheap until the device runs dry. */
#include "tests/library/fixture.h"

SUITE(backlog);

struct flow {
    double busy_share;
    double cpu_ns; /* For each kernel. */
};

/* Keeps two kernels in flight. */
static struct flow pipeline(workload_fn workload, int64_t scale_ns, int rounds)
{
    uint64_t seed = 7;
    int64_t start_ns = rig_now(), cpu_ns = rig_cpu_ns(), busy_ns = rig.sim->counters().busy_ns;
    cl_event running = launch(workload(scale_ns, &seed));
    for (int i = 1; i < rounds; i++) {
        cl_event next = launch(workload(scale_ns, &seed));
        late_for(running);
        running = next;
    }
    late_for(running);
    return (struct flow){(double)(rig.sim->counters().busy_ns - busy_ns) /
                             (double)(rig_now() - start_ns),
                         (double)(rig_cpu_ns() - cpu_ns) / rounds};
}

TEST_EACH(backlog, the_device_stays_busy_for_less_cpu, 8)
{
    workload_fn workload = *each & 1 ? jittery : steady;
    int64_t scale_ns = *each & 2 ? 10 * MS : MS;
    bool power = *each & 4;
    attach_simulated("", power ? "power" : "balanced");
    play(workload, scale_ns, 50);
    struct score alone = play(workload, scale_ns, 200);
    struct flow flow = pipeline(workload, scale_ns, 1000);
    CHECK_BETWEEN(flow.busy_share, 0.995, 1);
    CHECK_BETWEEN(flow.cpu_ns, 0, (power ? 1.5 : 1) * alone.cpu_share * alone.round_ns);
    detach_and_close();
}

TEST_EACH(backlog, shorter_kernels_do_not_leave_the_device_dry_for_long, 2)
{
    attach_simulated("", *each ? "power" : "balanced");
    pipeline(steady, 8 * MS, 100);
    pipeline(steady, MS, *each ? 30 : 6);
    CHECK_BETWEEN(pipeline(steady, MS, 200).busy_share, 0.99, 1);
    detach_and_close();
}
