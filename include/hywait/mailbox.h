/*
 * A mailbox carries requests to a kernel that stays resident, and its replies back, through memory
 * that both can reach. hywait/mailbox.cl is the kernel's side.
 *
 * One thread uses a mailbox at a time. A request is outstanding from its post until its reply is
 * taken, and replies come in the order of the requests. While the kernel is resident, later
 * commands on an in-order queue wait for it to leave.
 */
#ifndef HYWAIT_MAILBOX_H
#define HYWAIT_MAILBOX_H

#include <hywait/port.h>
#include <hywait/wait.h>

#define HYWAIT_MAX_MESSAGE 4096 /* Bytes in a request or a reply. */
#define HYWAIT_MAX_OUTSTANDING 64

typedef struct hywait_mailbox hywait_mailbox;

/* Set size to sizeof(struct hywait_mailbox_config). Zero asks for a default. */
struct hywait_mailbox_config {
    size_t size;
    size_t work_items;      /* In the kernel's one work-group: 1. */
    int64_t idle_ns;        /* The kernel leaves after so long without a request: 100 ms. */
    int64_t max_age_ns;     /* It also leaves, between requests, at this age: 1 s. */
    size_t max_outstanding; /* Requests, up to HYWAIT_MAX_OUTSTANDING: 1. */
};

/* Totals since the mailbox opened. Set size to sizeof(struct hywait_mailbox_stats). */
struct hywait_mailbox_stats {
    size_t size;
    uint64_t exchanges;
    uint64_t launches;
    uint64_t slow_waits; /* Waits handed to the queue's policy, which its statistics count too. */
};

/* The text of hywait/mailbox.cl. */
HYWAIT_API const char *hywait_mailbox_source(void);

/*
 * Builds source for the queue's device, with hywait/mailbox.cl in front and the OpenCL C version
 * that it needs. options may be NULL. Fails with -ENOTSUP on a device that cannot have a mailbox,
 * and with -ENOEXEC if the source does not compile: hywait_last_error() then quotes the log.
 */
HYWAIT_API int hywait_mailbox_build(hywait_queue *queue, const char *source, const char *options,
                                    cl_program *program);

/*
 * Opens a mailbox to a kernel whose arguments after the first are set, and retains the kernel. It
 * runs the kernel once, without giving it a request, to prove that the shared memory works: else
 * it fails with -ENOTSUP. config may be NULL.
 */
HYWAIT_API int hywait_mailbox_open(hywait_queue *queue, cl_kernel kernel,
                                   const struct hywait_mailbox_config *config, int64_t deadline_ns,
                                   hywait_mailbox **mailbox);

/* Sends a request, launching the kernel if it has left. -EBUSY at max_outstanding. */
HYWAIT_API int hywait_mailbox_post(hywait_mailbox *mailbox, const void *request, size_t size);

/*
 * Waits for the oldest reply, and gives its size. size and cancel may be NULL. After -ETIMEDOUT,
 * -ECANCELED or -EMSGSIZE (the reply exceeds capacity) the request is still outstanding, so wait
 * again. -EPROTO: the kernel gave it no valid reply. -EPIPE: the kernel is dead; close the mailbox.
 */
HYWAIT_API int hywait_mailbox_wait(hywait_mailbox *mailbox, void *reply, size_t capacity,
                                   size_t *size, int64_t deadline_ns, hywait_cancel *cancel);

/*
 * Adds an entry to a port, for the request that was posted last. It completes once that reply and
 * all earlier ones can be taken without waiting; with a negative code if the kernel is dead or
 * cannot be launched; or as HYWAIT_CANCELLED if the mailbox is closed first. ticket may be NULL.
 */
HYWAIT_API int hywait_port_add_reply(hywait_port *port, hywait_mailbox *mailbox, uint64_t user_data,
                                     hywait_ticket *ticket);

/* Launches the kernel if it has left, to spare the next request that delay. */
HYWAIT_API int hywait_mailbox_start(hywait_mailbox *mailbox);

/* Asks the kernel to leave, and waits until it has. -EBUSY while a request is outstanding. */
HYWAIT_API int hywait_mailbox_stop(hywait_mailbox *mailbox, int64_t deadline_ns);

HYWAIT_API int hywait_mailbox_get_stats(const hywait_mailbox *mailbox,
                                        struct hywait_mailbox_stats *stats);

/*
 * Stops the kernel and frees the mailbox, whatever the result. Each outstanding request is served
 * once or not at all. After -ETIMEDOUT the kernel leaves when it can, and the driver then frees the
 * shared memory. NULL is ignored.
 */
HYWAIT_API int hywait_mailbox_close(hywait_mailbox *mailbox, int64_t deadline_ns);

#endif
