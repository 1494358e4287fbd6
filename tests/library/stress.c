/* Waits race cancels, policy changes, attaching and detaching, for ThreadSanitizer. */
#include "tests/support/rig.h"
#include "tools/common/random.h"

#include <errno.h>
#include <hywait/hywait.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define WAITERS 3
#define ROUNDS 250

static const char *const policies[] = {"spin",   "backoff", "futex",    "uring",
                                       "native", "latency", "balanced", "power,max-late=100us"};

static struct rig rig;
static const char *settings;
static hywait_queue *shared;     /* Attached throughout. */
static cl_command_queue flicker; /* Attached and detached under the waiters' feet. */
static hywait_cancel *token;
static atomic_int waiters_left;

static void name_policy(char *text, size_t size, uint64_t *seed)
{
    snprintf(text, size, "%s%s", policies[random_next(seed) % COUNT_OF(policies)], settings);
}

static int wait_somehow(const cl_event *events, uint64_t *seed)
{
    struct hywait_options options = {.size = sizeof options};
    options.cancel = random_next(seed) % 2 ? token : NULL;
    int64_t deadline_ns = random_next(seed) % 2
                              ? HYWAIT_FOREVER
                              : hywait_after(rig_random_between(seed, 0, 300 * US));
    size_t index = 0;
    int result = 0;
    switch (random_next(seed) % 4) {
    case 0:
        result = hywait_wait(events[0], deadline_ns, &options, NULL);
        break;
    case 1:
        result = hywait_wait_any(2, events, deadline_ns, &options, &index, NULL);
        break;
    case 2:
        result = hywait_wait_all(2, events, deadline_ns, &options, NULL);
        index = 1;
        break;
    default:
        result = hywait_finish(shared, deadline_ns, &options);
    }
    REQUIRE(result == 0 || (result == -ECANCELED && options.cancel) ||
            (result == -ETIMEDOUT && rig_now() >= deadline_ns));
    REQUIRE(result != 0 || rig.sim->end_ns(events[index]) >= 0);
    return result;
}

static void *run_waiter(void *seed)
{
    for (int round = 0; round < ROUNDS; round++) {
        cl_event events[2] = {NULL, rig_run(&rig, flicker, rig_random_between(seed, 0, 200 * US))};
        cl_kernel kernel = rig_busy_kernel(&rig, "busy", rig_random_between(seed, 0, 200 * US));
        REQUIRE_OK(
            hywait_enqueue_kernel(shared, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, events));
        clReleaseKernel(kernel);
        while (wait_somehow(events, seed) != 0)
            continue;
        clReleaseEvent(events[0]);
        clReleaseEvent(events[1]);
    }
    waiters_left--;
    return NULL;
}

static void meddle(uint64_t *seed)
{
    char policy[64];
    hywait_queue *attached = NULL;
    struct hywait_stats stats = {.size = sizeof stats};
    name_policy(policy, sizeof policy, seed);
    REQUIRE_OK(hywait_attach(flicker, policy, &attached));
    rig_sleep(rig_random_between(seed, 0, 300 * US));
    hywait_cancel_trigger(token);
    name_policy(policy, sizeof policy, seed);
    REQUIRE_OK(hywait_set_policy(shared, policy));
    REQUIRE_OK(hywait_queue_stats(shared, &stats));
    REQUIRE(stats.unfinished <= stats.waits);
    hywait_detach(attached);
    hywait_cancel_reset(token);
    rig_sleep(rig_random_between(seed, 0, 100 * US));
}

static void stress(const char *quirks, const char *policy_settings)
{
    pthread_t threads[WAITERS];
    uint64_t seeds[WAITERS + 1] = {1, 2, 3, 4};
    settings = policy_settings;
    rig = rig_open(quirks);
    flicker = rig_queue(&rig, 0);
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &shared));
    REQUIRE_OK(hywait_cancel_create(&token));
    waiters_left = WAITERS;
    for (int i = 0; i < WAITERS; i++)
        REQUIRE_OK(pthread_create(&threads[i], NULL, run_waiter, &seeds[i]));
    while (waiters_left)
        meddle(&seeds[WAITERS]);
    for (int i = 0; i < WAITERS; i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
    hywait_cancel_destroy(token);
    hywait_detach(shared);
    REQUIRE_OK(clFinish(flicker));
    clReleaseCommandQueue(flicker);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s QUIRKS [,SETTINGS]\n", argv[0]);
        return EXIT_FAILURE;
    }
    stress(argv[1], argc > 2 ? argv[2] : "");
    return EXIT_SUCCESS;
}
