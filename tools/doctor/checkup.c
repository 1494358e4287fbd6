#include "tools/doctor/checkup.h"

#include <math.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "engine/os/pressure.h"
#include "engine/os/ring.h"
#include "tools/common/quantile.h"
#include "tools/devices/usage.h"

/* An empty kernel's callback is prompt even on a late driver. */
#define WORK_NS (5 * HYWAIT__MS)
#define MOST_LAUNCHES 64
#define RUNS 31
#define CALLBACK_RUNS 9
#define LEAST_PATIENCE_NS (300 * HYWAIT__MS)
#define POLL_NS (200 * HYWAIT__US)
#define SPIN_NS (50 * HYWAIT__MS)
#define QUIET_SHARE 0.9 /* Of a core, which a spinning thread gets on a quiet host. */

struct rig {
    struct bench_stream stream;
    void *kernel;
    unsigned launches;
    int64_t work_ns, patience_ns;
};

static bool host_is_busy(void)
{
    int64_t cpu_ns = hywait__thread_cpu_ns(), start_ns = hywait__now();
    bench_work(SPIN_NS);
    return (double)(hywait__thread_cpu_ns() - cpu_ns) <
           QUIET_SHARE * (double)(hywait__now() - start_ns);
}

void check_host(const void *unused, void *host_checkup)
{
    static const int64_t lengths_ns[CHECKUP_SLEEPS] = {100 * HYWAIT__US, HYWAIT__MS,
                                                       10 * HYWAIT__MS};
    struct host_checkup *host = host_checkup;
    (void)unused;
    prctl(PR_SET_TIMERSLACK, 1UL); /* As in hywait's own sleeps. */
    host->busy = host_is_busy();
    for (size_t i = 0; i < CHECKUP_SLEEPS; i++) {
        double overshoots_ns[RUNS];
        int64_t cpu_ns = hywait__thread_cpu_ns();
        for (size_t run = 0; run < RUNS; run++) {
            int64_t until_ns = hywait__now() + lengths_ns[i];
            bench_sleep(lengths_ns[i]);
            overshoots_ns[run] = (double)(hywait__now() - until_ns);
        }
        host->sleeps[i].cpu_ns = (double)(hywait__thread_cpu_ns() - cpu_ns) / RUNS;
        host->sleeps[i].length_ns = (double)lengths_ns[i];
        host->sleeps[i].overshoot_ns = quantile(overshoots_ns, RUNS, 0.5);
    }
    static struct hywait__ring ring;
    host->uring_error = hywait__ring_open(&ring, false);
    host->quota_cores = hywait__cpu_quota();
}

static void calibrate(struct checkup_work *work, struct bench_device *device)
{
    if (device->ticks_per_ns == 0)
        device->ticks_per_ns = bench_measure_ticks_per_ns(device);
    bool capped = device->ticks_per_ns == 0;
    work->ticks = capped ? (uint32_t)WORK_NS : bench_ticks(device, WORK_NS);
    work->launches = 1;
    if (!capped)
        return;
    /* The compiler cuts loops short, so it takes several launches to fill the time. */
    struct bench_stream stream = device->api->open_stream(device, BENCH_PLAIN_EVENTS, NULL);
    void *kernel = device->api->busy_kernel(device, work->ticks);
    int64_t least_ns = WORK_NS;
    for (size_t run = 0; run < RUNS; run++)
        least_ns = hywait__min(least_ns, bench_round_trip(&stream, kernel));
    work->launches = (unsigned)hywait__min(WORK_NS / hywait__max(least_ns, 1), MOST_LAUNCHES);
    device->api->release_kernel(kernel);
    device->api->close_stream(&stream);
}

static struct rig open_rig(struct device_checkup *checkup)
{
    struct bench_device device = bench_open_device(&checkup->work.device, BENCH_SCHEDULE_AUTO);
    checkup->under_drop_in = device.api->under_drop_in();
    if (!realpath(device.api->library(), checkup->library))
        checkup->library[0] = '\0';
    if (!checkup->work.launches)
        calibrate(&checkup->work, &device);
    return (struct rig){device.api->open_stream(&device, BENCH_PLAIN_EVENTS, NULL),
                        device.api->busy_kernel(&device, checkup->work.ticks),
                        .launches = checkup->work.launches};
}

static void start_work(struct rig *rig, unsigned last_flags)
{
    for (unsigned left = rig->launches; left--;)
        rig->stream.api->launch(&rig->stream, rig->kernel, 1, left ? 0 : last_flags);
}

static long sleeps_so_far(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static struct loop_checkup measure_loop(struct rig *rig)
{
    struct loop_checkup loop = {.busy_host = host_is_busy()};
    double trips_ns[RUNS], cpus_ns[RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        start_work(rig, 0);
        rig->stream.api->wait(&rig->stream);
    }
    struct bench_usage start = bench_usage_now();
    int64_t waiter_ns = hywait__thread_cpu_ns();
    for (size_t run = 0; run < RUNS; run++) {
        int64_t started_ns = hywait__now();
        start_work(rig, 0);
        long sleeps = sleeps_so_far();
        int64_t cpu_ns = hywait__thread_cpu_ns();
        rig->stream.api->wait(&rig->stream);
        trips_ns[run] = (double)(hywait__now() - started_ns);
        cpus_ns[run] = (double)(hywait__thread_cpu_ns() - cpu_ns);
        loop.slept_share += sleeps_so_far() > sleeps ? 1.0 / RUNS : 0;
    }
    waiter_ns = hywait__thread_cpu_ns() - waiter_ns;
    struct bench_usage used = bench_usage_since(start);
    loop.busy_host |= host_is_busy();
    loop.waiter_share = (double)waiter_ns / (double)used.wall_ns;
    loop.process_share = (double)used.cpu_ns / (double)used.wall_ns;
    loop.wait_cpu_ns = quantile(cpus_ns, RUNS, 0.5);
    loop.least_ns = quantile(trips_ns, RUNS, 0);
    loop.median_ns = quantile(trips_ns, RUNS, 0.5);
    loop.spread_ns = quantile(trips_ns, RUNS, 0.75) - quantile(trips_ns, RUNS, 0.25);
    return loop;
}

/* A run counts for neither side if the work had ended before the first poll. */
static void try_polling(struct rig *rig, struct device_checkup *checkup)
{
    start_work(rig, BENCH_WITH_EVENT);
    rig->stream.api->flush(&rig->stream);
    int64_t give_up_ns = hywait__now() + rig->patience_ns, longest_ns = 0;
    bool done = false, gave_up = false;
    unsigned polls = 0;
    for (; !done && !gave_up; polls++) {
        if (polls)
            bench_sleep(POLL_NS);
        int64_t asked_ns = hywait__now();
        gave_up = asked_ns > give_up_ns;
        done = rig->stream.api->is_done(&rig->stream);
        longest_ns = hywait__max(longest_ns, hywait__now() - asked_ns);
    }
    rig->stream.api->wait(&rig->stream);
    if (!done || longest_ns > rig->work_ns / 4)
        checkup->bad_polls++;
    else if (polls > 1)
        checkup->good_polls++;
}

static double callback_round_trip_ns(struct rig *rig)
{
    static _Atomic uint32_t calls;
    double trips_ns[CALLBACK_RUNS];
    for (uint32_t run = 0; run < CALLBACK_RUNS; run++) {
        int64_t started_ns = hywait__now(), give_up_ns = started_ns + rig->patience_ns;
        start_work(rig, BENCH_WITH_EVENT);
        rig->stream.api->flush(&rig->stream);
        rig->stream.api->call_back(&rig->stream, &calls);
        while (calls == run && hywait__now() < give_up_ns)
            hywait__futex_sleep(&calls, run, give_up_ns);
        trips_ns[run] = (double)(hywait__now() - started_ns);
        bool came = calls != run;
        rig->stream.api->wait(&rig->stream);
        if (!came)
            return INFINITY;
    }
    return quantile(trips_ns, CALLBACK_RUNS, 0.25); /* The host delays some by itself. */
}

void check_driver(struct device_checkup *checkup)
{
    struct rig rig = open_rig(checkup);
    checkup->loop = measure_loop(&rig);
    rig.work_ns = (int64_t)checkup->loop.least_ns;
    rig.patience_ns = hywait__max(LEAST_PATIENCE_NS, 10 * (int64_t)checkup->loop.median_ns);
    for (int run = 0; run < RUNS && checkup->good_polls + checkup->bad_polls < CHECKUP_POLLS; run++)
        try_polling(&rig, checkup);

    /* Last, as some drivers burn a thread from the first one on. hywait uses none of CUDA's. */
    checkup->callback_delay_ns = NAN;
    if (checkup->work.device.api == BENCH_OPENCL) {
        checkup->callback_delay_ns = fmax(callback_round_trip_ns(&rig) - checkup->loop.least_ns, 0);
        checkup->loop.busy_host |= host_is_busy();
    }
}

void check_drop_in(struct device_checkup *checkup)
{
    struct rig rig = open_rig(checkup);
    if (checkup->under_drop_in && !checkup->work.device.is_cpu)
        checkup->loop = measure_loop(&rig);
}
