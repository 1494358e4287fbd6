/*
 * A program that links libhywait: three waits through the library, and two through OpenCL. With an
 * argument, it has the library poll, in each of its ways, for work that does not end.
 */
#include <errno.h>
#include <hywait/hywait.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/rig.h"

static void poll_in_vain(const struct rig *rig, hywait_queue *queue)
{
    hywait_port *port;
    cl_event event = rig_run_after(rig, rig->queue, MS, rig_user_event(rig));
    REQUIRE_OK(hywait_set_policy(queue, "spin,polling=works"));
    REQUIRE(hywait_wait(event, hywait_after(50 * MS), NULL, NULL) == -ETIMEDOUT);
    REQUIRE(hywait_finish(queue, hywait_after(50 * MS), NULL) == -ETIMEDOUT);
    REQUIRE_OK(hywait_port_create_threadless(&port));
    REQUIRE_OK(hywait_port_add(port, event, 0, NULL));
    for (int i = 0; i < 1000; i++)
        REQUIRE(hywait_port_drain(port, &(struct hywait_completion){0}, 1) == 0);
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    (void)argv;
    struct rig rig = rig_open("");
    hywait_queue *queue;
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    if (argc > 1)
        poll_in_vain(&rig, queue);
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
