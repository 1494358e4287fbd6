#include "tools/devices/device.h"

#include <errno.h>
#include <error.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/os.h"
#include "tools/common/child.h"
#include "tools/common/format.h"
#include "tools/common/text.h"
#include "tools/simgpu/simgpu.h"

#define PROBE_TIMEOUT_NS (60 * HYWAIT__SECOND)
#define CALIBRATION_NS (5 * HYWAIT__MS)
#define CALIBRATION_RUNS 5
#define FEWEST_TICKS 256 /* An interpreter takes milliseconds over these. */

extern const struct bench_api bench_opencl, bench_cuda;
const struct bench_api *const bench_apis[BENCH_APIS] = {&bench_opencl, &bench_cuda};

struct bench_device bench_open_device(const struct bench_choice *choice,
                                      enum bench_scheduling scheduling)
{
    struct bench_choice devices[BENCH_MAX_DEVICES];
    const struct bench_api *api = bench_apis[choice->api];
    if (choice->index >= api->list(devices) ||
        (!choice->own_driver && strcmp(devices[choice->index].name, choice->name) != 0))
        bench_fail("this process does not see the device that was chosen");
    struct bench_device device = api->open(choice, scheduling);
    device.api = api;
    device.ticks_per_ns = choice->ticks_per_ns;
    return device;
}

uint32_t bench_ticks(const struct bench_device *device, int64_t duration_ns)
{
    double ticks = round((double)duration_ns * device->ticks_per_ns);
    if (ticks > UINT32_MAX)
        bench_fail("a kernel of %s is too long; lower --scale",
                   format_duration((double)duration_ns).text);
    return (uint32_t)ticks;
}

void *bench_kernel(const struct bench_device *device, int64_t duration_ns)
{
    return device->api->busy_kernel(device, bench_ticks(device, duration_ns));
}

int64_t bench_round_trip(struct bench_stream *stream, void *kernel)
{
    int64_t start_ns = hywait__now();
    stream->api->launch(stream, kernel, 1, 0);
    stream->api->wait(stream);
    return hywait__now() - start_ns;
}

static int64_t least_round_trip_ns(const struct bench_device *device, struct bench_stream *stream,
                                   uint32_t ticks)
{
    int64_t least_ns = INT64_MAX;
    void *kernel = device->api->busy_kernel(device, ticks);
    for (int run = 0; run < CALIBRATION_RUNS; run++)
        least_ns = hywait__min(least_ns, bench_round_trip(stream, kernel));
    device->api->release_kernel(kernel);
    return least_ns;
}

double bench_measure_ticks_per_ns(const struct bench_device *device)
{
    struct bench_stream stream = device->api->open_stream(device, BENCH_PLAIN_EVENTS, NULL);
    int64_t empty_ns = least_round_trip_ns(device, &stream, 0);
    double ticks_per_ns = 0;
    for (uint64_t ticks = FEWEST_TICKS; ticks <= UINT32_MAX && ticks_per_ns == 0; ticks *= 4) {
        int64_t busy_ns = least_round_trip_ns(device, &stream, (uint32_t)ticks) - empty_ns;
        /* A busy host can make any kernel seem long, but not twice as long with twice the ticks. */
        if (busy_ns < CALIBRATION_NS || ticks > UINT32_MAX / 2)
            continue;
        int64_t double_ns = least_round_trip_ns(device, &stream, 2 * (uint32_t)ticks) - empty_ns;
        if (2 * double_ns > 3 * busy_ns)
            ticks_per_ns = 2 * (double)ticks / (double)double_ns;
    }
    device->api->close_stream(&stream);
    return ticks_per_ns;
}

static bool fits(const struct bench_choice *choice, const char *selector)
{
    if (!selector)
        return choice->is_gpu;
    if (selector[strspn(selector, "0123456789")] == '\0')
        return *selector && strtoull(selector, NULL, 10) == choice->index;
    return strcasestr(choice->name, selector);
}

static void calibrate(struct bench_choice *choice)
{
    if (choice->ticks_per_ns > 0)
        return;
    struct bench_device device = bench_open_device(choice, BENCH_SCHEDULE_AUTO);
    choice->ticks_per_ns = bench_measure_ticks_per_ns(&device);
    if (choice->ticks_per_ns == 0)
        bench_fail("%s cuts long loops short, so it cannot run kernels of a chosen duration",
                   choice->name);
}

/* The probes take the API from the choice, and leave its name empty if they find nothing. */
static void probe_installed(const void *selector, void *result)
{
    struct bench_choice devices[BENCH_MAX_DEVICES], *choice = result;
    size_t count = bench_apis[choice->api]->list(devices);
    for (size_t i = 0; i < count; i++) {
        if (fits(&devices[i], selector)) {
            *choice = devices[i];
            calibrate(choice);
            return;
        }
    }
    if (!selector)
        return;
    char shown[BENCH_NAME_SIZE];
    snprintf(shown, sizeof shown, "%s", (const char *)selector);
    error(0, 0, "no device fits '%s'. This host has:", text_make_printable(shown));
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %-8zu  %s\n", i, devices[i].name);
    fputs("  " BENCH_SIMULATED "       the simulated GPU\n"
          "  " BENCH_SIMULATED_TIME "  the same, in simulated time\n",
          stderr);
}

static void probe_simulated(const void *unused, void *result)
{
    (void)unused;
    struct bench_choice devices[BENCH_MAX_DEVICES], *choice = result;
    const struct bench_api *api = bench_apis[choice->api];
    if (!api->use_simulator())
        return;
    if (!api->list(devices)) {
        error(0, 0, "the simulated GPU did not load; check " SIMGPU_VARIABLE "%s",
              choice->api == BENCH_OPENCL ? ", and that an OpenCL loader is installed" : "");
        return;
    }
    *choice = devices[0];
    choice->own_driver = true;
}

static bool probe(void (*look)(const void *, void *), const char *selector,
                  struct bench_choice *choice)
{
    int result = child_call(look, selector, choice, sizeof *choice, PROBE_TIMEOUT_NS);
    if (result)
        error(0, 0, "the search for a device %s", result == -ETIMEDOUT ? "hung" : "failed");
    return !result;
}

bool bench_choose_device(enum bench_api_id api, const char *selector, struct bench_choice *choice)
{
    bool simulated_time = selector && strcasecmp(selector, BENCH_SIMULATED_TIME) == 0;
    bool simulated = simulated_time || (selector && strcasecmp(selector, BENCH_SIMULATED) == 0);
    *choice = (struct bench_choice){.api = api};
    if (!simulated && !probe(probe_installed, selector, choice))
        return false;
    if ((simulated || (!selector && !choice->name[0])) && !probe(probe_simulated, NULL, choice))
        return false;
    choice->simulated_time = simulated_time;
    return choice->name[0];
}
