#include "tools/doctor/checkup.h"

#include <math.h>

#include "engine/os/os.h"
#include "engine/os/pressure.h"
#include "engine/os/ring.h"
#include "tools/common/gpu/device.h"
#include "tools/common/gpu/kernel.h"
#include "tools/common/gpu/usage.h"
#include "tools/common/quantile.h"
#include "tools/common/text.h"

/* An empty kernel's callback is prompt even on a late driver. */
#define KERNEL_NS (5 * HYWAIT__MS)
#define RUNS 31
#define CALLBACK_RUNS 9
#define PATIENCE_NS (300 * HYWAIT__MS)
#define POLL_NS (200 * HYWAIT__US)

struct patient {
    cl_command_queue queue;
    cl_kernel kernel;
    hywait_queue *attached; /* NULL for the driver's own wait. */
};

void check_host(const void *unused, void *host_checkup)
{
    static const int64_t lengths_ns[CHECKUP_SLEEPS] = {100 * HYWAIT__US, HYWAIT__MS,
                                                       10 * HYWAIT__MS};
    struct host_checkup *host = host_checkup;
    _Atomic uint32_t never_set = 0;
    (void)unused;
    for (size_t i = 0; i < CHECKUP_SLEEPS; i++) {
        double overshoots_ns[RUNS];
        int64_t cpu_ns = hywait__thread_cpu_ns();
        for (size_t run = 0; run < RUNS; run++) {
            int64_t until_ns = hywait__now() + lengths_ns[i];
            hywait__futex_sleep(&never_set, 0, until_ns);
            overshoots_ns[run] = (double)(hywait__now() - until_ns);
        }
        host->sleeps[i].cpu_ns = (double)(hywait__thread_cpu_ns() - cpu_ns) / RUNS;
        host->sleeps[i].length_ns = (double)lengths_ns[i];
        host->sleeps[i].overshoot_ns = quantile(overshoots_ns, RUNS, 0.5);
    }
    static struct hywait__ring ring;
    host->uring_error = hywait__ring_open(&ring);
    host->quota_cores = hywait__cpu_quota();
}

void count_drivers(const void *unused, void *unsigned_count)
{
    (void)unused;
    clGetPlatformIDs(0, NULL, unsigned_count);
}

static void round_trip(const struct patient *patient)
{
    bench_launch_items(patient->queue, patient->attached, patient->kernel, 1, NULL);
    if (patient->attached)
        bench_check(hywait_finish(patient->attached, HYWAIT_FOREVER, NULL), "hywait_finish");
    else
        bench_check_cl(clFinish(patient->queue), "clFinish");
}

static struct waiting_cost measure_waits(const struct patient *patient)
{
    double trips_ns[RUNS];
    for (size_t run = 0; run < RUNS / 2; run++)
        round_trip(patient);
    struct bench_usage start = bench_usage_now();
    int64_t waiter_ns = hywait__thread_cpu_ns();
    for (size_t run = 0; run < RUNS; run++) {
        int64_t started_ns = hywait__now();
        round_trip(patient);
        trips_ns[run] = (double)(hywait__now() - started_ns);
    }
    waiter_ns = hywait__thread_cpu_ns() - waiter_ns;
    struct bench_usage used = bench_usage_since(start);
    return (struct waiting_cost){quantile(trips_ns, RUNS, 0.5),
                                 (double)waiter_ns / (double)used.wall_ns,
                                 (double)used.cpu_ns / (double)used.wall_ns};
}

static cl_event start_kernel(const struct patient *patient)
{
    cl_event event;
    bench_launch(patient->queue, patient->kernel, &event);
    bench_check_cl(clFlush(patient->queue), "clFlush");
    return event;
}

static void settle(cl_event event)
{
    bench_check_cl(clWaitForEvents(1, &event), "clWaitForEvents");
    clReleaseEvent(event);
}

static bool polling_works(const struct patient *patient)
{
    cl_event event = start_kernel(patient);
    int64_t asked_ns = hywait__now(), give_up_ns = asked_ns + PATIENCE_NS;
    bool blocked = bench_is_final(event) && hywait__now() - asked_ns > KERNEL_NS / 2;
    while (!bench_is_final(event) && hywait__now() < give_up_ns)
        bench_sleep(POLL_NS);
    bool works = !blocked && bench_is_final(event);
    settle(event);
    return works;
}

static _Atomic uint32_t callbacks_seen;

static void count_callback(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status, (void)data;
    callbacks_seen++;
    hywait__futex_wake(&callbacks_seen);
}

static double callback_round_trip_ns(const struct patient *patient)
{
    double trips_ns[CALLBACK_RUNS];
    for (uint32_t run = 0; run < CALLBACK_RUNS; run++) {
        int64_t started_ns = hywait__now();
        cl_event event = start_kernel(patient);
        bench_check_cl(clSetEventCallback(event, CL_COMPLETE, count_callback, NULL),
                       "clSetEventCallback");
        while (callbacks_seen == run && hywait__now() < started_ns + PATIENCE_NS)
            hywait__futex_sleep(&callbacks_seen, run, started_ns + PATIENCE_NS);
        trips_ns[run] = (double)(hywait__now() - started_ns);
        bool came = callbacks_seen != run;
        settle(event);
        if (!came)
            return INFINITY;
    }
    return quantile(trips_ns, CALLBACK_RUNS, 0.25); /* A busy host delays some by itself. */
}

static bool identify(unsigned index, struct bench_device *device, struct driver_checkup *driver)
{
    cl_platform_id platforms[CHECKUP_MAX_DRIVERS];
    cl_device_type type = 0;
    bench_check_cl(clGetPlatformIDs(CHECKUP_MAX_DRIVERS, platforms, NULL), "clGetPlatformIDs");
    device->platform = platforms[index];
    clGetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof driver->platform - 1,
                      driver->platform, NULL);
    text_make_printable(driver->platform);
    if (clGetDeviceIDs(device->platform, CL_DEVICE_TYPE_ALL, 1, &device->id, &driver->device_count))
        return false;
    clGetDeviceInfo(device->id, CL_DEVICE_NAME, sizeof driver->device - 1, driver->device, NULL);
    text_make_printable(driver->device);
    clGetDeviceInfo(device->id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    driver->runs_on_cpu = type & CL_DEVICE_TYPE_CPU;
    return true;
}

void check_driver(const void *unsigned_index, void *driver_checkup)
{
    struct driver_checkup *driver = driver_checkup;
    struct bench_device device = {.ticks_per_ns = 1};
    if (!identify(*(const unsigned *)unsigned_index, &device, driver))
        return;
    device = bench_reopen_device(&device);
    int64_t ticks = (int64_t)(KERNEL_NS * bench_measure_ticks_per_ns(&device));
    struct patient patient = {bench_queue(&device, 0), bench_kernel(&device, ticks), NULL};

    /* On a crowded host a spinner gets less than a core, but it still never goes to sleep. */
    int64_t slept = hywait__thread_sleeps();
    driver->stock = measure_waits(&patient);
    driver->wait_spins =
        driver->stock.waiter_share > 0.5 || hywait__thread_sleeps() - slept < RUNS / 2;
    /* One good look is proof; one bad look may be the scheduler's doing. */
    for (int attempt = 0; attempt < 3 && !driver->polling_works; attempt++)
        driver->polling_works = polling_works(&patient);

    bench_check(hywait_attach(patient.queue, "balanced", &patient.attached), "hywait_attach");
    driver->hywait = measure_waits(&patient);
    hywait_detach(patient.attached);

    /* Last, since some drivers burn a thread from the first callback on. */
    driver->callback_delay_ns =
        fmax(callback_round_trip_ns(&patient) - driver->stock.round_trip_ns, 0);
}
