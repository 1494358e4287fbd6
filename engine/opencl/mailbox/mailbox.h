/*
 * What the mailbox's files share. hywait/mailbox.cl describes the protocol.
 *
 * The owner, the thread that is using the mailbox, posts and takes replies without a lock. A port's
 * thread may meanwhile read the wire and launch the kernel, which it does only under the lock.
 */
#ifndef HYWAIT_ENGINE_OPENCL_MAILBOX_MAILBOX_H
#define HYWAIT_ENGINE_OPENCL_MAILBOX_MAILBOX_H

#include "engine/core/request.h"
#include "engine/opencl/mailbox/chunk.h"
#include "engine/opencl/source.h"
#include "engine/os/lock.h"

#include <hywait/mailbox.h>

#define HYWAIT__MAX_TICKS (UINT64_C(1) << 62) /* Leaves room to add the kernel's clock. */

/* The wire, in memory that the host and a running kernel can both reach. */
struct hywait__shared {
    hywait_wire *wire;
    size_t size;
    cl_context context;
    cl_mem buffer; /* NVIDIA's host-located buffer; NULL for SVM. */
};

/* What the owner knows of a slot. */
struct hywait__mailbox_slot {
    uint32_t request_chunks, reply_chunks; /* That bear a tag. */
    int64_t started_ns; /* When its request's turn came; 0 if that is not known yet. */
    uint64_t launches;  /* Before its post. */
};

/* Requests are numbered from 1. The low bits of a number are its sequence number on the wire. */
struct hywait_mailbox {
    struct hywait__shared shared;
    hywait_queue *queue;
    cl_kernel kernel;
    struct hywait_mailbox_config config;
    uint32_t slot_count;
    atomic_uint references; /* The owner's, and one for each reply that a port watches. */

    /* Written under the lock. */
    struct hywait__lock lock;
    bool closed;    /* Ports must leave all else alone. */
    cl_event event; /* Of the latest launch, until it is known to have ended. */
    _Atomic uint64_t launches;
    int64_t launched_ns;
    _Atomic int64_t aged_ns; /* When to ask it to leave. */
    int64_t next_status_ns;  /* When to ask the driver about it again. */
    double tick_ns;          /* At most; 0 while the mailbox is being opened. */
    _Atomic cl_int death; /* Positive while the kernel lives; then the status that it ended with. */
    uint64_t arrived;     /* Replies up to this one were seen whole. */
    uint32_t scratch[HYWAIT__MAX_CHUNKS * HYWAIT__CHUNK_WORDS];

    /* Written by the owner. */
    _Atomic uint64_t posted, taken;
    uint64_t check_launches;
    struct hywait_mailbox_stats stats;
    bool lately_slow; /* Spinning for replies has not been paying. */
    struct hywait__mailbox_slot slots[HYWAIT_MAX_OUTSTANDING];
    uint32_t reply[HYWAIT__MAX_CHUNKS * HYWAIT__CHUNK_WORDS];
};

/* device.c */
int hywait__shared_create(hywait_queue *queue, uint32_t slots, int64_t deadline_ns,
                          struct hywait__shared *shared);
int hywait__shared_bind(const struct hywait__shared *shared, cl_kernel kernel);
/* Frees the memory once user, a kernel that may still be running, has ended. It may be NULL. */
void hywait__shared_destroy(struct hywait__shared *shared, cl_command_queue queue, cl_event user);

/* mailbox.c */
void hywait__mailbox_release(hywait_mailbox *mailbox);

/* wire.c */

/* Writes the next request. rest is its tag's flags and size, or what stands in place of a size. */
void hywait__mailbox_write(hywait_mailbox *mailbox, uint32_t rest, const void *data, size_t size);

/* Puts a stop wherever the kernel may poll next, over the heads of outstanding requests. */
void hywait__mailbox_write_stop(hywait_mailbox *mailbox);
void hywait__mailbox_clear_stop(hywait_mailbox *mailbox);

/* Copies a reply, and gives its tag; or 0 if it has not all arrived. */
uint32_t hywait__mailbox_read(const hywait_mailbox *mailbox, uint64_t number, uint32_t *words);

/* Frees the slot of the oldest reply, which bears this tag. */
void hywait__mailbox_free_slot(hywait_mailbox *mailbox, uint32_t tag);

/* launch.c */

/*
 * With the lock held: launches the kernel if it left requests behind, and now and then asks the
 * driver whether it has died.
 */
int hywait__mailbox_check_kernel(hywait_mailbox *mailbox);
int hywait__mailbox_stop_kernel(hywait_mailbox *mailbox, int64_t deadline_ns);

/* Describes the kernel's death, and returns -EPIPE. */
int hywait__mailbox_fail_dead(const hywait_mailbox *mailbox);

/* source.c: waits for the oldest reply as for an event. The policy sleeps where it is unlikely. */
int hywait__mailbox_wait_under_policy(hywait_mailbox *mailbox, const struct hywait__terms *terms,
                                      int64_t deadline_ns, hywait_cancel *cancel);

/* exchange.c: has the kernel idle for some ticks, and checks its echo. Gives the time taken. */
int hywait__mailbox_ping(hywait_mailbox *mailbox, uint32_t ticks, int64_t deadline_ns,
                         int64_t *took_ns);

static inline hywait__wire_slot *hywait__shared_slots(const struct hywait__shared *shared)
{
    return (hywait__wire_slot *)(shared->wire + 1);
}

static inline struct hywait__mailbox_slot *hywait__mailbox_slot(hywait_mailbox *mailbox,
                                                                uint64_t number)
{
    return &mailbox->slots[number & (mailbox->slot_count - 1)];
}

static inline size_t hywait__mailbox_outstanding(const hywait_mailbox *mailbox)
{
    return mailbox->posted - mailbox->taken;
}

static inline bool hywait__mailbox_has_left(const hywait_mailbox *mailbox)
{
    return mailbox->shared.wire->departure >> 32 == (uint32_t)mailbox->launches;
}

/* True if the kernel left without taking every request. */
static inline bool hywait__mailbox_left_requests(const hywait_mailbox *mailbox)
{
    uint64_t departure = mailbox->shared.wire->departure;
    return departure >> 32 == (uint32_t)mailbox->launches &&
           (uint16_t)(departure >> HYWAIT__SEQUENCE_SHIFT) != (uint16_t)mailbox->posted;
}

#endif
