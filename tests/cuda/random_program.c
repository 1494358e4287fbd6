/*
 * cuda_random ROUTE FIRST_SEED COUNT: runs seeded random programs on CUDA's driver API, and prints
 * for each a digest of every byte and return code that it saw. ROUTE is as in routes.h.
 *
 * Threads share the streams, but each has memory of its own and orders its own work, so the digest
 * does not depend on timing. Each also works out on the host what its memory must hold.
 */
#include "tests/cuda/routes.h"
#include "tools/common/random.h"
#include "tools/simgpu/cuda/kernels_ptx.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_THREADS 2
#define CREATED_STREAMS 4
#define MAX_STEPS 24
#define WORDS 16
#define BYTES (WORDS * sizeof(uint32_t))
#define FLOOD_LAUNCHES 1100 /* More than a stream has room for. */
#define HANG_SECONDS 120

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition) require(__LINE__, #condition, !(condition))
#define OK(call) require(__LINE__, #call, (int)cu->call)

/* What is legal only while no other thread's step forbids it. */
enum licence {
    UNSAFE_CALL = 1,   /* Forbidden by a capture in global mode. */
    LEGACY_STREAM = 2, /* By a capture of a blocking stream. */
    CONTEXT_WAIT = 4,  /* By any capture. */
    HELD_STREAM = 8,   /* By a flood: the holder's own launch could find no room. */
    LICENCES = 4       /* How many. */
};

struct program {
    CUcontext context;
    CUfunction transform, failing;
    CUstream streams[CREATED_STREAMS + 3]; /* Then the three names of default streams. */
    pthread_rwlock_t licences[LICENCES];
};

/* data = data * a + b */
struct change {
    uint32_t a, b;
};

struct actor {
    struct program *program;
    uint64_t random, digest;
    CUstreamCaptureMode mode;
    unsigned licences; /* Those that it holds. */
    CUstream stream;   /* All its work so far is ordered before this stream's next. */
    CUevent event;
    CUdeviceptr data;
    uint32_t *pinned;
    uint32_t expected[WORDS];
    CUgraphExec graph;
    struct change graph_change;
    uint32_t graph_output[WORDS];
    pthread_t thread;
};

static const struct cuda_calls *cu;

static void require(int line, const char *what, int fault)
{
    if (!fault)
        return;
    fprintf(stderr, "%s:%d: %s failed with %d\n", __FILE__, line, what, fault);
    abort();
}

static unsigned pick(struct actor *actor, uint64_t choices)
{
    return (unsigned)(random_next(&actor->random) % choices);
}

static void see(struct actor *actor, uint64_t value)
{
    actor->digest = random_next(&(uint64_t){actor->digest ^ value});
}

static void see_data(struct actor *actor, const uint32_t *words)
{
    REQUIRE(memcmp(words, actor->expected, BYTES) == 0);
    for (size_t i = 0; i < WORDS; i++)
        see(actor, words[i]);
}

/* Once in each step, and always in one order, so that threads cannot deadlock here. */
static void take_licences(struct actor *actor, unsigned used, unsigned forbidden)
{
    if (actor->mode != CU_STREAM_CAPTURE_MODE_GLOBAL)
        used &= ~(unsigned)UNSAFE_CALL;
    if (!actor->stream || actor->stream == CU_STREAM_LEGACY)
        used |= LEGACY_STREAM;
    for (unsigned i = 0; i < LICENCES; i++) {
        if (forbidden >> i & 1)
            pthread_rwlock_wrlock(&actor->program->licences[i]);
        else if (used >> i & 1)
            pthread_rwlock_rdlock(&actor->program->licences[i]);
    }
    actor->licences = used | forbidden;
}

static void return_licences(struct actor *actor)
{
    for (unsigned i = 0; i < LICENCES; i++)
        if (actor->licences >> i & 1)
            pthread_rwlock_unlock(&actor->program->licences[i]);
    actor->licences = 0;
}

static void expect(struct actor *actor, struct change change)
{
    for (size_t i = 0; i < WORDS; i++)
        actor->expected[i] = actor->expected[i] * change.a + change.b;
}

static struct change launch_for(struct actor *actor, CUstream stream, unsigned duration_ns)
{
    struct change change = {.a = 2 * pick(actor, 500) + 1};
    change.b = pick(actor, 1000);
    void *arguments[] = {&actor->data, &change.a, &change.b, &duration_ns};
    const CUlaunchConfig config = {1, 1, 1, WORDS, 1, 1, 0, stream, NULL, 0};
    CUfunction function = actor->program->transform;
    if (pick(actor, 2))
        OK(cuLaunchKernel(function, 1, 1, 1, WORDS, 1, 1, 0, stream, arguments, NULL));
    else
        OK(cuLaunchKernelEx(&config, function, arguments, NULL));
    return change;
}

static struct change launch_on(struct actor *actor, CUstream stream)
{
    static const unsigned durations_ns[] = {0, 20000, 150000, 400000, 400000, 1500000};
    return launch_for(actor, stream, durations_ns[pick(actor, COUNT_OF(durations_ns))]);
}

static void launch(struct actor *actor)
{
    expect(actor, launch_on(actor, actor->stream));
}

static void order(CUstream first, CUstream second, CUevent event)
{
    OK(cuEventRecord(event, first));
    OK(cuStreamWaitEvent(second, event, 0));
}

static void move_to(struct actor *actor, CUstream stream)
{
    order(actor->stream, stream, actor->event);
    actor->stream = stream;
}

static void switch_stream(struct actor *actor)
{
    move_to(actor, actor->program->streams[pick(actor, COUNT_OF(actor->program->streams))]);
}

static void wait_for_stream(struct actor *actor)
{
    unsigned way = pick(actor, 5);
    if (way < 2) {
        OK(cuStreamSynchronize(actor->stream));
        return;
    }
    OK(cuEventRecord(actor->event, actor->stream));
    if (way < 4)
        OK(cuEventSynchronize(actor->event));
    else
        while (cu->cuEventQuery(actor->event) == CUDA_ERROR_NOT_READY)
            usleep(50);
    OK(cuEventQuery(actor->event));
}

static void fetch_to_pinned(struct actor *actor)
{
    memset(actor->pinned, 0, BYTES);
    OK(cuMemcpyDtoHAsync_v2(actor->pinned, actor->data, BYTES, actor->stream));
}

static void read_to_pinned(struct actor *actor)
{
    fetch_to_pinned(actor);
    wait_for_stream(actor);
    see_data(actor, actor->pinned);
}

static void read_after_context_wait(struct actor *actor)
{
    fetch_to_pinned(actor);
    if (pick(actor, 2))
        OK(cuCtxSynchronize());
    else
        OK(cuCtxSynchronize_v2(actor->program->context));
    see_data(actor, actor->pinned);
}

/* It waits, and yet is legal during another thread's capture. */
static void read_to_pageable(struct actor *actor)
{
    uint32_t words[WORDS] = {0};
    if (pick(actor, 2))
        OK(cuMemcpyDtoHAsync_v2(words, actor->data, BYTES, actor->stream));
    else
        OK(cuMemcpyAsync((uintptr_t)words, actor->data, BYTES, actor->stream));
    see_data(actor, words);
}

static void copy_synchronously(struct actor *actor)
{
    uint32_t pageable[WORDS] = {0};
    uint32_t *words = pick(actor, 2) ? pageable : actor->pinned;
    move_to(actor, NULL);
    if (pick(actor, 2))
        OK(cuMemcpyDtoH_v2(words, actor->data, BYTES));
    else
        OK(cuMemcpy((uintptr_t)words, actor->data, BYTES));
    see_data(actor, words);
    (void)launch_on(actor, NULL); /* The copy undoes it, if it comes after it. */
    OK(cuMemcpyHtoD_v2(actor->data, words, BYTES));
}

static void overwrite(struct actor *actor)
{
    uint32_t words[WORDS];
    expect(actor, (struct change){0, pick(actor, UINT32_MAX)});
    memcpy(words, actor->expected, BYTES);
    if (pick(actor, 2))
        OK(cuMemcpyHtoDAsync_v2(actor->data, words, BYTES, actor->stream));
    else
        OK(cuMemsetD32Async(actor->data, words[0], WORDS, actor->stream));
}

/* Only the free waits for the last copy. */
static void use_temporaries(struct actor *actor)
{
    CUdeviceptr device = 0;
    void *host = NULL;
    OK(cuMemAlloc_v2(&device, BYTES));
    OK(cuMemAllocHost_v2(&host, BYTES));
    launch(actor);
    OK(cuMemcpyDtoDAsync_v2(device, actor->data, BYTES, actor->stream));
    OK(cuMemcpyDtoHAsync_v2(host, device, BYTES, actor->stream));
    fetch_to_pinned(actor);
    bool device_first = pick(actor, 2);
    REQUIRE(!(device_first ? cu->cuMemFree_v2(device) : cu->cuMemFreeHost(host)));
    see_data(actor, actor->pinned);
    REQUIRE(!(device_first ? cu->cuMemFreeHost(host) : cu->cuMemFree_v2(device)));
}

/* The stream and the event are destroyed with their work pending. */
static void use_passing_stream(struct actor *actor)
{
    CUstream stream = NULL;
    CUevent event = NULL;
    OK(cuStreamCreateWithPriority(&stream, pick(actor, 2), -1));
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    order(actor->stream, stream, event);
    expect(actor, launch_on(actor, stream));
    order(stream, actor->stream, event);
    OK(cuEventDestroy_v2(event));
    OK(cuStreamDestroy_v2(stream));
}

static void see_pinned(void *argument)
{
    struct actor *actor = argument;
    see_data(actor, actor->pinned);
    actor->pinned[0]++;
}

static void call_host(struct actor *actor)
{
    fetch_to_pinned(actor);
    OK(cuLaunchHostFunc(actor->stream, see_pinned, actor));
    OK(cuStreamSynchronize(actor->stream));
    REQUIRE(actor->pinned[0] == actor->expected[0] + 1);
}

/* None of these calls may wait for the stream, which only this thread can release. */
static void hold_stream(struct actor *actor)
{
    _Atomic uint32_t *word = (_Atomic uint32_t *)&actor->pinned[WORDS];
    OK(cuStreamWaitValue32_v2(actor->stream, (uintptr_t)word, *word + 1, CU_STREAM_WAIT_VALUE_GEQ));
    launch(actor);
    fetch_to_pinned(actor);
    OK(cuEventRecord(actor->event, actor->stream));
    usleep(pick(actor, 500));
    see(actor, cu->cuStreamQuery(actor->stream));
    see(actor, cu->cuEventQuery(actor->event));
    see(actor, cu->cuMemcpyDtoHAsync_v2(&(uint32_t){0}, actor->data, 0, actor->stream));
    see(actor, cu->cuMemFree_v2(0));
    ++*word;
    OK(cuEventSynchronize(actor->event));
    see_data(actor, actor->pinned);
}

static void flood(struct actor *actor)
{
    if (pick(actor, 8))
        return;
    take_licences(actor, UNSAFE_CALL, HELD_STREAM);
    expect(actor, launch_for(actor, actor->stream, 5000000));
    for (int i = 0; i < FLOOD_LAUNCHES; i++)
        expect(actor, launch_for(actor, actor->stream, 5000));
    wait_for_stream(actor);
}

static void blunder(struct actor *actor)
{
    uint32_t words[2 * WORDS];
    see(actor, cu->cuEventSynchronize(NULL));
    see(actor, cu->cuEventRecord(NULL, actor->stream));
    see(actor, cu->cuMemFree_v2(actor->data + 4));
    see(actor, cu->cuMemHostUnregister(words));
    see(actor, cu->cuMemcpyDtoHAsync_v2(words, actor->data, sizeof words, actor->stream));
    see(actor, cu->cuMemcpyDtoHAsync_v2(NULL, actor->data, BYTES, actor->stream));
    see(actor, cu->cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, actor->stream, NULL, NULL));
    see(actor, cu->cuLaunchKernel(actor->program->transform, 1, 1, 1, 1, 1, 1, 0, actor->stream,
                                  NULL, NULL));
    see(actor, cu->cuGraphLaunch(NULL, actor->stream));
    OK(cuCtxPopCurrent_v2(NULL));
    see(actor, cu->cuStreamSynchronize(NULL));
    see(actor, cu->cuCtxSynchronize());
    OK(cuCtxPushCurrent_v2(actor->program->context));
}

static struct change capture_work(struct actor *actor, CUstream origin, CUstream branch,
                                  CUevent event)
{
    struct change first = launch_on(actor, origin);
    order(origin, branch, event);
    struct change second = launch_on(actor, branch);
    usleep(pick(actor, 1500)); /* The other thread gets to act meanwhile. */
    order(branch, origin, event);
    OK(cuMemcpyDtoHAsync_v2(actor->graph_output, actor->data, BYTES, origin));
    return (struct change){first.a * second.a, first.b * second.a + second.b};
}

static CUresult spoil_capture(struct actor *actor, CUstream origin, CUevent event)
{
    switch (pick(actor, 4)) {
    case 0:
        return cu->cuStreamSynchronize(origin);
    case 1:
        return cu->cuEventSynchronize(event);
    case 2:
        return cu->cuCtxSynchronize();
    default:
        return cu->cuStreamQuery(origin);
    }
}

static void replace_graph(struct actor *actor, CUgraph graph, struct change change)
{
    if (actor->graph)
        OK(cuGraphExecDestroy(actor->graph));
    OK(cuGraphInstantiateWithFlags(&actor->graph, graph, 0));
    OK(cuGraphDestroy(graph));
    actor->graph_change = change;
}

static void capture(struct actor *actor)
{
    CUstreamCaptureMode mode = pick(actor, 2) ? CU_STREAM_CAPTURE_MODE_GLOBAL : pick(actor, 3);
    bool blocking = pick(actor, 3) == 0, spoilt = pick(actor, 6) == 0;
    unsigned forbidden = CONTEXT_WAIT | (blocking ? LEGACY_STREAM : 0);
    take_licences(actor, 0, forbidden | (mode == CU_STREAM_CAPTURE_MODE_GLOBAL ? UNSAFE_CALL : 0));
    CUstream created[2];
    CUevent event = NULL;
    CUgraph graph = NULL;
    OK(cuStreamCreate(&created[0], blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&created[1], CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CUstream origin = blocking && pick(actor, 2) ? CU_STREAM_PER_THREAD : created[0];
    OK(cuStreamBeginCapture_v2(origin, mode));
    struct change change = capture_work(actor, origin, created[1], event);
    if (spoilt)
        see(actor, spoil_capture(actor, origin, event));
    see(actor, cu->cuStreamEndCapture(origin, &graph));
    REQUIRE(spoilt == !graph);
    if (graph)
        replace_graph(actor, graph, change);
    OK(cuEventDestroy_v2(event));
    OK(cuStreamDestroy_v2(created[0]));
    OK(cuStreamDestroy_v2(created[1]));
}

static void launch_graph(struct actor *actor)
{
    for (unsigned left = actor->graph ? 1 + pick(actor, 3) : 0; left > 0; left--) {
        OK(cuGraphLaunch(actor->graph, actor->stream));
        expect(actor, actor->graph_change);
        wait_for_stream(actor);
        see_data(actor, actor->graph_output);
    }
}

#define TAKES_ITS_OWN UINT32_MAX

static const struct step {
    void (*run)(struct actor *actor);
    unsigned weight;
    unsigned licences;
} steps[] = {{launch, 8, 0},
             {switch_stream, 3, LEGACY_STREAM},
             {read_to_pinned, 3, UNSAFE_CALL},
             {read_to_pageable, 3, 0},
             {read_after_context_wait, 1, UNSAFE_CALL | CONTEXT_WAIT},
             {copy_synchronously, 2, UNSAFE_CALL | LEGACY_STREAM},
             {overwrite, 1, 0},
             {use_temporaries, 1, UNSAFE_CALL},
             {use_passing_stream, 1, 0},
             {call_host, 1, UNSAFE_CALL},
             {hold_stream, 1, UNSAFE_CALL | HELD_STREAM},
             {blunder, 1, UNSAFE_CALL},
             {launch_graph, 3, UNSAFE_CALL},
             {capture, 2, TAKES_ITS_OWN},
             {flood, 1, TAKES_ITS_OWN}};

static void take_step(struct actor *actor)
{
    unsigned total = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        total += steps[i].weight;
    const struct step *step = steps;
    for (unsigned place = pick(actor, total); place >= step->weight; step++)
        place -= step->weight;
    if (step->licences != TAKES_ITS_OWN)
        take_licences(actor, step->licences, 0);
    step->run(actor);
    return_licences(actor);
}

static void *act(void *argument)
{
    struct actor *actor = argument;
    actor->mode = pick(actor, 2) ? CU_STREAM_CAPTURE_MODE_GLOBAL : pick(actor, 3);
    CUstreamCaptureMode mode = actor->mode;
    OK(cuCtxSetCurrent(actor->program->context));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    take_licences(actor, UNSAFE_CALL, 0);
    OK(cuEventCreate(&actor->event, pick(actor, 4)));
    OK(cuMemAlloc_v2(&actor->data, BYTES));
    OK(cuMemHostAlloc((void **)&actor->pinned, 2 * BYTES, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemsetD8_v2(actor->data, 0, BYTES));
    switch_stream(actor);
    return_licences(actor);

    for (unsigned left = 1 + pick(actor, MAX_STEPS); left > 0; left--)
        take_step(actor);

    take_licences(actor, UNSAFE_CALL, 0);
    read_to_pinned(actor);
    if (actor->graph)
        OK(cuGraphExecDestroy(actor->graph));
    return_licences(actor);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    REQUIRE(mode == actor->mode);
    return NULL; /* The rest ends with the context. */
}

static CUresult wait_somehow(struct actor *actor)
{
    uint32_t word = 0;
    switch (pick(actor, 5)) {
    case 0:
        return cu->cuStreamSynchronize(actor->stream);
    case 1:
        cu->cuEventRecord(actor->event, actor->stream); /* The kernel may have failed by now. */
        return cu->cuEventSynchronize(actor->event);
    case 2:
        return cu->cuMemcpyDtoHAsync_v2(&word, actor->data, sizeof word, actor->stream);
    case 3:
        return cu->cuMemFreeHost(actor->pinned);
    default:
        return cu->cuCtxSynchronize();
    }
}

static void fail(struct actor *actor)
{
    void *arguments[] = {&actor->data, &(unsigned){400000}, &(int){-1}};
    OK(cuLaunchKernel(actor->program->failing, 1, 1, 1, 1, 1, 1, 0, actor->stream, arguments,
                      NULL));
    for (int i = 0; i < 3; i++)
        REQUIRE(wait_somehow(actor) == CUDA_ERROR_LAUNCH_FAILED);
}

static void open_program(struct program *program, bool primary, uint64_t *random)
{
    static const unsigned schedules[] = {CU_CTX_SCHED_AUTO, CU_CTX_SCHED_AUTO, CU_CTX_SCHED_SPIN,
                                         CU_CTX_SCHED_YIELD, CU_CTX_SCHED_BLOCKING_SYNC};
    unsigned flags = schedules[random_next(random) % COUNT_OF(schedules)];
    CUmodule module = NULL;
    if (primary) {
        OK(cuDevicePrimaryCtxSetFlags_v2(0, flags));
        OK(cuDevicePrimaryCtxRetain(&program->context, 0));
        OK(cuCtxSetCurrent(program->context));
    } else {
        OK(cuCtxCreate_v2(&program->context, flags, 0));
    }
    OK(cuModuleLoadData(&module, SIMCUDA_KERNEL_PTX));
    OK(cuModuleGetFunction(&program->transform, module, "transform"));
    OK(cuModuleGetFunction(&program->failing, module, "failing"));
    for (unsigned i = 0; i < CREATED_STREAMS; i++)
        OK(cuStreamCreate(&program->streams[i], i % 2));
    program->streams[CREATED_STREAMS + 1] = CU_STREAM_LEGACY;
    program->streams[CREATED_STREAMS + 2] = CU_STREAM_PER_THREAD;
    for (size_t i = 0; i < LICENCES; i++)
        pthread_rwlock_init(&program->licences[i], NULL);
}

static void close_program(struct program *program, bool primary, bool reset)
{
    if (primary && reset)
        OK(cuDevicePrimaryCtxReset_v2(0));
    if (primary)
        OK(cuDevicePrimaryCtxRelease_v2(0));
    else
        OK(cuCtxDestroy_v2(program->context));
    OK(cuCtxSetCurrent(NULL));
    for (size_t i = 0; i < LICENCES; i++)
        pthread_rwlock_destroy(&program->licences[i]);
}

static uint64_t run_program(uint64_t random)
{
    struct program program = {0};
    struct actor actors[MAX_THREADS];
    bool primary = random_next(&random) % 2;
    size_t actor_count = random_next(&random) % 4 ? MAX_THREADS : 1;
    open_program(&program, primary, &random);
    for (size_t i = 0; i < actor_count; i++) {
        actors[i] = (struct actor){.program = &program, .random = random_next(&random)};
        REQUIRE(pthread_create(&actors[i].thread, NULL, act, &actors[i]) == 0);
    }
    uint64_t digest = 0;
    for (size_t i = 0; i < actor_count; i++) {
        REQUIRE(pthread_join(actors[i].thread, NULL) == 0);
        digest = random_next(&digest) ^ actors[i].digest;
    }
    /* NVIDIA promises nothing more to a process after a failure. */
    if (random_next(&random) % 4 == 0 && cuda_is_simulated())
        fail(&actors[0]);
    close_program(&program, primary, random_next(&random) % 2);
    return digest;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s link|dlsym|proc-address FIRST_SEED COUNT\n", argv[0]);
        return EXIT_FAILURE;
    }
    static struct cuda_calls calls[2];
    calls[0] = reach_cuda(argv[1], false);
    calls[1] = reach_cuda(argv[1], true);
    REQUIRE(calls[0].cuInit(0) == CUDA_SUCCESS);
    uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
    for (uint64_t seed = first; seed < first + count; seed++) {
        cu = &calls[seed % 2];
        alarm(HANG_SECONDS);
        printf("seed %" PRIu64 ": %016" PRIx64 "\n", seed, run_program(seed));
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
