/*
 * The ways to wait that simulated time cannot run, under a policy that asks to sleep for an hour.
 * That they end at all shows the bound at work.
 */
#include "tests/mailbox/server.h"
#include "tests/safety/real_time.h"

#include <dlfcn.h>
#include <hywait/policy.h>
#include <pthread.h>
#include <stdlib.h>

#define POLICY "oversleep,length=hour,polling=works"

REAL_TIME_SUITE(threaded_bounds);

static void register_policy(void)
{
    void *module = dlopen(OVERSLEEP_PATH, RTLD_NOW);
    REQUIRE(module);
    REQUIRE_OK(hywait_register_policy(dlsym(module, "hywait_plugin")));
}

TEST_EACH(threaded_bounds, ports_and_callbacks_wake, NOTIFIERS)
{
    static atomic_int ends;
    setenv("HYWAIT_PLUGIN", OVERSLEEP_PATH, 1);
    register_policy();
    /* The driver's own callbacks must not come to the rescue. */
    open_with_notifier("", POLICY, (enum notifier) * each);
    rig.sim->costs->callback_tick_ns = 1000000 * SECOND;
    for (int i = 1; i <= 5; i++) {
        cl_event event = rig_run(&rig, rig.queue, 50 * MS);
        count_end(event, &ends);
        REQUIRE_OK(clFlush(rig.queue) | clReleaseEvent(event));
        await_ends(&ends, i);
    }
}

static void *open_gate_later(void *server)
{
    rig_sleep(200 * MS);
    *((struct server *)server)->gate = 1;
    return NULL;
}

Test(threaded_bounds, a_mailbox_wakes)
{
    if (SANITIZED)
        cr_skip_test("PoCL is not built for a sanitizer");
    register_policy();
    struct server server = server_open("balanced", RESIDENT);
    REQUIRE_OK(hywait_set_policy(server.queue, POLICY));
    pthread_t opener;
    server_order(&server, AWAIT_GATE);
    REQUIRE_OK(pthread_create(&opener, NULL, open_gate_later, &server));
    int64_t deadline_ns = hywait_after(PATIENCE_NS);
    REQUIRE_OK(server_wait(&server, deadline_ns));
    cr_assert_lt(rig_now(), deadline_ns, "only the deadline woke it");
    REQUIRE_OK(pthread_join(opener, NULL));
    REQUIRE_OK(hywait_set_policy(server.queue, "balanced"));
    server_close(&server);
}
