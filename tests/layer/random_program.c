/*
 * layer_random DRIVER FIRST_SEED COUNT: runs seeded random programs, and prints for each a digest
 * of every byte and return code that it saw. DRIVER is "pocl", "listed" for the loader's first
 * device, or quirks of the simulated GPU.
 *
 * Threads share the queues, but each has a buffer of its own and orders its own commands, so the
 * digest does not depend on timing.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/model/work.h"
#include "tests/support/rig.h"
#include "tools/common/random.h"

#define MAX_THREADS 3
#define MAX_QUEUES 3
#define MAX_STEPS 12
#define WORDS 16
#define BYTES (WORDS * sizeof(cl_uint))
#define HANG_SECONDS 120

struct program {
    const struct rig *rig;
    cl_command_queue queues[MAX_QUEUES];
    bool in_order[MAX_QUEUES];
    size_t queue_count;
};

struct actor {
    const struct program *program;
    uint64_t random, digest;
    cl_mem buffer;
    cl_kernel kernel;
    cl_command_queue queue;
    bool in_order;
    cl_event last; /* Of its latest command; NULL if that has ended, or was made without one. */
    cl_event next;
    atomic_int callbacks_due;
    pthread_t thread;
};

static uint64_t pick(struct actor *actor, uint64_t choices)
{
    return random_next(&actor->random) % choices;
}

static void see(struct actor *actor, int64_t value)
{
    actor->digest = hywait__mix(actor->digest, (uint64_t)value);
}

static void see_words(struct actor *actor, const cl_uint *words)
{
    for (size_t i = 0; i < WORDS; i++)
        see(actor, words[i]);
}

/* The last three arguments of a command that follows the actor's latest. */
#define IN_TURN(actor)                                            \
    (actor)->last ? 1 : 0, (actor)->last ? &(actor)->last : NULL, \
        (actor)->in_order &&pick(actor, 2) ? NULL : &(actor)->next

static void advance(struct actor *actor, cl_int result)
{
    see(actor, result);
    if (actor->last)
        REQUIRE_OK(clReleaseEvent(actor->last));
    actor->last = actor->next;
    actor->next = NULL;
}

static void ensure_event(struct actor *actor)
{
    if (!actor->last)
        REQUIRE_OK(clEnqueueMarkerWithWaitList(actor->queue, 0, NULL, &actor->last));
}

static void finish(struct actor *actor)
{
    advance(actor, clFinish(actor->queue));
}

static void wait_for_last(struct actor *actor)
{
    ensure_event(actor);
    see(actor, clWaitForEvents(1, &actor->last));
    see(actor, rig_status(actor->last));
}

static void take_queue(struct actor *actor)
{
    size_t index = pick(actor, actor->program->queue_count);
    actor->queue = actor->program->queues[index];
    actor->in_order = actor->program->in_order[index];
}

static void launch_for(struct actor *actor, uint64_t ticks)
{
    cl_uint values[] = {(cl_uint)pick(actor, 1000) | 1, (cl_uint)pick(actor, 1000), (cl_uint)ticks};
    for (cl_uint i = 0; i < COUNT_OF(values); i++)
        see(actor, clSetKernelArg(actor->kernel, i + 1, sizeof *values, &values[i]));
    advance(actor, clEnqueueNDRangeKernel(actor->queue, actor->kernel, 1, NULL, &(size_t){WORDS},
                                          &(size_t){1}, IN_TURN(actor)));
}

static void launch(struct actor *actor)
{
    launch_for(actor, pick(actor, pick(actor, 6) ? 10 * US : 800 * US));
}

static void read_back(struct actor *actor)
{
    static const size_t origin[3] = {0}, region[3] = {BYTES / 2, 2, 1};
    cl_uint words[WORDS] = {0};
    cl_bool blocking = pick(actor, 4) != 0;
    if (pick(actor, 3))
        advance(actor, clEnqueueReadBuffer(actor->queue, actor->buffer, blocking, 0, BYTES, words,
                                           IN_TURN(actor)));
    else
        advance(actor, clEnqueueReadBufferRect(actor->queue, actor->buffer, blocking, origin,
                                               origin, region, 0, 0, 0, 0, words, IN_TURN(actor)));
    if (!blocking)
        (pick(actor, 2) ? finish : wait_for_last)(actor);
    see_words(actor, words);
}

static void switch_queue(struct actor *actor)
{
    ensure_event(actor);
    see(actor, clFlush(actor->queue));
    take_queue(actor);
    if (pick(actor, 2))
        read_back(actor);
    else
        launch(actor);
}

static void overwrite(struct actor *actor)
{
    cl_uint word = (cl_uint)pick(actor, 1000);
    size_t at = pick(actor, WORDS) * sizeof word;
    if (pick(actor, 2))
        advance(actor, clEnqueueWriteBuffer(actor->queue, actor->buffer, CL_TRUE, at, sizeof word,
                                            &word, IN_TURN(actor)));
    else
        advance(actor, clEnqueueFillBuffer(actor->queue, actor->buffer, &word, sizeof word, at,
                                           sizeof word, IN_TURN(actor)));
}

static void map_and_change(struct actor *actor)
{
    cl_int error = CL_SUCCESS;
    cl_uint *words =
        clEnqueueMapBuffer(actor->queue, actor->buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                           BYTES, IN_TURN(actor), &error);
    advance(actor, error);
    REQUIRE(words);
    see_words(actor, words);
    words[pick(actor, WORDS)]++;
    advance(actor, clEnqueueUnmapMemObject(actor->queue, actor->buffer, words, IN_TURN(actor)));
}

/* Enough in a row for the drop-in to learn whether their releases wait. */
static void use_temporaries(struct actor *actor)
{
    cl_mem own = actor->buffer;
    for (uint64_t left = 1 + pick(actor, 6); left > 0; left--) {
        cl_mem temporary = rig_buffer(actor->program->rig, BYTES, (cl_uint[WORDS]){0});
        see(actor, clSetKernelArg(actor->kernel, 0, sizeof temporary, &temporary));
        launch_for(actor, 400 * US);
        advance(actor, clEnqueueCopyBuffer(actor->queue, temporary, own, 0, 0, sizeof(cl_uint),
                                           IN_TURN(actor)));
        see(actor, clReleaseMemObject(temporary));
    }
    see(actor, clSetKernelArg(actor->kernel, 0, sizeof own, &own));
}

static void blunder(struct actor *actor)
{
    cl_uint words[WORDS];
    see(actor, clEnqueueReadBuffer(actor->queue, actor->buffer, CL_TRUE, 1 + pick(actor, BYTES),
                                   BYTES, words, 0, NULL, NULL));
    see(actor,
        clEnqueueWriteBuffer(actor->queue, actor->buffer, CL_TRUE, 0, BYTES, words, 1, NULL, NULL));
    see(actor, clWaitForEvents(0, NULL));
}

static void *complete_soon(void *event)
{
    rig_sleep(100 * US);
    REQUIRE_OK(clSetUserEventStatus(event, CL_COMPLETE));
    return NULL;
}

/* Holds the queue up with a user event, which this thread sets at once or another sets later. */
static void hold_up(struct actor *actor)
{
    pthread_t thread;
    cl_event gate = rig_user_event(actor->program->rig);
    cl_event both[] = {gate, actor->last};
    advance(actor,
            clEnqueueMarkerWithWaitList(actor->queue, actor->last ? 2 : 1, both, &actor->next));
    launch(actor);
    if (pick(actor, 2)) {
        blunder(actor);
        see(actor, clSetUserEventStatus(gate, CL_COMPLETE));
    } else {
        REQUIRE_OK(pthread_create(&thread, NULL, complete_soon, gate));
        read_back(actor);
        REQUIRE_OK(pthread_join(thread, NULL));
    }
    REQUIRE_OK(clReleaseEvent(gate));
}

static void count_callback(cl_event event, cl_int status, void *actor)
{
    REQUIRE(event && status == CL_COMPLETE);
    ((struct actor *)actor)->callbacks_due--;
}

static void ask_for_callback(struct actor *actor)
{
    ensure_event(actor);
    actor->callbacks_due++;
    see(actor, clSetEventCallback(actor->last, CL_COMPLETE, count_callback, actor));
}

/* On a queue of its own, as drivers differ in how far a failure spreads. */
static void fail(struct actor *actor)
{
    const struct rig *rig = actor->program->rig;
    cl_command_queue queue = rig_queue(rig, 0);
    cl_event gate = rig_user_event(rig), failed;
    bool on_device = rig->sim && pick(actor, 2);
    if (on_device)
        failed = rig_run_failing(rig, queue, (int64_t)pick(actor, 400 * US), CL_OUT_OF_RESOURCES);
    else
        REQUIRE_OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &failed));
    see(actor, clSetUserEventStatus(gate, -1 - (cl_int)pick(actor, 9)));
    if (on_device)
        see(actor, clEnqueueReadBuffer(queue, rig->out, CL_TRUE, 0, sizeof(cl_uint), &(cl_uint){0},
                                       1, &failed, NULL));
    see(actor, clWaitForEvents(2, (cl_event[]){failed, gate}));
    see(actor, rig_status(failed));
    see(actor, clFinish(queue));
    REQUIRE_OK(clReleaseEvent(failed) | clReleaseEvent(gate) | clReleaseCommandQueue(queue));
}

static void *act(void *argument)
{
    static void (*const steps[])(struct actor *) = {
        launch,       launch,    launch,    launch,           launch, launch,          read_back,
        read_back,    read_back, overwrite, map_and_change,   finish, wait_for_last,   switch_queue,
        switch_queue, blunder,   hold_up,   ask_for_callback, fail,   use_temporaries,
    };
    struct actor *actor = argument;
    actor->buffer = rig_buffer(actor->program->rig, BYTES, (cl_uint[WORDS]){1, 2, 3});
    actor->kernel = rig_kernel(actor->program->rig, "transform");
    REQUIRE_OK(clSetKernelArg(actor->kernel, 0, sizeof actor->buffer, &actor->buffer));
    take_queue(actor);
    for (uint64_t left = 1 + pick(actor, MAX_STEPS); left > 0; left--)
        steps[pick(actor, COUNT_OF(steps))](actor);
    read_back(actor);
    finish(actor);
    REQUIRE_OK(clReleaseKernel(actor->kernel) | clReleaseMemObject(actor->buffer));
    while (actor->callbacks_due > 0)
        rig_sleep(100 * US);
    see(actor, actor->callbacks_due);
    return NULL;
}

static bool is_platform(const struct rig *rig, const char *name)
{
    char platform[256];
    REQUIRE_OK(clGetPlatformInfo(rig->platform, CL_PLATFORM_NAME, sizeof platform, platform, NULL));
    return strstr(platform, name) != NULL;
}

/* Intel's runtime can deadlock by itself when several threads wait on one out-of-order queue. */
static bool can_reorder(const struct rig *rig, size_t threads)
{
    if (threads > 1 && is_platform(rig, "Intel"))
        return false;
    cl_command_queue_properties offered = 0;
    REQUIRE_OK(
        clGetDeviceInfo(rig->device, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL));
    return offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
}

static uint64_t run_program(const struct rig *rig, uint64_t random)
{
    struct program program = {.rig = rig, .queue_count = 1 + random_next(&random) % MAX_QUEUES};
    size_t actor_count = 1 + random_next(&random) % MAX_THREADS;
    /* Rusticl's blocking read locks its queue, even against the thread that would release it. */
    if (is_platform(rig, "rusticl"))
        actor_count = 1;
    for (size_t i = 0; i < program.queue_count; i++) {
        program.in_order[i] = random_next(&random) % 4 != 0 || !can_reorder(rig, actor_count);
        program.queues[i] =
            rig_queue(rig, program.in_order[i] ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    }
    struct actor actors[MAX_THREADS];
    for (size_t i = 0; i < actor_count; i++) {
        actors[i] = (struct actor){.program = &program, .random = random_next(&random)};
        REQUIRE_OK(pthread_create(&actors[i].thread, NULL, act, &actors[i]));
    }
    uint64_t digest = 0;
    for (size_t i = 0; i < actor_count; i++) {
        REQUIRE_OK(pthread_join(actors[i].thread, NULL));
        digest = hywait__mix(digest, actors[i].digest);
    }
    for (size_t i = 0; i < program.queue_count; i++)
        REQUIRE_OK(clReleaseCommandQueue(program.queues[i]));
    return digest;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    struct rig rig = strcmp(argv[1], "pocl") == 0     ? rig_open_pocl()
                     : strcmp(argv[1], "listed") == 0 ? rig_open_listed()
                                                      : rig_open(argv[1]);
    if (rig.sim)
        rig.sim->costs->callback_tick_ns = MS; /* Still late, but the test is quicker. */
    uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
    for (uint64_t seed = first; seed < first + count; seed++) {
        alarm(HANG_SECONDS);
        printf("seed %" PRIu64 ": %016" PRIx64 "\n", seed, run_program(&rig, seed));
        fflush(stdout);
    }
    rig_close(&rig);
    return EXIT_SUCCESS;
}
