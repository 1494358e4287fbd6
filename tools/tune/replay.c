#include "tools/tune/replay.h"

#include <error.h>
#include <math.h>

#include "engine/core/queue.h"
#include "engine/opencl/forget.h"
#include "engine/trace/trace.h"
#include "tools/tune/samples.h"

/* A policy can settle into different quirks by chance, so a short script is played repeatedly. */
#define MOST_TAKES 5
#define ENOUGH_WAITS 2000
#define ENOUGH_DEVICE_NS (4 * HYWAIT__SECOND)
#define TICKS_PER_ITEM INT64_C(1000000000)
/* A marker ends later than the work before it, by this share of its cost: 0.6 us on an H100. */
#define MARKER_LAG 0.25

static struct {
    const struct simgpu_control *control;
    const struct hywait__simulated_clock *clock;
    cl_device_id device;
    cl_context context;
    cl_kernel kernel;
    cl_mem out;
} gpu;

struct player {
    const struct script *script;
    cl_command_queue handle;
    hywait_queue *queue; /* NULL for the driver's own wait. */
    cl_event *events;    /* By cue. */
    double program_ns;
};

/* The simulated GPU has no reason to fail, so any failure is a fault of ours. */
static void check(int code)
{
    if (code)
        error(EXIT_FAILURE, 0, "the replay failed with code %d: %s", code, hywait_last_error());
}

struct simgpu_host replay_open(void)
{
    const char *source = "kernel void busy_sized(global uint *out, uint ticks) {}";
    unsetenv(SIMGPU_VARIABLE);
    unsetenv(HYWAIT__TRACE_VARIABLE); /* It may well name the file that is being read. */
    hywait__cl = *simgpu_dispatch();
    gpu.control = simgpu_control();
    gpu.clock = gpu.control->simulate(0);
    hywait__os_simulate(gpu.clock);

    cl_platform_id platform;
    cl_int code;
    check(hywait__cl.clGetPlatformIDs(1, &platform, NULL));
    check(hywait__cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &gpu.device, NULL));
    gpu.context = hywait__cl.clCreateContext(NULL, 1, &gpu.device, NULL, NULL, &code);
    check(code);
    cl_program program = hywait__cl.clCreateProgramWithSource(gpu.context, 1, &source, NULL, &code);
    check(code);
    check(hywait__cl.clBuildProgram(program, 0, NULL, "", NULL, NULL));
    gpu.kernel = hywait__cl.clCreateKernel(program, "busy_sized", &code);
    check(code);
    gpu.out = hywait__cl.clCreateBuffer(gpu.context, 0, sizeof(cl_uint), NULL, &code);
    check(code);
    check(hywait__cl.clSetKernelArg(gpu.kernel, 0, sizeof gpu.out, &gpu.out));
    return *gpu.control->host;
}

/* Recorded durations count from the enqueue's return, so they hold the launch already. */
static void set_stage(const struct script *script, uint64_t seed)
{
    static const char *const quirks[2][2] = {{"", "prompt-callbacks"},
                                             {"sleep-wait", "sleep-wait,prompt-callbacks"}};
    struct simgpu_costs *costs = gpu.control->costs;
    gpu.control->configure(quirks[script->queue->driver_sleeps][script->queue->prompt_callbacks]);
    *gpu.control->host = script->host;
    costs->enqueue_ns = script->costs.enqueue_ns;
    costs->flush_ns = script->costs.marker_ns / 3;
    costs->marker_ns = script->costs.marker_ns - costs->flush_ns;
    costs->event_ns = costs->launch_ns = 0;
    gpu.control->simulate(seed);
    hywait__forget();
}

static void open_queue(struct player *player, const char *policy)
{
    const struct recorded_queue *recorded = player->script->queue;
    cl_int code;
    player->handle = hywait__cl.clCreateCommandQueue(
        gpu.context, gpu.device, recorded->in_order ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        &code);
    check(code);
    if (!policy)
        return;
    check(hywait_attach(player->handle, policy, &player->queue));
    struct hywait__driver *driver = player->queue->driver;
    driver->wait = recorded->driver_sleeps ? HYWAIT_DRIVER_SLEEPS : HYWAIT_DRIVER_SPINS;
    driver->prompt_callbacks = recorded->prompt_callbacks ? HYWAIT__YES : HYWAIT__NO;
    driver->recognised = true;
}

static void play_enqueue(struct player *player, size_t index)
{
    const struct cue *cue = &player->script->cues[index];
    size_t items = (size_t)(cue->duration_ns / TICKS_PER_ITEM) + 1;
    cl_uint ticks = (cl_uint)((size_t)cue->duration_ns / items);
    cl_event event = NULL;
    check(hywait__cl.clSetKernelArg(gpu.kernel, 1, sizeof ticks, &ticks));
    check(hywait__cl.clEnqueueNDRangeKernel(
        player->handle, gpu.kernel, 1, NULL, &items, NULL, 0, NULL,
        cue->keeps_event || cue->command->has_event ? &event : NULL));
    if (player->queue)
        hywait__queue_note(player->queue, &cue->command->work, event);
    if (cue->keeps_event)
        player->events[index] = event;
    else if (event)
        hywait__cl.clReleaseEvent(event);
}

/* The engine's own code takes no simulated time, so its recorded time is added. */
static void wait_in_engine(const struct player *player, cl_event event)
{
    const struct call_costs *costs = &player->script->costs;
    uint64_t blocked = gpu.control->counters().blocked;
    gpu.control->work(costs->setup_ns);
    check(event ? hywait_wait(event, HYWAIT_FOREVER, NULL, NULL)
                : hywait_finish(player->queue, HYWAIT_FOREVER, NULL));
    bool saw_marker = !event && gpu.control->counters().blocked == blocked;
    gpu.control->work(costs->return_ns +
                      (saw_marker ? llround(MARKER_LAG * (double)costs->marker_ns) : 0));
}

static void play_wait(const struct player *player, const struct cue *cue)
{
    cl_event event = player->events[cue->awaited];
    if (player->queue)
        wait_in_engine(player, event);
    else
        check(event ? hywait__cl.clWaitForEvents(1, &event) : hywait__cl.clFinish(player->handle));
    if (event)
        hywait__cl.clReleaseEvent(event);
}

static struct performance totals(const struct player *player)
{
    struct simgpu_counters counters = gpu.control->counters();
    /* Recorded times hold a poll and the clock readings around a sleep, which are charged again. */
    int64_t charged_ns = 3 * gpu.control->costs->query_ns + 4 * gpu.control->costs->clock_ns;
    double awake_ns = player->queue ? (double)(player->script->costs.awake_ns - charged_ns) : 0;
    return (struct performance){(double)gpu.clock->now_ns(),
                                (double)(gpu.clock->cpu_ns() + counters.driver_cpu_ns) +
                                    awake_ns * (double)counters.wakeups - player->program_ns,
                                .wakeups = (double)counters.wakeups};
}

static struct performance play(struct player *player, size_t warm_up)
{
    const struct script *script = player->script;
    struct performance start = totals(player);
    for (size_t i = 0, waits = 0; i < script->count; i++) {
        gpu.control->work(script->cues[i].gap_ns);
        player->program_ns += (double)script->cues[i].gap_ns;
        if (script->cues[i].command) {
            play_enqueue(player, i);
            continue;
        }
        play_wait(player, &script->cues[i]);
        if (++waits == warm_up)
            start = totals(player);
    }
    check(hywait__cl.clFinish(player->handle));
    struct performance end = totals(player);
    double waits = (double)(script->waits - warm_up);
    double period_ns = (end.period_ns - start.period_ns) / waits;
    return (struct performance){period_ns,
                                fmin(fmax(end.cpu_ns - start.cpu_ns, 0) / waits, period_ns),
                                .wakeups = (end.wakeups - start.wakeups) / waits};
}

static struct performance take(const struct script *script, const char *policy, size_t warm_up,
                               uint64_t seed)
{
    struct player player = {script, .events = tune_allocate(script->count, sizeof(cl_event))};
    set_stage(script, seed);
    open_queue(&player, policy);
    struct performance performance = play(&player, warm_up);
    hywait_detach(player.queue);
    hywait__cl.clReleaseCommandQueue(player.handle);
    free(player.events);
    return performance;
}

struct performance replay(const struct script *script, const char *policy, size_t warm_up)
{
    int64_t takes = hywait__min(ENOUGH_WAITS / (int64_t)script->waits,
                                ENOUGH_DEVICE_NS / (script->device_ns + 1));
    takes = hywait__min(hywait__max(takes, 1), MOST_TAKES);
    double periods_ns[MOST_TAKES], cpus_ns[MOST_TAKES], wakeups[MOST_TAKES];
    for (int64_t seed = 0; seed < takes; seed++) {
        struct performance one = take(script, policy, warm_up, (uint64_t)seed);
        periods_ns[seed] = one.period_ns;
        cpus_ns[seed] = one.cpu_ns;
        wakeups[seed] = one.wakeups;
    }
    return (struct performance){samples_quantile(periods_ns, (size_t)takes, 0.5),
                                samples_quantile(cpus_ns, (size_t)takes, 0.5),
                                samples_quantile(wakeups, (size_t)takes, 0.5),
                                samples_half_range(periods_ns, (size_t)takes),
                                samples_half_range(cpus_ns, (size_t)takes)};
}
