/* spin: never sleeps or yields. */
#include <hywait/policy.h>

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    (void)state;
    (void)situation;
    return (struct hywait_step){.mechanism = HYWAIT_SPIN, .until_ns = HYWAIT_FOREVER};
}

const struct hywait_policy hywait__spin = {
    .size = sizeof hywait__spin, .name = "spin", .decide = decide};
