/* Under the drop-in: a stream whose waits find nothing left to wait for, and then do. */
#include "tests/cuda/waiter.h"
#include "tests/support/each.h"

TestSuite(host_bound, .timeout = TIMEOUT_S);

#define CHAIN 2000
#define MOST_CHAINS 500

/* The engine would poll a marker, or leave the whole wait to the driver. */
static bool chain_ends_in_one_bare_poll(CUstream stream)
{
    for (int i = 0; i < CHAIN; i++)
        OK(cuMemsetD32Async(the.data, 0, WORDS, stream));
    while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
        continue;
    struct simgpu_counters before = the.sim->counters();
    OK(cuStreamSynchronize(stream));
    struct simgpu_counters after = the.sim->counters();
    CHECK_EQUAL(after.waits, before.waits + 1);
    return after.events == before.events && after.queries == before.queries + 1;
}

static void become_host_bound(CUstream stream)
{
    cr_assert_not(chain_ends_in_one_bare_poll(stream));
    for (int chains = 0; !chain_ends_in_one_bare_poll(stream); chains++)
        cr_assert_lt(chains, MOST_CHAINS);
}

TEST_EACH(host_bound, a_long_wait_still_sleeps_and_the_stream_is_followed_again, 2)
{
    for (const struct wait *wait = waits; wait < waits_end; wait++) {
        if (wait->on_own_stream && *each)
            continue;
        CUstream stream = open_scene("link", *each ? NON_BLOCKING : BLOCKING);
        become_host_bound(stream);
        start_waiter(wait, stream);
        await_sleep();
        rig_sleep(10 * MS);
        open_latch(FIRST_LATCH);
        join_waiter(CUDA_SUCCESS);
        cr_assert_not(chain_ends_in_one_bare_poll(stream), "after %s", wait->name);
        close_fixture();
    }
}

Test(host_bound, a_failure_is_the_drivers_to_report)
{
    CUstream stream = open_scene("link", NON_BLOCKING);
    become_host_bound(stream);
    OK(fail_after(stream, 10 * US));
    CHECK_EQUAL(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
    CHECK_EQUAL(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
    close_fixture();
}

Test(host_bound, short_chains_never_are)
{
    CUstream stream = open_scene("link", NON_BLOCKING);
    for (int i = 0; i < 5000; i++) {
        for (int command = 0; command < 8; command++)
            OK(cuMemsetD32Async(the.data, 0, WORDS, stream));
        OK(cuStreamSynchronize(stream));
    }
    cr_assert_not(chain_ends_in_one_bare_poll(stream));
    close_fixture();
}
