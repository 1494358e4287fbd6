/* A user's policy, in a shared object. */
#include <hywait/policy.h>

#define NAP_NS 1000000

static struct hywait_step nap(void *state, const struct hywait_situation *situation)
{
    (void)state;
    return (struct hywait_step){.mechanism = HYWAIT_BACKOFF,
                                .until_ns = situation->now_ns + NAP_NS};
}

const struct hywait_policy hywait_plugin = {
    .size = sizeof hywait_plugin, .name = "nap", .decide = nap};
