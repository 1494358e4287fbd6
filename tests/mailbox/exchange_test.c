/* Requests and replies: their contents, their deadlines, and kernels that break the rules. */
#include "engine/opencl/cl.h"
#include "tests/mailbox/server.h"

#include <string.h>

static void exchange_many_sizes(size_t work_items)
{
    struct server server =
        server_open("balanced", (struct hywait_mailbox_config){.work_items = work_items});
    for (size_t size = 0; size <= 40; size++)
        server_exchange(&server, size);
    for (int i = 0; i < 60; i++)
        server_exchange(&server, (size_t)rig_random_between(&server.random, 0, HYWAIT_MAX_MESSAGE));
    server_exchange(&server, HYWAIT_MAX_MESSAGE);
    cr_assert_eq(server_stats(&server).exchanges, server.served);
    server_close(&server);
}

Test(exchange, one_work_item_serves_every_size)
{
    exchange_many_sizes(1);
}

Test(exchange, a_work_group_serves_every_size)
{
    exchange_many_sizes(24);
}

Test(exchange, every_policy_gets_its_replies)
{
    const char *policies[] = {"latency", "balanced", "power", "spin",
                              "backoff", "futex",    "uring", "native"};
    struct server server = server_open("balanced", DEFAULTS);
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        REQUIRE_OK(hywait_set_policy(server.queue, policies[i]));
        for (int round = 0; round < 8; round++)
            server_exchange(&server, 16);
    }
    cr_assert_eq(server_stats(&server).exchanges, 8 * COUNT_OF(policies));
    server_close(&server);
}

Test(exchange, no_old_tag_survives_the_reuse_of_its_number)
{
    struct server server = server_open("balanced", DEFAULTS);
    hywait__wire_slot *slot = hywait__shared_slots(&server.mailbox->shared);
    uint32_t words[HYWAIT__CHUNK_WORDS];
    server_exchange(&server, HYWAIT_MAX_MESSAGE);
    cr_assert_neq(hywait__read_chunk(HYWAIT__CHUNK_IN(slot, reply, HYWAIT__MAX_CHUNKS - 1), words),
                  0);
    server_exchange(&server, 16);
    for (uint32_t i = 1; i < HYWAIT__MAX_CHUNKS; i++)
        REQUIRE(*HYWAIT__CHUNK_IN(slot, request, i) == 0 && *HYWAIT__CHUNK_IN(slot, reply, i) == 0);
    server_close(&server);
}

Test(exchange, sequence_numbers_begin_again)
{
    const char *kernels[] = {"serve", "serve_small"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct server server = server_prepare(kernels[i], "balanced", 0);
        server_connect(&server, (struct hywait_mailbox_config){.max_outstanding = 16});
        /* As if the last launch had served nearly 65,536. */
        hywait_mailbox *mailbox = server.mailbox;
        REQUIRE_OK(hywait_finish(server.queue, soon(), NULL));
        /* Those would have overwritten the opening's own requests and replies. */
        memset(hywait__shared_slots(&mailbox->shared), 0,
               mailbox->slot_count * sizeof(hywait__wire_slot));
        mailbox->posted = mailbox->taken = mailbox->arrived = UINT16_MAX - 4;
        mailbox->shared.wire->departure = mailbox->launches << 32 | HYWAIT__TAG(UINT16_MAX - 4U, 0);
        struct request requests[12];
        for (size_t j = 0; j < COUNT_OF(requests); j++)
            server_post(&server, &requests[j], j);
        for (size_t j = 0; j < COUNT_OF(requests); j++)
            server_take(&server, &requests[j]);
        server_close(&server);
    }
}

Test(exchange, a_reply_is_withheld_until_every_unit_has_arrived)
{
    struct server server = server_open("balanced", DEFAULTS);
    hywait__unit *units = hywait__shared_slots(&server.mailbox->shared)->blocks->reply;
    server_order(&server, AWAIT_GATE);
    /* Play a bus that delivers the units out of order, while the real kernel is held. */
    uint64_t tag = HYWAIT__TAG(server.mailbox->posted, 24) << 32;
    const uint32_t arrivals[] = {5, 0, 7, 3, 1, 6, 4, 2};
    uint32_t reply[6];
    for (size_t i = 0; i < COUNT_OF(arrivals); i++) {
        cr_assert_eq(hywait_mailbox_wait(server.mailbox, reply, sizeof reply, NULL, 0, NULL),
                     -ETIMEDOUT);
        uint32_t word = arrivals[i];
        units[word / 4 * 2 + word % 2 + (word & 2 ? HYWAIT__SECOND_PAIR : 0)] = tag | word;
    }
    cr_assert_eq(hywait_mailbox_wait(server.mailbox, reply, sizeof reply, NULL, 0, NULL), 0);
    cr_assert_arr_eq(reply, ((uint32_t[]){0, 1, 2, 3, 4, 5}), sizeof reply);
    *server.gate = 1;
    server_close(&server);
}

Test(exchange, a_wait_that_ends_early_can_be_resumed)
{
    struct server server = server_open("latency", DEFAULTS);
    hywait_cancel *cancel;
    REQUIRE_OK(hywait_cancel_create(&cancel));
    hywait_cancel_trigger(cancel);
    server_order(&server, AWAIT_GATE);

    int64_t deadline_ns = hywait_after(5 * MS);
    cr_assert_eq(server_wait(&server, deadline_ns), -ETIMEDOUT);
    cr_assert_geq(rig_now(), deadline_ns);
    cr_assert_eq(hywait_mailbox_wait(server.mailbox, NULL, 0, NULL, soon(), cancel), -ECANCELED);
    cr_assert_eq(hywait_mailbox_post(server.mailbox, NULL, 0), -EBUSY);
    cr_assert_eq(hywait_mailbox_stop(server.mailbox, soon()), -EBUSY);

    *server.gate = 1;
    cr_assert_eq(server_wait(&server, soon()), 0);
    server_exchange(&server, 16);
    hywait_cancel_destroy(cancel);
    server_close(&server);
}

Test(exchange, a_prompt_reply_involves_neither_the_driver_nor_the_engine)
{
    struct server server = server_open("latency", RESIDENT);
    server_exchange(&server, 16);
    uint64_t slow_waits = server_stats(&server).slow_waits;
    cl_icd_dispatch driver = hywait__cl;
    hywait__cl = (cl_icd_dispatch){0};
    for (int i = 0; i < 20; i++) {
        REQUIRE_OK(hywait_mailbox_post(server.mailbox, NULL, 0));
        /* However loaded the host is, the reply is there before the wait. */
        uint32_t head[HYWAIT__CHUNK_WORDS];
        while (!hywait__mailbox_read(server.mailbox, server.mailbox->posted, head))
            rig_sleep(10 * US);
        REQUIRE_OK(server_wait(&server, soon()));
    }
    hywait__cl = driver;
    cr_assert_eq(server_stats(&server).slow_waits, slow_waits);
    server_close(&server);
}

Test(exchange, a_slow_reply_is_slept_through)
{
    struct server server = server_open("power", DEFAULTS);
    struct hywait_stats before = {.size = sizeof before}, after = before;
    REQUIRE_OK(hywait_queue_stats(server.queue, &before));
    server_order(&server, AWAIT_GATE);
    cr_assert_eq(server_wait(&server, hywait_after(200 * MS)), -ETIMEDOUT);
    *server.gate = 1;
    cr_assert_eq(server_wait(&server, soon()), 0);
    REQUIRE_OK(hywait_queue_stats(server.queue, &after));
    cr_assert_gt(after.slept_ns, before.slept_ns);
    server_close(&server);
}

Test(exchange, a_reply_that_does_not_fit_is_kept)
{
    struct server server = server_open("balanced", DEFAULTS);
    char reply[HYWAIT_MAX_MESSAGE];
    size_t size = 0;
    server_order(&server, REPLY_IN_FULL);
    cr_assert_eq(hywait_mailbox_wait(server.mailbox, reply, 8, &size, soon(), NULL), -EMSGSIZE);
    cr_assert_eq(size, sizeof reply);
    cr_assert_eq(hywait_mailbox_wait(server.mailbox, reply, size, NULL, 0, NULL), 0);
    server_close(&server);
}

static void survive_bad_replies(const char *kernel, size_t size)
{
    struct server server = server_prepare(kernel, "balanced", 0);
    server_connect(&server, DEFAULTS);
    const enum order orders[] = {SKIP_REPLY, REPLY_TOO_LONG, REPLY_TWICE};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        server_order(&server, orders[i]);
        cr_assert_eq(server_wait(&server, soon()), orders[i] == REPLY_TWICE ? 0 : -EPROTO);
        server_exchange(&server, size);
    }
    server_close(&server);
}

Test(exchange, a_missing_oversized_or_second_reply_spoils_no_other)
{
    survive_bad_replies("serve", 100);
    survive_bad_replies("serve_small", 16);
}

Test(exchange, a_small_mailbox_serves_once_and_refuses_a_large_request)
{
    struct server server = server_prepare("serve_small", "balanced", 0);
    server_connect(&server, (struct hywait_mailbox_config){.work_items = 4});
    for (size_t size = 0; size <= 16; size++)
        server_exchange(&server, size);
    REQUIRE_OK(hywait_mailbox_post(server.mailbox, (char[17]){0}, 17));
    cr_assert_eq(server_wait(&server, soon()), -EPROTO);
    server_exchange(&server, 16);
    server_close(&server);
}

Test(exchange, bad_arguments_are_errors)
{
    struct server server = server_open("balanced", DEFAULTS);
    static const char too_long[HYWAIT_MAX_MESSAGE + 1];
    cr_assert_eq(hywait_mailbox_post(server.mailbox, too_long, sizeof too_long), -EMSGSIZE);
    cr_assert(strstr(hywait_last_error(), "4097"));
    cr_assert_eq(hywait_mailbox_post(server.mailbox, NULL, 1), -EINVAL);
    cr_assert_eq(hywait_mailbox_post(NULL, "", 0), -EINVAL);
    cr_assert_eq(server_wait(&server, 0), -EINVAL);
    cr_assert_eq(hywait_mailbox_wait(NULL, NULL, 0, NULL, 0, NULL), -EINVAL);
    cr_assert_eq(hywait_mailbox_start(NULL), -EINVAL);
    cr_assert_eq(hywait_mailbox_stop(NULL, 0), -EINVAL);
    cr_assert_eq(hywait_mailbox_get_stats(server.mailbox, &(struct hywait_mailbox_stats){0}),
                 -EINVAL);
    cr_assert_eq(hywait_mailbox_close(NULL, 0), 0);
    server_exchange(&server, 1);
    server_close(&server);
}
