/* The scenarios suite: loops that real programs run, under the drop-in and without it. */
#include <CL/cl_ext.h>
#include <math.h>
#include <stdlib.h>

#include "tools/bench/stories.h"
#include "tools/devices/device.h"

#define US HYWAIT__US
#define MS HYWAIT__MS
#define STOCK "stock"
#define FIRST_WARM_UP 4
#define LEAST_TURNS 2

enum variant {
    VARIANT_STOCK,
    VARIANT_DROP_IN,
    VARIANT_BY_RULE, /* The drop-in, told from outside what the hints would have said. */
    VARIANT_LIBRARY
};

static const struct bench_method methods[] = {
    [VARIANT_STOCK] = {STOCK, .variant = VARIANT_STOCK},
    [VARIANT_DROP_IN] = {"drop-in", STOCK, .variant = VARIANT_DROP_IN, .drop_in = true},
    [VARIANT_BY_RULE] = {"drop-in/rule", STOCK, "power", .variant = VARIANT_BY_RULE,
                         .drop_in = true, .queue_rule = "kernel:busy_c=latency"},
    [VARIANT_LIBRARY] = {"library", STOCK, "balanced", .variant = VARIANT_LIBRARY},
};

struct scenario {
    const char *name;
    void (*play)(struct stage *stage);
    int64_t durations_ns[STAGE_MAX_QUEUES];
    double most_cpu, least_speed; /* Goals, where not 0. */
    int64_t host_work_ns;
    cl_queue_throttle_khr throttle;
    bool profiling;
    bool own_contexts; /* One for each queue. Only the library can wait across them. */
};

static const struct scenario scenarios[] = {
    {"long-event", story_wait_for_event, {100 * MS}, .most_cpu = 0.03, .least_speed = 0.995},
    {"long-finish", story_finish, {100 * MS}, .most_cpu = 0.03, .least_speed = 0.995},
    {"fetch-read", story_blocking_read, {15 * MS}, .most_cpu = 0.1, .least_speed = 0.99},
    {"fetch-map", story_blocking_map, {15 * MS}, .most_cpu = 0.1, .least_speed = 0.99},
    {"fetch-image", story_blocking_image_read, {15 * MS}, .most_cpu = 0.1, .least_speed = 0.99},
    {"fetch-finish", story_read_then_finish, {15 * MS}, .most_cpu = 0.1, .least_speed = 0.99},
    {"pageable-read", story_read_then_finish, {50 * MS}, .least_speed = 0.99},
    {"temporary", story_release_temporary, {15 * MS}, .most_cpu = 0.1, .least_speed = 0.99},
    {"throttle-low",
     story_finish,
     {20 * MS},
     .most_cpu = 0.1,
     .throttle = CL_QUEUE_THROTTLE_LOW_KHR},
    {"throttle-high",
     story_finish,
     {30 * US},
     .least_speed = 0.95,
     .throttle = CL_QUEUE_THROTTLE_HIGH_KHR},
    {"linked-plain", story_linked_queues, {5 * MS, 5 * MS}, .profiling = false},
    {"linked-profiling", story_linked_queues, {5 * MS, 5 * MS}, .profiling = true},
    {"host-work", story_work_between, {35 * MS}, .least_speed = 0.99, .host_work_ns = 2 * MS},
    {"any-of-three",
     story_wait_for_any,
     {80 * MS, 5 * MS, 40 * MS},
     .most_cpu = 0.05,
     .own_contexts = true},
};

static bool applies(enum variant variant, const struct scenario *scenario)
{
    return variant == VARIANT_STOCK || (variant == VARIANT_DROP_IN && !scenario->own_contexts) ||
           (variant == VARIANT_BY_RULE && scenario->throttle) ||
           (variant == VARIANT_LIBRARY && scenario->own_contexts);
}

static void add_goals(struct bench_plan *plan, const struct scenario *scenario, const char *method)
{
    const struct bench_goal goals[] = {
        {scenario->name, method, "cpu_share", scenario->most_cpu, false},
        {scenario->name, method, "speed_share", scenario->least_speed, true},
        {scenario->name, method, "cpu_of_stock_share", scenario->play == story_linked_queues,
         false},
        {scenario->name, method, "watched_added_ns", scenario->own_contexts ? 500e3 : 0, false},
    };
    for (size_t i = 0; i < BENCH_COUNT(goals); i++)
        if (goals[i].limit > 0)
            bench_add_goal(plan, goals[i]);
}

static void plan_scenarios(struct bench_plan *plan)
{
    for (size_t i = 0; i < BENCH_COUNT(methods); i++)
        bench_add_method(plan, methods[i]);
    for (const struct scenario *s = scenarios; s < scenarios + BENCH_COUNT(scenarios); s++) {
        bench_add_workload(plan, (struct bench_workload){s->name, .data = s,
                                                         .optional = plan->options.quick &&
                                                                     s->durations_ns[0] > 40 * MS});
        for (enum variant variant = VARIANT_DROP_IN; variant <= VARIANT_LIBRARY; variant++)
            if (applies(variant, s))
                add_goals(plan, s, methods[variant].name);
    }
}

/* NULL if the hint is refused. Stock drivers may not know hints, so only the drop-in gets them. */
static cl_command_queue create_queue(const struct bench_device *device,
                                     const struct scenario *scenario, enum variant variant)
{
    const cl_queue_properties hint[] = {CL_QUEUE_THROTTLE_KHR, scenario->throttle, 0};
    if (scenario->throttle && variant == VARIANT_DROP_IN)
        return opencl.clCreateCommandQueueWithProperties(device->context, device->id, hint, NULL);
    return bench_queue(device, scenario->profiling ? CL_QUEUE_PROFILING_ENABLE : 0);
}

/* NULL on a device without images. */
static cl_mem create_image(const struct bench_device *device, void *pixels)
{
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc layout = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                                  .image_width = STAGE_IMAGE_SIDE,
                                  .image_height = STAGE_IMAGE_SIDE};
    return opencl.clCreateImage(device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format,
                                &layout, pixels, NULL);
}

static void add_queue(struct stage *stage, const struct bench_cell *cell)
{
    const struct scenario *scenario = cell->workload->data;
    enum variant variant = (enum variant)cell->method->variant;
    size_t i = stage->count++;
    const struct bench_device device =
        scenario->own_contexts && i > 0 ? bench_reopen_device(cell->device) : *cell->device;
    int64_t duration_ns = llround((double)scenario->durations_ns[i] * cell->options->scale);
    stage->queues[i] = create_queue(&device, scenario, variant);
    stage->kernels[i] = scenario->throttle == CL_QUEUE_THROTTLE_HIGH_KHR
                            ? bench_named_kernel(&device, "busy_c", duration_ns)
                            : bench_kernel(&device, duration_ns);
    if (variant == VARIANT_LIBRARY)
        bench_check(hywait_attach(stage->queues[i], cell->method->policy, &stage->attached[i]),
                    "hywait_attach");
}

static struct stage *create_stage(const struct bench_cell *cell)
{
    const struct scenario *scenario = cell->workload->data;
    struct stage *stage = bench_allocate(1, sizeof *stage);
    while (stage->count < STAGE_MAX_QUEUES && scenario->durations_ns[stage->count])
        add_queue(stage, cell);
    stage->device = cell->device;
    stage->host_work_ns = scenario->host_work_ns;
    stage->fetched = bench_allocate(STAGE_BYTES, 1);
    stage->expected = bench_allocate(STAGE_BYTES, 1);
    for (size_t i = 0; i < STAGE_BYTES; i++)
        stage->expected[i] = (unsigned char)(1 + i % 251);
    stage->buffer = bench_buffer(cell->device, STAGE_BYTES, stage->expected);
    if (scenario->play == story_blocking_image_read)
        stage->image = create_image(cell->device, stage->expected);
    return stage;
}

static void release_stage(void *state)
{
    struct stage *stage = state;
    for (size_t i = 0; i < stage->count; i++) {
        if (stage->attached[i])
            hywait_detach(stage->attached[i]);
        if (stage->queues[i])
            opencl.clReleaseCommandQueue(stage->queues[i]);
        opencl.clReleaseKernel(stage->kernels[i]);
    }
    if (stage->image)
        opencl.clReleaseMemObject(stage->image);
    opencl.clReleaseMemObject(stage->buffer);
    free(stage->expected);
    free(stage->fetched);
    free(stage);
}

static void play(struct bench_cell *cell, const struct scenario *scenario, struct stage *stage)
{
    double turn_ns =
        (double)(scenario->durations_ns[0] + scenario->durations_ns[1]) * cell->options->scale;
    size_t turns = (size_t)fmax((double)cell->options->cell_ns / fmax(turn_ns, 20e3), LEAST_TURNS);
    for (int turn = 0; turn < (cell->round ? 1 : FIRST_WARM_UP); turn++)
        scenario->play(stage);

    stage->watched_ns = 0;
    struct bench_usage start = bench_usage_now();
    for (size_t turn = 0; turn < turns; turn++)
        scenario->play(stage);
    bench_emit_usage(&cell->sample, bench_usage_since(start), turns);
    if (stage->watched_ns)
        bench_emit(&cell->sample, "watched_ns", (double)stage->watched_ns / (double)turns);
    bench_check_cl(opencl.clFinish(stage->queues[0]), "clFinish");
}

static void measure(struct bench_cell *cell)
{
    const struct scenario *scenario = cell->workload->data;
    if (!applies((enum variant)cell->method->variant, scenario))
        return;
    if (!cell->state)
        cell->state = create_stage(cell);
    struct stage *stage = cell->state;
    if (!stage->queues[0])
        bench_skip(&cell->sample, "the driver refuses throttle hints");
    else if (scenario->play == story_blocking_image_read && !stage->image)
        bench_skip(&cell->sample, "the device has no images");
    else
        play(cell, scenario, stage);
}

static void compare(struct bench_sample *sample, const struct bench_sample *stock)
{
    bench_emit(sample, "speed_share",
               bench_metric(stock, "round_trip_ns") / bench_metric(sample, "round_trip_ns"));
    bench_emit(sample, "cpu_of_stock_share",
               bench_metric(sample, "cpu_ns") / bench_metric(stock, "cpu_ns"));
    bench_emit(sample, "watched_added_ns",
               bench_metric(sample, "watched_ns") - bench_metric(stock, "watched_ns"));
}

static const struct bench_column columns[] = {
    {"round_trip_ns", "a turn", format_duration, true},
    {"speed_share", "speed", format_percent, false},
    {"cpu_share", "CPU", format_percent, false},
    {"wakeups", "wake-ups a turn", format_number, false},
    {"watched_ns", "watched", format_duration, false},
    {0},
};

const struct bench_suite scenarios_suite = {
    .name = "scenarios",
    .summary = "Loops of real programs, under the drop-in and without it",
    .cell_ns = 100 * MS,
    .quick_cell_ns = 40 * MS,
    .columns = columns,
    .plan = plan_scenarios,
    .measure = measure,
    .release = release_stage,
    .compare = compare,
};
