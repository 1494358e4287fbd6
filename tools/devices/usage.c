#include "tools/devices/usage.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "tools/simgpu/simgpu.h"

static const struct simgpu_control *simulator;
static const struct hywait__simulated_clock *simulated_clock;

void bench_simulate_time(const struct bench_device *device, uint64_t seed)
{
    simulator = device->simulator;
    if (!simulator)
        bench_fail("only the simulated GPU can run in simulated time");
    simulated_clock = simulator->simulate(seed);
    hywait__os_simulate(simulated_clock);
}

static struct bench_usage simulated_usage(void)
{
    struct simgpu_counters counters = simulator->counters();
    return (struct bench_usage){hywait__now(), simulated_clock->cpu_ns() + counters.driver_cpu_ns,
                                (int64_t)counters.wakeups};
}

struct bench_usage bench_usage_now(void)
{
    if (simulator)
        return simulated_usage();
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (struct bench_usage){hywait__now(), hywait__process_cpu_ns(), usage.ru_nvcsw};
}

struct bench_usage bench_usage_since(struct bench_usage start)
{
    struct bench_usage now = bench_usage_now();
    return (struct bench_usage){now.wall_ns - start.wall_ns, now.cpu_ns - start.cpu_ns,
                                now.wakeups - start.wakeups};
}

void bench_sleep(int64_t duration_ns)
{
    _Atomic uint32_t never_set = 0;
    struct timespec duration = {duration_ns / HYWAIT__SECOND, duration_ns % HYWAIT__SECOND};
    if (simulator)
        simulated_clock->sleep(&never_set, 0, hywait__now() + duration_ns,
                               prctl(PR_GET_TIMERSLACK));
    else
        nanosleep(&duration, NULL);
}

void bench_work(int64_t duration_ns)
{
    if (simulator) {
        simulator->work(duration_ns);
        return;
    }
    for (int64_t end_ns = hywait__now() + duration_ns; hywait__now() < end_ns;)
        hywait__relax();
}
