/* Keeping a device busy with little in flight. */
#ifndef HYWAIT_FEED_H
#define HYWAIT_FEED_H

#include <hywait/queue.h>

/*
 * Call it after each kernel, or each repeated group of commands, that you enqueue. It flushes as
 * needed, and returns when the queue needs more: in flight are then at most two such steps, or 5 ms
 * of them, whichever is more, counting the one that you enqueue next.
 *
 * After -ETIMEDOUT or -ECANCELED the queue is still full: call again without enqueuing. It fails
 * with -EIO if the driver fails one of its markers, and with -EBUSY while another thread feeds the
 * queue.
 */
HYWAIT_API int hywait_feed(hywait_queue *queue, int64_t deadline_ns,
                           const struct hywait_options *options);

#endif
