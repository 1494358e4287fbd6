/* What the mailbox's files share. hywait/mailbox.cl describes the protocol. */
#ifndef HYWAIT_ENGINE_OPENCL_MAILBOX_MAILBOX_H
#define HYWAIT_ENGINE_OPENCL_MAILBOX_MAILBOX_H

#include "engine/opencl/source.h"

#include <hywait/mailbox.h>

#define HYWAIT__HOST_SIDE
#include <hywait/mailbox.cl>

#define HYWAIT__MAX_SEQUENCE (UINT32_MAX >> HYWAIT__SEQUENCE_SHIFT)

/* The wire, in memory that the host and a running kernel can both reach. */
struct hywait__shared {
    hywait_wire *wire;
    cl_context context;
    cl_mem buffer; /* NVIDIA's host-located buffer; NULL for SVM. */
};

struct hywait_mailbox {
    struct hywait__shared shared;
    hywait_queue *queue;
    cl_kernel kernel;
    struct hywait_mailbox_config config;
    struct hywait_mailbox_stats stats;

    cl_event event;  /* Of the latest launch, until it is known to have ended. */
    uint32_t launch; /* Its number. */
    int64_t aged_ns; /* When to ask it to leave. */
    cl_int death;    /* Positive while the kernel lives; then the status that it ended with. */

    uint32_t sequence;  /* Of the latest message. */
    bool outstanding;   /* It awaits a reply. */
    bool needed_launch; /* Its time includes a launch, so it says nothing about the others. */
    bool lately_slow;   /* Spinning for replies has not been paying. */
    int64_t posted_ns;
    uint32_t reply_tag;
    uint32_t collected; /* Words of the reply that have arrived. */
    uint32_t reply[HYWAIT__UNITS];
};

int hywait__shared_create(hywait_queue *queue, int64_t deadline_ns, struct hywait__shared *shared);
int hywait__shared_bind(const struct hywait__shared *shared, cl_kernel kernel);
/* Frees the memory once user, a kernel that may still be running, has ended. It may be NULL. */
void hywait__shared_destroy(struct hywait__shared *shared, cl_command_queue queue, cl_event user);

/* Writes a message under the next sequence number. marks go in the tag in place of the size. */
void hywait__mailbox_write(hywait_mailbox *mailbox, uint32_t marks, const void *data, size_t size);

/* Has the kernel idle for some ticks, then checks its echo. Gives the time that this took. */
int hywait__mailbox_ping(hywait_mailbox *mailbox, uint32_t ticks, int64_t deadline_ns,
                         int64_t *took_ns);

/* Describes the kernel's death, and returns -EPIPE. */
int hywait__mailbox_fail_dead(const hywait_mailbox *mailbox);

static inline bool hywait__mailbox_has_left(const hywait_mailbox *mailbox)
{
    return atomic_load(&mailbox->shared.wire->departure) >> 32 == mailbox->launch;
}

#endif
