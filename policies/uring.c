/* uring: only sleeps, in an io_uring, until the work's end is signalled or predicted. */
#include <hywait/policy.h>

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    (void)state;
    return hywait_plan_sleep(situation, HYWAIT_URING);
}

const struct hywait_policy hywait__uring = {
    .size = sizeof hywait__uring, .name = "uring", .decide = decide};
