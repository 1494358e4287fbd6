/* Many requests outstanding, through the real device code. */
#include "tests/mailbox/server.h"

#include <string.h>

/* Keeps a random number outstanding, so that bursts begin and end at every place in the ring. */
static void stream(const char *kernel, struct hywait_mailbox_config config, size_t largest)
{
    struct server server = server_prepare(kernel, "balanced", 0);
    server_connect(&server, config);
    static struct request requests[HYWAIT_MAX_OUTSTANDING];
    size_t posted = 0, taken = 0;
    while (taken < 1000) {
        int64_t room = (int64_t)(config.max_outstanding - (posted - taken));
        for (int64_t i = rig_random_between(&server.random, 0, room); i > 0; i--)
            server_post(&server, &requests[posted++ % COUNT_OF(requests)],
                        (size_t)rig_random_between(&server.random, 0, (int64_t)largest));
        for (int64_t i = rig_random_between(&server.random, 0, (int64_t)(posted - taken)); i > 0;
             i--)
            server_take(&server, &requests[taken++ % COUNT_OF(requests)]);
    }
    while (taken < posted)
        server_take(&server, &requests[taken++ % COUNT_OF(requests)]);
    REQUIRE_OK(hywait_mailbox_stop(server.mailbox, soon()));
    cr_assert_eq(server_saved_count(&server), posted);
    if (config.max_age_ns)
        cr_assert_gt(server_stats(&server).launches, 1);
    server_close(&server);
}

Test(pipeline, replies_come_in_order_at_any_depth)
{
    const size_t depths[] = {3, HYWAIT_MAX_OUTSTANDING};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        stream("serve_small", (struct hywait_mailbox_config){.max_outstanding = depths[i]}, 16);
        stream("serve",
               (struct hywait_mailbox_config){.max_outstanding = depths[i], .work_items = 24},
               HYWAIT_MAX_MESSAGE);
    }
}

Test(pipeline, requests_that_a_kernel_leaves_behind_are_served_once)
{
    const struct hywait_mailbox_config restless = {
        .idle_ns = 3 * US, .max_age_ns = 50 * US, .max_outstanding = HYWAIT_MAX_OUTSTANDING};
    stream("serve_small", restless, 16);
    stream("serve", restless, 100);
}

Test(pipeline, a_bad_reply_keeps_its_place)
{
    struct server server = server_prepare("serve_small", "balanced", 0);
    server_connect(&server, (struct hywait_mailbox_config){.max_outstanding = 4});
    struct request before, after;
    server_post(&server, &before, 16);
    server_order(&server, SKIP_REPLY);
    REQUIRE_OK(hywait_mailbox_post(server.mailbox, (char[17]){0}, 17));
    server_post(&server, &after, 16);
    server_take(&server, &before);
    cr_assert_eq(server_wait(&server, soon()), -EPROTO);
    cr_assert_eq(server_wait(&server, soon()), -EPROTO);
    server_take(&server, &after);
    server_close(&server);
}

Test(pipeline, replies_from_before_a_death_can_be_taken)
{
    struct server server =
        server_open("balanced", (struct hywait_mailbox_config){.max_outstanding = 3});
    struct request before, after;
    server_post(&server, &before, 100);
    server_order(&server, RETURN_EARLY);
    server_post(&server, &after, 100);
    REQUIRE_OK(hywait_finish(server.queue, soon(), NULL));
    server_take(&server, &before);
    cr_assert_eq(server_wait(&server, soon()), -EPIPE);
    server_close(&server);
}

Test(pipeline, a_full_mailbox_refuses_a_post_and_can_be_closed)
{
    struct hywait_mailbox_config config = RESIDENT;
    config.max_outstanding = HYWAIT_MAX_OUTSTANDING;
    struct server server = server_open("balanced", config);
    server_order(&server, AWAIT_GATE);
    for (size_t i = 1; i < config.max_outstanding; i++)
        server_order(&server, REPLY_IN_FULL);
    cr_assert_eq(hywait_mailbox_post(server.mailbox, NULL, 0), -EBUSY);
    cr_assert(strstr(hywait_last_error(), "max_outstanding is 64"));
    for (int64_t until_ns = soon(); !server.gate[1]; rig_sleep(MS))
        cr_assert_lt(rig_now(), until_ns, "the kernel never took the first request");
    cr_assert_eq(hywait_mailbox_close(server.mailbox, 0), -ETIMEDOUT);
    server.mailbox = NULL;
    *server.gate = 1;
    cr_assert_eq(hywait_finish(server.queue, soon(), NULL), 0);
    cr_assert_eq(server_saved_count(&server), 1);
    server_close(&server);
}

Test(pipeline, a_config_of_the_first_release_allows_one_request)
{
    struct server server = server_prepare("serve", "balanced", 0);
    const struct hywait_mailbox_config config = {
        .size = offsetof(struct hywait_mailbox_config, max_outstanding), .max_outstanding = 1000};
    REQUIRE_OK(hywait_mailbox_open(server.queue, server.kernel, &config, soon(), &server.mailbox));
    REQUIRE_OK(hywait_mailbox_post(server.mailbox, NULL, 0));
    cr_assert_eq(hywait_mailbox_post(server.mailbox, NULL, 0), -EBUSY);
    server_close(&server);
}
