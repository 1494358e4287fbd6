/* Launching kernels, and playing those of kernels.h. Stray access fails, as it would on a GPU. */
#include "tools/simgpu/kernels.h"
#include "tools/simgpu/program.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_KERNEL_NS (1000000 * HYWAIT__SECOND)

static void write_ticks(cl_event event)
{
    if (event->command.kernel.word_count > 0)
        event->command.kernel.words[0] = event->command.kernel.values[0];
}

static void take_from_schedule(cl_event event)
{
    struct sim_command *command = &event->command;
    cl_uint *words = command->kernel.words;
    size_t count = command->kernel.word_count;
    if (count <= SIMGPU_SCHEDULE_TICKS || words[SIMGPU_SCHEDULE_LENGTH] == 0 ||
        words[SIMGPU_SCHEDULE_LENGTH] > count - SIMGPU_SCHEDULE_TICKS) {
        command->outcome = CL_OUT_OF_RESOURCES;
        return;
    }
    cl_uint place = words[SIMGPU_SCHEDULE_CURSOR]++ % words[SIMGPU_SCHEDULE_LENGTH];
    command->duration_ns = words[SIMGPU_SCHEDULE_TICKS + place];
}

static void transform(cl_event event)
{
    struct sim_command *command = &event->command;
    size_t first = command->kernel.first_item, count = command->kernel.item_count;
    if (first > command->kernel.word_count || count > command->kernel.word_count - first) {
        command->outcome = CL_OUT_OF_RESOURCES;
        return;
    }
    cl_uint *words = command->kernel.words;
    for (size_t id = first; id < first + count; id++)
        words[id] = words[id] * command->kernel.values[0] + command->kernel.values[1];
}

static void fail_some(struct sim_command *command)
{
    static uint64_t launches;
    if (sim.quirks.fail_every && ++launches % sim.quirks.fail_every == 0)
        command->outcome = CL_OUT_OF_RESOURCES;
}

/* Once for each cause, as a real program may have thousands of such kernels. */
static void warn_of_duration(bool *warned, const char *name, const char *cause)
{
    if (!*warned)
        fprintf(stderr, "%s: cannot tell how long kernel %s takes: %s\n", SIMGPU_PLATFORM_NAME,
                name, cause);
    *warned = true;
}

size_t sim_cast_kernel(struct sim_command *command, const char *name)
{
    static bool warned;
    size_t ticks_index = 0;
    const cl_uint *values = command->kernel.values;
    if (sim_starts_with(name, "busy_scheduled")) {
        command->on_start = take_from_schedule;
    } else if (sim_starts_with(name, "busy") || sim_starts_with(name, "failing")) {
        double items = sim_starts_with(name, "busy_sized") ? (double)command->kernel.item_count : 1;
        double ticks = values[0] * items;
        command->duration_ns = ticks < LONGEST_KERNEL_NS ? (int64_t)ticks : LONGEST_KERNEL_NS;
        command->on_end = write_ticks;
        ticks_index = 1;
        if (sim_starts_with(name, "failing") && (cl_int)values[1] < 0)
            command->outcome = (cl_int)values[1];
    } else if (sim_starts_with(name, "transform")) {
        command->duration_ns = values[2];
        command->on_end = transform;
        ticks_index = 3;
    } else {
        command->duration_ns = sim.costs.command_ns;
        if (!sim_starts_with(name, "empty"))
            warn_of_duration(&warned, name,
                             "it ends at once unless it is named and declared as "
                             "busy...(global uint *out, uint ns)");
    }
    fail_some(command);
    return ticks_index;
}

static struct sim_command describe_launch(cl_kernel kernel, size_t first_item, size_t item_count)
{
    static bool warned;
    const struct sim_argument *arguments = kernel->arguments;
    cl_mem memory = arguments[0].memory;
    size_t size = memory ? memory->size : sim_svm_room(kernel->program->context, arguments[0].svm);
    struct sim_command command = {
        .held = {memory},
        .kernel = {.words = memory ? (void *)memory->data : arguments[0].svm,
                   .word_count = size / sizeof(cl_uint),
                   .first_item = first_item,
                   .item_count = item_count,
                   .values = {arguments[1].word, arguments[2].word, arguments[3].word}}};
    if (kernel->signature->largest_request) {
        sim_cast_mailbox(&command, kernel->signature);
        fail_some(&command);
        return command;
    }
    size_t ticks_index = sim_cast_kernel(&command, kernel->signature->name);
    if (ticks_index && !arguments[ticks_index].has_word)
        warn_of_duration(&warned, kernel->signature->name,
                         "it ends at once, as its time in ns is not given by a 32-bit uint");
    return command;
}

static cl_int check_kernel(cl_kernel kernel, cl_context context)
{
    if (!sim_is(kernel, SIM_KERNEL))
        return CL_INVALID_KERNEL;
    if (kernel->program->context != context)
        return CL_INVALID_CONTEXT;
    for (cl_uint i = 0; i < kernel->signature->count && !kernel->signature->guessed; i++)
        if (!kernel->arguments[i].set)
            return CL_INVALID_KERNEL_ARGS;
    return CL_SUCCESS;
}

static cl_int check_sizes(cl_uint dimensions, const size_t *global, const size_t *local)
{
    if (dimensions < 1 || dimensions > 3)
        return CL_INVALID_WORK_DIMENSION;
    if (!global)
        return CL_INVALID_GLOBAL_WORK_SIZE;
    size_t group = 1;
    for (cl_uint i = 0; local && i < dimensions; i++) {
        if (local[i] > SIM_MAX_GROUP)
            return CL_INVALID_WORK_ITEM_SIZE;
        group *= local[i];
        if (local[i] == 0 || global[i] % local[i] != 0 || group > SIM_MAX_GROUP)
            return CL_INVALID_WORK_GROUP_SIZE;
    }
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global, const size_t *local,
                     SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    const struct sim_request *request = SIM_REQUEST(CL_COMMAND_NDRANGE_KERNEL, false);
    cl_int error = sim_check_request(request);
    if (error || (error = check_kernel(kernel, queue->context)) ||
        (error = check_sizes(dimensions, global, local)))
        return error;
    if (global[0] == 0)
        return sim_enqueue_nothing(request);
    struct sim_command command = describe_launch(kernel, offset ? offset[0] : 0, global[0]);
    return sim_enqueue(request, &command);
}

static cl_int launch_task(cl_command_queue queue, cl_kernel kernel, SIM_EVENT_PARAMETERS)
{
    return launch(queue, kernel, 1, NULL, &(size_t){1}, NULL, wait_count, wait_list, event);
}

void sim_serve_launches(cl_icd_dispatch *table)
{
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueTask = launch_task;
}
