#include "tests/soak/rounds.h"

#include "tools/common/random.h"

#include <hywait/hywait.h>

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <semaphore.h>
#include <stdio.h>

#define LANES 2
#define ROUNDS_OF_A_POLICY 200 /* On average. */
#define ROUNDS_OF_A_QUEUE 5000
#define PATIENCE_S 60
#define DEADLINE hywait_after(PATIENCE_S *SECOND)

static const char *const policies[] = {"balanced",
                                       "latency",
                                       "power",
                                       "spin",
                                       "backoff",
                                       "futex",
                                       "uring",
                                       "native",
                                       "balanced,max-late=50us",
                                       "power,max-sleep=100us",
                                       "balanced,watchdog=60s,io-uring=off"};

static const struct rig *rig;
static uint64_t seed = 1;
static cl_kernel kernel;
static hywait_cancel *token;
static hywait_port *threadless_port;
static hywait_port *watched_port; /* NULL in simulated time, which has only one thread. */
static sem_t called_back;

static struct lane {
    cl_command_queue handle;
    hywait_queue *queue;
} lanes[LANES];

static size_t pick(size_t count)
{
    return (size_t)(random_next(&seed) % count);
}

static const char *any_policy(void)
{
    return policies[pick(COUNT_OF(policies))];
}

static void open_lane(struct lane *lane)
{
    lane->handle = rig_queue(rig, 0);
    REQUIRE_OK(hywait_attach(lane->handle, any_policy(), &lane->queue));
}

static void close_lane(struct lane *lane)
{
    hywait_detach(lane->queue);
    REQUIRE_OK(clFinish(lane->handle));
    REQUIRE_OK(clReleaseCommandQueue(lane->handle));
}

/* Through hywait, under a name and size that never come again, or behind its back. */
static cl_event launch(const struct lane *lane)
{
    static uint64_t launches;
    cl_event event = NULL;
    cl_uint ticks = (cl_uint)pick(pick(200) ? 4 * US : MS);
    size_t items = 1 + pick(4096), way = pick(4);
    REQUIRE_OK(clSetKernelArg(kernel, 1, sizeof ticks, &ticks));
    if (way < 2)
        REQUIRE_OK(
            hywait_enqueue_kernel(lane->queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    else
        REQUIRE_OK(
            clEnqueueNDRangeKernel(lane->handle, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    if (way == 2) {
        char name[32];
        snprintf(name, sizeof name, "work %" PRIu64, ++launches);
        REQUIRE_OK(hywait_name_work(lane->queue, event, name, launches));
    }
    return event;
}

static void check_and_release(cl_event event, cl_int status)
{
    REQUIRE(status == CL_COMPLETE && rig_status(event) == CL_COMPLETE);
    REQUIRE_OK(clReleaseEvent(event));
}

static int wait_for(cl_event event, int64_t deadline_ns, const struct hywait_options *options)
{
    cl_int status = CL_QUEUED;
    REQUIRE_OK(hywait_wait(event, deadline_ns, options, &status));
    check_and_release(event, status);
    return 1;
}

static int wait_plainly(const struct lane *lane)
{
    return wait_for(launch(lane), HYWAIT_FOREVER, NULL);
}

static int wait_under_another_policy(const struct lane *lane)
{
    return wait_for(launch(lane), DEADLINE,
                    &(struct hywait_options){sizeof(struct hywait_options), any_policy(), token});
}

static int give_up_then_wait(const struct lane *lane)
{
    cl_event event = launch(lane);
    bool cancels = pick(2);
    if (cancels)
        hywait_cancel_trigger(token);
    int error =
        hywait_wait(event, cancels ? HYWAIT_FOREVER : 0,
                    &(struct hywait_options){sizeof(struct hywait_options), NULL, token}, NULL);
    REQUIRE(error == 0 || error == (cancels ? -ECANCELED : -ETIMEDOUT));
    hywait_cancel_reset(token);
    return wait_for(event, DEADLINE, NULL);
}

static int wait_for_any_then_all(const struct lane *lane)
{
    cl_event events[] = {launch(&lanes[0]), launch(lane), launch(&lanes[1])};
    cl_int statuses[COUNT_OF(events)];
    size_t first = 0;
    REQUIRE_OK(hywait_wait_any(COUNT_OF(events), events, DEADLINE, NULL, &first, NULL));
    REQUIRE(rig_status(events[first]) == CL_COMPLETE);
    REQUIRE_OK(hywait_wait_all(COUNT_OF(events), events, HYWAIT_FOREVER, NULL, statuses));
    for (size_t i = 0; i < COUNT_OF(events); i++)
        check_and_release(events[i], statuses[i]);
    return COUNT_OF(events);
}

static int finish(const struct lane *lane)
{
    cl_event event = launch(lane);
    if (pick(4) == 0)
        REQUIRE_OK(hywait_feed(lane->queue, DEADLINE, NULL));
    REQUIRE_OK(hywait_finish(lane->queue, pick(2) ? DEADLINE : HYWAIT_FOREVER, NULL));
    check_and_release(event, CL_COMPLETE);
    return 1;
}

static void await_readable(hywait_port *port)
{
    if (hywait__os_is_simulated())
        rig_sleep(hywait__max(hywait_port_next_look(port) - rig_now(), 0));
    else
        REQUIRE(poll(&(struct pollfd){hywait_port_fd(port), POLLIN, 0}, 1, PATIENCE_S * 1000) != 0);
}

static int drain_a_port(const struct lane *lane)
{
    hywait_port *port = watched_port && pick(2) ? watched_port : threadless_port;
    cl_event event = launch(lane);
    struct hywait_completion completion;
    REQUIRE_OK(hywait_port_add(port, event, seed, NULL));
    while (hywait_port_drain(port, &completion, 1) == 0)
        await_readable(port);
    REQUIRE(completion.user_data == seed);
    check_and_release(event, completion.status);
    return 1;
}

static void on_event(cl_event event, cl_int status, void *data)
{
    check_and_release(event, status);
    sem_post(data);
}

static int await_a_callback(const struct lane *lane)
{
    if (!watched_port)
        return wait_plainly(lane);
    REQUIRE_OK(hywait_on_event(launch(lane), on_event, &called_back, NULL, NULL));
    while (sem_wait(&called_back) != 0)
        continue;
    return 1;
}

int rounds_play_one(void)
{
    static int (*const rounds[])(const struct lane *) = {
        wait_plainly, wait_plainly, wait_under_another_policy, give_up_then_wait,
        finish,       drain_a_port, wait_for_any_then_all,     await_a_callback};
    struct lane *lane = &lanes[pick(LANES)];
    if (pick(ROUNDS_OF_A_POLICY) == 0)
        REQUIRE_OK(hywait_set_policy(lane->queue, any_policy()));
    if (pick(ROUNDS_OF_A_QUEUE) == 0) {
        close_lane(lane);
        open_lane(lane);
    }
    return rounds[pick(COUNT_OF(rounds))](lane);
}

void rounds_begin(const struct rig *opened)
{
    rig = opened;
    kernel = rig_busy_kernel(rig, "busy", 0);
    sem_init(&called_back, 0, 0);
    REQUIRE_OK(hywait_cancel_create(&token));
    REQUIRE_OK(hywait_port_create_threadless(&threadless_port));
    if (!hywait__os_is_simulated())
        REQUIRE_OK(hywait_port_create(&watched_port));
    for (size_t i = 0; i < LANES; i++)
        open_lane(&lanes[i]);
}

void rounds_end(void)
{
    hywait_port_destroy(watched_port);
    hywait_port_destroy(threadless_port);
    hywait_cancel_destroy(token);
    for (size_t i = 0; i < LANES; i++)
        close_lane(&lanes[i]);
    REQUIRE_OK(clReleaseKernel(kernel));
}
