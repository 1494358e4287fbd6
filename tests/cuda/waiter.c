#include "tests/cuda/waiter.h"

#include "engine/cuda/copy_shapes.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_NS (20 * SECOND)
#define SLEEPS 3
#define MOST_POLLS_PER_SLEEP 4
#define LARGE_BYTES ((size_t)64 << 20)

struct cuda_calls cu;

/* Or each test would linger for a second. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}

static uint32_t fetched[WORDS], registered[WORDS];
static char large[LARGE_BYTES];
static CUdeviceptr spare;
static void *spare_pinned;

static struct {
    const struct wait *wait;
    CUstream stream;
    pthread_t thread;
    atomic_int id; /* Set just before the call. */
    atomic_bool returned, was_released;
    CUresult result;
} waiter;

#define DATA ((const void *)(uintptr_t)the.data) // NOLINT(performance-no-int-to-ptr)
#define PLANE                                                                               \
    (const void *)&(struct copy_2d)                                                         \
    {                                                                                       \
        {.type = CU_MEMORYTYPE_DEVICE, .device = DATA, .pitch = BYTES / 2},                 \
            {.type = CU_MEMORYTYPE_HOST, .host = fetched, .pitch = BYTES / 2}, BYTES / 2, 2 \
    }
#define BOX_SIDE .pitch = BYTES / 4, .height = 2
#define BOX                                                                          \
    (const void *)&(struct copy_3d)                                                  \
    {                                                                                \
        {.type = CU_MEMORYTYPE_DEVICE, .device = DATA, BOX_SIDE},                    \
            {.type = CU_MEMORYTYPE_HOST, .host = fetched, BOX_SIDE}, BYTES / 4, 2, 2 \
    }

static CUresult upload_much(CUstream stream)
{
    CUdeviceptr to;
    REQUIRE(cu.cuMemAlloc_v2(&to, LARGE_BYTES) == CUDA_SUCCESS);
    return cu.cuMemcpyHtoDAsync_v2(to, large, LARGE_BYTES, stream);
}

/* X(name, fetches, on_own_stream, call) */
/* clang-format off */
#define WAITS(X) \
    X(stream, false, false, cu.cuStreamSynchronize(stream)) \
    X(event, false, false, cu.cuEventSynchronize(the.event)) \
    X(context, false, false, cu.cuCtxSynchronize()) \
    X(download, true, true, cu.cuMemcpyDtoH_v2(fetched, the.data, BYTES)) \
    X(pinned_download, false, true, cu.cuMemcpyDtoH_v2(spare_pinned, the.data, BYTES)) \
    X(upload, false, true, cu.cuMemcpyHtoD_v2(spare, fetched, BYTES)) \
    X(unified, true, true, cu.cuMemcpy((uintptr_t)fetched, the.data, BYTES)) \
    X(plane, true, true, cu.cuMemcpy2D_v2(PLANE)) \
    X(box, true, true, cu.cuMemcpy3D_v2(BOX)) \
    X(async_download, true, false, cu.cuMemcpyDtoHAsync_v2(fetched, the.data, BYTES, stream)) \
    X(async_unified, true, false, cu.cuMemcpyAsync((uintptr_t)fetched, the.data, BYTES, stream)) \
    X(async_plane, true, false, cu.cuMemcpy2DAsync_v2(PLANE, stream)) \
    X(async_box, true, false, cu.cuMemcpy3DAsync_v2(BOX, stream)) \
    X(free, false, false, cu.cuMemFree_v2(spare)) \
    X(free_pinned, false, false, cu.cuMemFreeHost(spare_pinned)) \
    X(unregister, false, false, cu.cuMemHostUnregister(registered))
#define RARER_WAITS(X) \
    X(large_upload, false, false, upload_much(stream)) \
    X(named_context, false, false, cu.cuCtxSynchronize_v2(the.context))
/* clang-format on */

#define DEFINE(name, fetches, on_own_stream, call) \
    static CUresult call_##name(CUstream stream)   \
    {                                              \
        (void)stream;                              \
        return call;                               \
    }
#define ROW(name, fetches, on_own_stream, call) {#name, call_##name, fetches, on_own_stream},

WAITS(DEFINE)
RARER_WAITS(DEFINE)
const struct wait waits[] = {WAITS(ROW)}, *const waits_end = waits + COUNT_OF(waits);
static const struct wait rarer_waits[] = {RARER_WAITS(ROW)};

const struct wait *wait_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rarer_waits); i++)
        if (strcmp(rarer_waits[i].name, name) == 0)
            return &rarer_waits[i];
    const struct wait *wait = waits;
    while (wait < waits_end && strcmp(wait->name, name) != 0)
        wait++;
    REQUIRE(wait < waits_end);
    return wait;
}

CUstream open_scene(const char *route, enum stream_kind kind)
{
    cu = reach_cuda(route, kind == PER_THREAD);
    open_in_real_time();
    OK(cuMemAlloc_v2(&spare, BYTES));
    OK(cuMemAllocHost_v2(&spare_pinned, BYTES));
    OK(cuMemHostRegister_v2(registered, BYTES, 0));
    memset(fetched, 0, BYTES);
    waiter.was_released = false;
    return kind == BLOCKING ? the.blocking : kind == NON_BLOCKING ? the.apart : NULL;
}

void shut_latch(CUstream stream, enum latch latch)
{
    REQUIRE(cu.cuStreamWaitValue32_v2(stream, (uintptr_t)&the.pinned[latch], 1,
                                      CU_STREAM_WAIT_VALUE_GEQ) == CUDA_SUCCESS);
}

void open_latch(enum latch latch)
{
    waiter.was_released = true;
    atomic_store((_Atomic uint32_t *)&the.pinned[latch], 1);
}

static void *run_waiter(void *unused)
{
    REQUIRE(cu.cuCtxSetCurrent(the.context) == CUDA_SUCCESS);
    shut_latch(waiter.stream, FIRST_LATCH);
    REQUIRE(cu.cuMemsetD32Async(the.data, FILLING, WORDS, waiter.stream) == CUDA_SUCCESS);
    REQUIRE(cu.cuEventRecord(the.event, waiter.stream) == CUDA_SUCCESS);
    waiter.id = gettid();
    waiter.result = waiter.wait->call(waiter.stream);
    REQUIRE(waiter.result || waiter.was_released);
    waiter.returned = true;
    return unused;
}

void start_waiter(const struct wait *wait, CUstream stream)
{
    waiter.wait = wait;
    waiter.stream = stream;
    waiter.id = 0;
    waiter.returned = false;
    REQUIRE_OK(pthread_create(&waiter.thread, NULL, run_waiter, NULL));
    while (!waiter.id)
        rig_sleep(100 * US);
}

static uint64_t count_sleeps(void)
{
    static const char key[] = "voluntary_ctxt_switches:";
    char line[256];
    snprintf(line, sizeof line, "/proc/self/task/%d/status", waiter.id);
    FILE *status = fopen(line, "re");
    cr_assert(status, "%s returned before its work had ended", waiter.wait->name);
    uint64_t count = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            count = strtoull(line + strlen(key), NULL, 10);
    fclose(status);
    return count;
}

/* The driver's own wait makes no queries, and a spin makes many for each time that it blocks. */
void await_sleep(void)
{
    for (int64_t until_ns = rig_now() + PATIENCE_NS; rig_now() < until_ns;) {
        uint64_t first_sleeps = count_sleeps(), first_polls = the.sim->counters().queries;
        uint64_t sleeps = 0;
        for (; sleeps < SLEEPS && rig_now() < until_ns; sleeps = count_sleeps() - first_sleeps)
            rig_sleep(MS);
        uint64_t polls = the.sim->counters().queries - first_polls;
        if (polls >= SLEEPS - 1 && polls <= MOST_POLLS_PER_SLEEP * sleeps)
            return;
    }
    cr_assert_fail("%s never slept", waiter.wait->name);
}

void join_waiter(CUresult expected)
{
    const char *name = waiter.wait->name;
    for (int64_t until_ns = rig_now() + PATIENCE_NS; !waiter.returned; rig_sleep(200 * US))
        cr_assert(rig_now() < until_ns, "%s never returned", name);
    REQUIRE_OK(pthread_join(waiter.thread, NULL));
    cr_assert(waiter.result == expected, "%s gave %d, not %d", name, waiter.result, expected);
    if (expected != CUDA_SUCCESS)
        return;
    /* The simulated device's memory is the process's own. */
    const uint32_t *words = waiter.wait->fetches ? fetched : DATA;
    cr_assert(words[WORDS - 1] == FILLING, "%s returned before its work had ended", name);
}
