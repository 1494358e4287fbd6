#include "engine/opencl/driver.h"

#include "engine/os/error.h"
#include "engine/os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_PATIENCE_NS (170 * HYWAIT__MS)
/* Another thread's wait can move a status too, so even proof leaves a net against hanging. */
#define PROVEN_PATIENCE_NS (10 * HYWAIT__SECOND)
#define SLOW_QUERY_NS (100 * HYWAIT__US)
#define SHORTEST_TELLING_WAIT_NS (250 * HYWAIT__US)
#define LATE_WAKE_NS (250 * HYWAIT__US)
#define VOTES 3
#define MAX_CONTEXT_DEVICES 64

static struct hywait__driver *_Atomic drivers;

static bool platform_says(cl_platform_id platform, cl_platform_info what, const char *word)
{
    char text[256] = "";
    hywait__cl.clGetPlatformInfo(platform, what, sizeof text - 1, text, NULL);
    return strstr(text, word) != NULL;
}

static void recognise(struct hywait__driver *driver)
{
    bool nvidia = platform_says(driver->platform, CL_PLATFORM_NAME, "NVIDIA CUDA");
    bool pocl_cpu =
        (driver->type & CL_DEVICE_TYPE_CPU) &&
        platform_says(driver->platform, CL_PLATFORM_NAME, "Portable Computing Language");
    bool known = nvidia || pocl_cpu;
    driver->prompt_callbacks = pocl_cpu;
    driver->may_batch = !known;
    driver->status_moves = known ? HYWAIT__PROVEN : HYWAIT__UNPROVEN;
    driver->query_returns = known ? HYWAIT__PROVEN : HYWAIT__UNPROVEN;
    driver->wait = nvidia     ? HYWAIT_DRIVER_SPINS
                   : pocl_cpu ? HYWAIT_DRIVER_SLEEPS
                              : HYWAIT_DRIVER_UNTRIED;
    driver->patience_ns = known ? HYWAIT_FOREVER : FIRST_PATIENCE_NS;
    driver->marker_ns = 0;
    driver->stalls = driver->slow_queries = driver->sleeping_waits = driver->late_waits = 0;
}

static int driver_of_device(cl_device_id device, struct hywait__driver **found)
{
    cl_platform_id platform;
    cl_device_type type;
    cl_int error =
        hywait__cl.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    if (!error)
        error = hywait__cl.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (error)
        return hywait__fail_cl(error, "clGetDeviceInfo");
    for (*found = atomic_load(&drivers); *found; *found = (*found)->next)
        if ((*found)->platform == platform && (*found)->type == type)
            return 0;

    /* Two threads may both add one. The older then merely learns by itself. */
    struct hywait__driver *driver = calloc(1, sizeof *driver);
    if (!driver)
        return hywait__fail(ENOMEM, "no memory for a driver's record");
    hywait__cl_meet_platform(platform);
    driver->platform = platform;
    driver->type = type;
    recognise(driver);
    driver->next = atomic_load(&drivers);
    while (!atomic_compare_exchange_weak(&drivers, &driver->next, driver))
        continue;
    *found = driver;
    return 0;
}

int hywait__driver_of_queue(cl_command_queue queue, struct hywait__driver **driver)
{
    cl_device_id device;
    cl_int error =
        hywait__cl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    return error ? hywait__fail_cl(error, "clGetCommandQueueInfo")
                 : driver_of_device(device, driver);
}

int hywait__driver_of_event(cl_event event, struct hywait__driver **driver)
{
    cl_context context;
    cl_device_id devices[MAX_CONTEXT_DEVICES];
    cl_int error =
        hywait__cl.clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof context, &context, NULL);
    if (!error)
        error =
            hywait__cl.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL);
    return error ? hywait__fail_cl(error, "finding an event's device")
                 : driver_of_device(devices[0], driver);
}

enum hywait_driver_wait hywait__driver_wait(const struct hywait__driver *driver,
                                            const struct hywait__spec *spec)
{
    if (spec->driver_spins == HYWAIT__AUTO)
        return driver->wait;
    return spec->driver_spins == HYWAIT__YES ? HYWAIT_DRIVER_SPINS : HYWAIT_DRIVER_SLEEPS;
}

bool hywait__driver_calls_back(const struct hywait__driver *driver, const struct hywait__spec *spec)
{
    return spec->prompt_callbacks == HYWAIT__AUTO ? driver->prompt_callbacks
                                                  : spec->prompt_callbacks == HYWAIT__YES;
}

cl_int hywait__driver_query(struct hywait__driver *driver, cl_event event)
{
    bool on_trial =
        atomic_load_explicit(&driver->query_returns, memory_order_relaxed) == HYWAIT__UNPROVEN;
    int64_t before_ns = on_trial ? hywait__now() : 0;
    cl_int status;
    cl_int error = hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                             sizeof status, &status, NULL);
    if (error)
        return error == CL_OUT_OF_HOST_MEMORY ? HYWAIT__UNKNOWN : error;
    if (on_trial && hywait__now() - before_ns > SLOW_QUERY_NS) {
        if (++driver->slow_queries >= VOTES)
            driver->query_returns = HYWAIT__DISPROVEN;
    } else if (on_trial && status > CL_COMPLETE) {
        driver->query_returns = HYWAIT__PROVEN;
    }
    return status;
}

bool hywait__driver_block(struct hywait__driver *driver)
{
    bool counted = driver->status_moves == HYWAIT__UNPROVEN;
    if (counted)
        driver->blocked_threads++;
    return counted;
}

void hywait__driver_unblock(struct hywait__driver *driver, bool counted)
{
    if (!counted)
        return;
    driver->unblocked_ns = hywait__now();
    driver->blocked_threads--;
}

void hywait__driver_saw_progress(struct hywait__driver *driver, int64_t since_ns)
{
    if (driver->status_moves != HYWAIT__UNPROVEN || driver->blocked_threads ||
        driver->unblocked_ns > since_ns)
        return;
    driver->status_moves = HYWAIT__PROVEN;
    driver->stalls = 0;
    driver->patience_ns = hywait__max(driver->patience_ns, PROVEN_PATIENCE_NS);
}

void hywait__driver_saw_stall(struct hywait__driver *driver, int64_t polled_ns, int64_t blocked_ns)
{
    /* Slow work outlasts any patience only until the patience has grown past it. */
    driver->patience_ns = hywait__max(driver->patience_ns, 2 * (polled_ns + blocked_ns));
    if (blocked_ns > polled_ns / 2)
        driver->stalls = 0;
    else if (++driver->stalls >= 2 || blocked_ns < polled_ns / 1000)
        driver->status_moves = HYWAIT__DISPROVEN;
}

void hywait__driver_saw_wait(struct hywait__driver *driver, const struct hywait__trial *trial)
{
    /* Time off the core without a sleep was preemption, which tells nothing. */
    int64_t wall_ns = trial->never_slept ? trial->cpu_ns : trial->wall_ns;
    if (wall_ns < SHORTEST_TELLING_WAIT_NS)
        return;
    /* A spinning wait may sleep once on a lock, but nothing makes a sleeping one spin. */
    if (trial->cpu_ns > wall_ns / 2) {
        driver->wait = HYWAIT_DRIVER_SPINS;
        return;
    }
    driver->late_waits += trial->late_ns > LATE_WAKE_NS;
    if (++driver->sleeping_waits >= VOTES)
        driver->wait =
            2 * driver->late_waits > VOTES ? HYWAIT_DRIVER_WAKES_LATE : HYWAIT_DRIVER_SLEEPS;
}

cl_int hywait__driver_mark(struct hywait__driver *driver, cl_command_queue queue, cl_event *marker,
                           int64_t *excess_ns)
{
    int64_t before_ns = hywait__now();
    cl_int error = hywait__cl_waits()->clEnqueueMarkerWithWaitList(queue, 0, NULL, marker);
    if (error)
        return error;
    error = hywait__cl.clFlush(queue);
    if (error) {
        hywait__cl.clReleaseEvent(*marker);
        *marker = NULL;
        return error;
    }
    /* The least of late: it may creep up, but drops at once. */
    int64_t took_ns = hywait__now() - before_ns;
    int64_t warm_ns = atomic_load_explicit(&driver->marker_ns, memory_order_relaxed);
    warm_ns = warm_ns ? hywait__min(took_ns, warm_ns + warm_ns / 1024 + 1) : took_ns;
    atomic_store_explicit(&driver->marker_ns, warm_ns, memory_order_relaxed);
    if (excess_ns)
        *excess_ns = took_ns - warm_ns;
    return CL_SUCCESS;
}

void hywait__drivers_forget(void)
{
    for (struct hywait__driver *driver = atomic_load(&drivers); driver; driver = driver->next)
        recognise(driver);
}
