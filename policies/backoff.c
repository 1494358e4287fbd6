/*
 * backoff: spins for a window, then sleeps for a growing time. It uses no forecast. The window
 * grows while waits end soon after it, and shrinks while they are long.
 */
#include <hywait/policy.h>

#define LONGEST_WINDOW_NS 200000
#define SLEEP_SHARE \
    8 /* Each sleep is this fraction of the wait so far, which bounds the lateness. */
#define SHORTEST_SLEEP_NS 5000
#define LONGEST_SLEEP_NS 10000000

struct backoff {
    int64_t window_ns;
};

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    const struct backoff *backoff = state;
    int64_t waited_ns = situation->now_ns - situation->began_ns;
    if (waited_ns < backoff->window_ns && !situation->crowded)
        return (struct hywait_step){.mechanism = HYWAIT_SPIN,
                                    .until_ns = situation->began_ns + backoff->window_ns};
    int64_t sleep_ns = waited_ns / SLEEP_SHARE + SHORTEST_SLEEP_NS;
    if (sleep_ns > LONGEST_SLEEP_NS)
        sleep_ns = LONGEST_SLEEP_NS;
    return (struct hywait_step){.mechanism = HYWAIT_BACKOFF,
                                .until_ns = situation->now_ns + sleep_ns};
}

static void learn(void *state, const struct hywait_outcome *outcome)
{
    struct backoff *backoff = state;
    if (outcome->waited_ns > LONGEST_WINDOW_NS)
        backoff->window_ns /= 2;
    else if (outcome->waited_ns > backoff->window_ns)
        backoff->window_ns = (outcome->waited_ns * 3 + LONGEST_WINDOW_NS) / 4;
}

const struct hywait_policy hywait__backoff = {
    .size = sizeof hywait__backoff, .name = "backoff", .decide = decide, .learn = learn};
