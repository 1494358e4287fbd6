/* The ways to exchange a request for a reply that the loop suite compares. */
#ifndef HYWAIT_TOOLS_BENCH_LOOP_H
#define HYWAIT_TOOLS_BENCH_LOOP_H

#include "engine/opencl/mailbox/mailbox.h"
#include "tools/bench/suite.h"

/* Every kernel answers each word with this, so a stale, repeated or misplaced word shows. */
#define LOOP_ANSWER(word, index, served) ((word)*2654435761U + (index) + (served))

struct loop {
    hywait_queue *queue;
    cl_kernel kernel;
    size_t size; /* Of a request, and of its reply: a multiple of 16 bytes. */
    size_t work_items;
    size_t max_outstanding;
    uint32_t posted, served;
    cl_mem buffer;
    hywait_mailbox *mailbox;
    hywait_port *port;
    int epoll_fd;
    size_t announced; /* Replies that the port has told of, and that are not taken yet. */
    struct hywait__shared shared;
};

struct loop_way {
    const char *item_kernel, *group_kernel; /* For one work-item, and for more. */
    void (*open)(struct loop *loop, const struct bench_device *device);
    void (*post)(struct loop *loop, const uint32_t *request); /* It lasts until its reply. */
    void (*take)(struct loop *loop, uint32_t *reply);
    void (*close)(struct loop *loop); /* Leaves no kernel resident. */
};

extern const char loop_kernels[];
extern const struct loop_way loop_by_launch, loop_by_flag, loop_by_tags, loop_by_mailbox,
    loop_by_port, loop_by_threadless_port;

#endif
