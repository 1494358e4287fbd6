/* A program that links libhywait: three waits through the library, and two through OpenCL. */
#include <hywait/hywait.h>

#include "tests/support/rig.h"

int main(void)
{
    struct rig rig = rig_open("");
    hywait_queue *queue;
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    for (int i = 0; i < 4; i++) {
        cl_event event = rig_run(&rig, rig.queue, 10 * MS);
        REQUIRE_OK(i < 3 ? hywait_wait(event, HYWAIT_FOREVER, NULL, NULL)
                         : clWaitForEvents(1, &event));
        REQUIRE_OK(clReleaseEvent(event));
    }
    hywait_detach(queue);
    rig_close(&rig);
    return 0;
}
