/* native: the driver's own wait. */
#include <hywait/policy.h>

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    (void)state;
    (void)situation;
    return (struct hywait_step){.mechanism = HYWAIT_NATIVE};
}

const struct hywait_policy hywait__native = {
    .size = sizeof hywait__native, .name = "native", .decide = decide};
