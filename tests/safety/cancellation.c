/* pthread_cancel of a thread that uses the library. */
#include "tests/safety/real_time.h"

#include <pthread.h>
#include <unistd.h>

#define HANG_S 30

REAL_TIME_SUITE(cancellation);

static hywait_port *port;

static void *serve(void *cancel_at_once)
{
    if (cancel_at_once)
        REQUIRE_OK(pthread_cancel(pthread_self()));
    for (;;) {
        struct hywait_completion completion;
        cl_event event = rig_run(&rig, rig.queue, 20 * US);
        REQUIRE_OK(hywait_port_add(port, event, 0, NULL) | clReleaseEvent(event));
        while (hywait_port_drain(port, &completion, 1) == 0)
            continue;
        pthread_testcancel();
    }
    return NULL;
}

/* The cancel is pending from the start, or comes at any moment. */
TEST_EACH(cancellation, leaves_a_port_fit_to_be_destroyed, 2)
{
    alarm(HANG_S);
    rig = rig_open("");
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        REQUIRE_OK(*each ? hywait_port_create_threadless(&port) : hywait_port_create(&port));
        REQUIRE_OK(pthread_create(&thread, NULL, serve, i % 2 ? port : NULL));
        rig_sleep(2 * MS);
        pthread_cancel(thread);
        REQUIRE_OK(pthread_join(thread, NULL));
        hywait_port_destroy(port);
    }
}
