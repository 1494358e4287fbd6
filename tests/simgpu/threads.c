/* Threads share the driver in real time, for ThreadSanitizer: every callback comes, and once. */
#include "tests/support/rig.h"

#include <pthread.h>

#define THREADS 3
#define ROUNDS 40

static struct rig rig;
static atomic_int callbacks;

static void count_callback(cl_event event, cl_int status, void *unused)
{
    (void)unused;
    REQUIRE(status == CL_COMPLETE && rig_status(event) == CL_COMPLETE);
    callbacks++;
}

static void open_gate(void *gate)
{
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_OK(clReleaseEvent(gate));
}

static void *use_driver(void *unused)
{
    cl_command_queue own = rig_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = rig_now();
        cl_event gate = rig_user_event(&rig);
        cl_event first = rig_run_after(&rig, own, 60 * US, gate);
        cl_event second = rig_run_after(&rig, rig.queue, 60 * US, first);
        REQUIRE_OK(clFlush(own));
        REQUIRE_OK(clSetEventCallback(second, CL_COMPLETE, count_callback, NULL));
        rig.sim->at(start_ns + 100 * US, open_gate, gate);
        REQUIRE_OK(round % 2 ? clFinish(rig.queue) : clWaitForEvents(1, &second));
        REQUIRE(rig_status(first) == CL_COMPLETE && rig_status(second) == CL_COMPLETE);
        REQUIRE(rig_now() >= rig.sim->end_ns(second));
        REQUIRE(rig.sim->end_ns(second) >= start_ns + 220 * US);
        clReleaseEvent(first);
        clReleaseEvent(second);
    }
    clReleaseCommandQueue(own);
    return unused;
}

int main(void)
{
    const char *quirks[] = {
        "", "sleep-wait,prompt-callbacks",
        "sleep-wait,prompt-callbacks,batch,status-in-wait,shared-device",
        "ordered-callbacks,cpu-device,running-query,events-drop-queue,flush-drains,queue-depth=2"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        pthread_t threads[THREADS];
        rig = rig_open(quirks[i]);
        callbacks = 0;
        for (int t = 0; t < THREADS; t++)
            REQUIRE_OK(pthread_create(&threads[t], NULL, use_driver, NULL));
        for (int t = 0; t < THREADS; t++)
            REQUIRE_OK(pthread_join(threads[t], NULL));
        rig_close(&rig);
        REQUIRE(callbacks == THREADS * ROUNDS);
    }
    return 0;
}
