/* Operations that hold their stream until the host has done something. */
#include "tools/simgpu/cuda/driver.h"

#include <stdlib.h>

#define HOST_FUNCTION_DELAY_NS (43 * HYWAIT__US) /* After a 100 us kernel on an H200. */
/* A store calls nobody, so in real time the driver's thread wakes this often to see it. */
#define POLL_NS (250 * HYWAIT__US)

static void call_host_function(void *argument)
{
    cl_event event = argument;
    const struct cuda_operation *operation = event->command.scratch;
    sim_lock();
    struct cuda_thread *thread = cuda_thread();
    bool cancelled = event->end_ns != SIM_NEVER;
    sim_unlock();
    thread->in_host_function = true;
    if (!cancelled)
        operation->host.function(operation->host.data);
    thread->in_host_function = false;
    SIM_CALL;
    sim_end_early(event, sim.now_ns);
    sim_drop(event);
}

static void start_host_function(cl_event event)
{
    event->command.open_ended = true;
    sim_hold(event);
    sim_schedule(SIM_CALLBACKS, event->start_ns + HOST_FUNCTION_DELAY_NS, call_host_function,
                 event);
    sim_need_driver_thread();
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    CHECK_VALUE(function);
    const struct cuda_operation operation = {.command = {.on_start = start_host_function},
                                             .needs_thread = true,
                                             .host = {function, data}};
    sim.counters.callbacks++;
    return cuda_submit(stream, &operation, false);
}

/* A wait for a value that its stream has reached. */
struct value_wait {
    LIST_ENTRY(value_wait) link;
    cl_event event;
};

static LIST_HEAD(, value_wait) value_waits;

static bool is_satisfied(const struct cuda_operation *operation)
{
    const struct cuda_span *span = &operation->mapped[0];
    if (cuda_room_at(span->start) < span->size)
        return true; /* It then ends, and faults. */
    uint32_t word = atomic_load((_Atomic uint32_t *)span->start), value = operation->wait.value;
    switch (operation->wait.comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int32_t)(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (word & value) != 0;
    default:
        return ~(word | value) != 0;
    }
}

static void poll_values(void)
{
    for (struct value_wait *wait = LIST_FIRST(&value_waits), *next = NULL; wait; wait = next) {
        next = LIST_NEXT(wait, link);
        if (wait->event->end_ns == SIM_NEVER && !is_satisfied(wait->event->command.scratch))
            continue;
        sim_end_early(wait->event, sim.now_ns);
        sim_drop(wait->event);
        LIST_REMOVE(wait, link);
        free(wait);
    }
}

static bool timer_is_set;
static void set_timer(void);

static void on_timer(SIM_IGNORED void *unused)
{
    SIM_CALL;
    timer_is_set = false;
    set_timer();
}

static void set_timer(void)
{
    if (timer_is_set || sim.simulated || LIST_EMPTY(&value_waits))
        return;
    timer_is_set = true;
    sim_schedule(SIM_CALLBACKS, sim.now_ns + POLL_NS, on_timer, NULL);
}

static void start_value_wait(cl_event event)
{
    struct value_wait *wait = sim_allocate(sizeof *wait);
    event->command.open_ended = true;
    wait->event = event;
    sim_hold(event);
    LIST_INSERT_HEAD(&value_waits, wait, link);
    sim.poll_memory = poll_values;
    set_timer();
    sim_need_driver_thread();
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                unsigned flags)
{
    CUDA_CALL;
    TRY(cuda_resolve(&stream));
    CHECK_VALUE(flags <= CU_STREAM_WAIT_VALUE_NOR && address % sizeof value == 0 &&
                cuda_room_at(cuda_pointer(address)) >= sizeof value);
    const struct cuda_operation operation = {.command = {.on_start = start_value_wait},
                                             .mapped = {{cuda_pointer(address), sizeof value}},
                                             .needs_thread = true,
                                             .wait = {value, flags}};
    return cuda_submit(stream, &operation, false);
}
