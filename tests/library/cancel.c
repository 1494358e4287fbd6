/* Cancelling from another thread and from a signal handler. */
#include "tests/library/fixture.h"

#include <signal.h>
#include <sys/time.h>

#define KINDS ((size_t)4)

static hywait_cancel *token;

static void create_token(void)
{
    REQUIRE_OK(hywait_cancel_create(&token));
}

static void destroy_token(void)
{
    hywait_cancel_destroy(token);
}

TestSuite(cancel, .init = create_token, .fini = destroy_token, .timeout = 120);

static int wait_in_way(size_t kind, cl_event event)
{
    const struct hywait_options *options = OPTIONS(.cancel = token);
    switch (kind) {
    case 0:
        return hywait_wait(event, HYWAIT_FOREVER, options, NULL);
    case 1:
        return hywait_wait_all(1, &event, HYWAIT_FOREVER, options, NULL);
    case 2:
        return hywait_wait_any(1, &event, HYWAIT_FOREVER, options, &(size_t){0}, NULL);
    default:
        return hywait_finish(queue, HYWAIT_FOREVER, options);
    }
}

static void trigger(void *cancel)
{
    hywait_cancel_trigger(cancel);
}

TEST_EACH(cancel, a_long_wait_ends_promptly_and_the_event_stays_usable, POLICIES)
{
    attach_simulated("", policies[*each]);
    cl_event event = launch_named(queue, "busy_sized", SECOND / 2, 10, NULL);
    for (size_t kind = 0; kind < KINDS; kind++) {
        int64_t trigger_ns = rig_now() + SECOND;
        rig.sim->at(trigger_ns, trigger, token);
        CHECK_EQUAL(wait_in_way(kind, event), -ECANCELED);
        CHECK_BETWEEN(rig_now() - trigger_ns, 0, 200 * US);
        CHECK_EQUAL(wait_in_way(kind, event), -ECANCELED);
        hywait_cancel_reset(token);
    }
    CHECK_EQUAL(wait_in_way(0, event), 0);
    CHECK_EQUAL(rig_status(event), CL_COMPLETE);
    clReleaseEvent(event);
    detach_and_close();
}

Test(cancel, another_token_does_not_disturb_a_wait)
{
    hywait_cancel *other = NULL;
    REQUIRE_OK(hywait_cancel_create(&other));
    attach_simulated("", NULL);
    cl_event event = launch(5 * MS);
    rig.sim->at(rig_now() + MS, trigger, other);
    CHECK_EQUAL(wait_in_way(0, event), 0);
    hywait_cancel_destroy(other);
    clReleaseEvent(event);
    detach_and_close();
}

/* Only the cancel can end these waits: the work is behind a gate until afterwards. */
static void cancel_each_kind(const char *quirks, const char *policy, void (*arrange)(void))
{
    attach_to(rig_open(quirks), policy);
    cl_event gate = rig_user_event(&rig);
    cl_event event = launch_named(queue, "busy", MS, 1, gate);
    for (size_t kind = 0; kind < KINDS; kind++) {
        arrange();
        CHECK_EQUAL(wait_in_way(kind, event), -ECANCELED);
        hywait_cancel_reset(token);
    }
    open_gate(gate);
    CHECK_EQUAL(wait_in_way(0, event), 0);
    clReleaseEvent(event);
    detach_and_close();
}

static void trigger_from_thread(void)
{
    rig.sim->at(rig_now() + 5 * MS, trigger, token);
}

TEST_EACH(cancel, from_another_thread, 2 * (size_t)POLICIES)
{
    cancel_each_kind(*each % 2 ? "status-in-wait,sleep-wait" : "", policies[*each / 2],
                     trigger_from_thread);
}

static void on_alarm(int signal_number)
{
    (void)signal_number;
    hywait_cancel_trigger(token);
}

static void set_alarm(int flags, suseconds_t first_us, suseconds_t then_us)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = flags};
    REQUIRE_OK(sigaction(SIGALRM, &action, NULL));
    REQUIRE_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, then_us}, {0, first_us}}, NULL));
}

static void trigger_from_handler(void)
{
    set_alarm(SA_RESTART, 5000, 0);
}

TEST_EACH(cancel, from_a_signal_handler, POLICIES)
{
    cancel_each_kind("", policies[*each], trigger_from_handler);
}

TEST_EACH(cancel, signals_alone_end_no_wait, POLICIES)
{
    attach_to(rig_open(""), policies[*each]);
    set_alarm(0, 1000, 1000);
    for (int round = 0; round < 3; round++) {
        cl_event event = launch(10 * MS);
        CHECK_EQUAL(hywait_finish(queue, round ? HYWAIT_FOREVER : hywait_after(60 * SECOND), NULL),
                    0);
        CHECK_BETWEEN(rig.sim->end_ns(event), 0, rig_now());
        clReleaseEvent(event);
    }
    set_alarm(0, 0, 0);
    detach_and_close();
}
