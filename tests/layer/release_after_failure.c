/* A release adds no marker behind a failed command, where it would make clFinish fail. */
#include "tests/support/rig.h"

static cl_mem used_buffer(const struct rig *rig, int64_t duration_ns)
{
    struct rig own = *rig;
    own.out = rig_buffer(rig, 256, NULL);
    REQUIRE_OK(clReleaseEvent(rig_run(&own, rig->queue, duration_ns)));
    REQUIRE_OK(clFlush(rig->queue));
    return own.out;
}

int main(void)
{
    struct rig rig = rig_open("spin-release,sticky-failure");
    /* These are slow, so the next is probed. */
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(clReleaseMemObject(used_buffer(&rig, 100 * MS)));

    cl_event user = rig_user_event(&rig), failed = rig_run_after(&rig, rig.queue, MS, user);
    REQUIRE_OK(clSetUserEventStatus(user, -1));
    cl_mem buffer = used_buffer(&rig, MS);
    rig_sleep(50 * MS);
    uint64_t markers = rig.sim->counters().markers;
    REQUIRE_OK(clReleaseMemObject(buffer));
    REQUIRE_OK(clFinish(rig.queue));
    REQUIRE(rig.sim->counters().markers == markers);
    REQUIRE_OK(clReleaseEvent(user) | clReleaseEvent(failed));
    rig_close(&rig);
    return 0;
}
