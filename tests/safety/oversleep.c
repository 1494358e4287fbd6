/* A policy that asks for arbitrary sleeps of up to an hour; with length=hour, for nothing less. */
#include "tools/common/random.h"

#include <hywait/policy.h>
#include <string.h>

#define HOUR_NS INT64_C(3600000000000)
#define HALVINGS 32

struct state {
    uint64_t random;
    bool always_longest;
};

static bool configure(void *state, const char *key, const char *value)
{
    if (strcmp(key, "length") != 0 || strcmp(value, "hour") != 0)
        return false;
    ((struct state *)state)->always_longest = true;
    return true;
}

static struct hywait_step decide(void *opaque, const struct hywait_situation *situation)
{
    static const enum hywait_mechanism sleeps[] = {HYWAIT_BACKOFF, HYWAIT_FUTEX, HYWAIT_URING};
    struct state *state = opaque;
    uint64_t draw = random_next(&state->random);
    if (state->always_longest)
        return (struct hywait_step){.mechanism = HYWAIT_FUTEX,
                                    .until_ns = situation->now_ns + HOUR_NS};
    return (struct hywait_step){.mechanism = sleeps[draw % (sizeof sleeps / sizeof *sleeps)],
                                .until_ns = situation->now_ns + (HOUR_NS >> draw % HALVINGS)};
}

const struct hywait_policy hywait_plugin = {
    .size = sizeof hywait_plugin, .name = "oversleep", .decide = decide, .configure = configure};
