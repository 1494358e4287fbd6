/* A mailbox on PoCL, to a kernel that counts its requests and can be told to misbehave. */
#ifndef HYWAIT_TESTS_MAILBOX_SERVER_H
#define HYWAIT_TESTS_MAILBOX_SERVER_H

#include "engine/opencl/mailbox/mailbox.h"
#include "tests/support/rig.h"

#include <criterion/criterion.h>
#include <errno.h>

#define DEFAULTS ((struct hywait_mailbox_config){0})
#define RESIDENT \
    ((struct hywait_mailbox_config){.idle_ns = HYWAIT_FOREVER, .max_age_ns = HYWAIT_FOREVER})

/* What the kernel does with a request of four bytes that holds one of these. */
enum order {
    RETURN_EARLY = 1,
    SKIP_REPLY,
    REPLY_TOO_LONG,
    REPLY_TWICE,
    AWAIT_GATE,
    REPLY_IN_FULL
};

struct server {
    struct rig rig;
    hywait_queue *queue;
    cl_program program;
    cl_kernel kernel;
    cl_mem state;
    _Atomic uint64_t *gate; /* AWAIT_GATE holds the kernel until this is set, and sets the next. */
    hywait_mailbox *mailbox;
    uint32_t served;
    uint64_t random;
};

struct request {
    size_t size;
    uint32_t number; /* Among those that the kernel serves. */
    uint8_t bytes[HYWAIT_MAX_MESSAGE];
};

/* Far enough off that only a hang reaches it. */
int64_t soon(void);

/* Everything but the mailbox. The kernel is "serve" or "serve_small". */
struct server server_prepare(const char *kernel, const char *policy,
                             cl_command_queue_properties properties);
void server_connect(struct server *server, struct hywait_mailbox_config config);
struct server server_open(const char *policy, struct hywait_mailbox_config config);
void server_close(struct server *server);

/* Sends random bytes, and checks that the reply is of them and of no other request. */
void server_exchange(struct server *server, size_t size);
/* Its two halves. */
void server_post(struct server *server, struct request *request, size_t size);
void server_take(struct server *server, const struct request *request);
void server_order(struct server *server, enum order order);
int server_wait(struct server *server, int64_t deadline_ns);

/* The count in global memory. The read waits for the kernel to leave. */
uint32_t server_saved_count(const struct server *server);
struct hywait_mailbox_stats server_stats(const struct server *server);

#endif
