/* futex: only sleeps, on a futex, until the work's end is signalled or predicted. */
#include <hywait/policy.h>

static struct hywait_step decide(void *state, const struct hywait_situation *situation)
{
    (void)state;
    return hywait_plan_sleep(situation, HYWAIT_FUTEX);
}

const struct hywait_policy hywait__futex = {
    .size = sizeof hywait__futex, .name = "futex", .decide = decide};
