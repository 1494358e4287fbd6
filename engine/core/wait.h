/* The one wait loop, and the entries that the layer needs beside the public ones. */
#ifndef HYWAIT_ENGINE_CORE_WAIT_H
#define HYWAIT_ENGINE_CORE_WAIT_H

#include "engine/core/watch.h"

/*
 * Waits until at least one watch is final or closed (0), the deadline passes (-ETIMEDOUT) or the
 * token, which may be NULL, is triggered (-ECANCELED). It looks at every watch at least once, and
 * may be called again on any set that holds them, also after -ENOMEM.
 * With no watches it only sleeps.
 */
int hywait__wait_loop(struct hywait__watch *const *watches, size_t count, int64_t deadline_ns,
                      hywait_cancel *cancel);

/* Triggers a token of one waiter, but does not wake it from a sleep that ends by latest_ns. */
void hywait__cancel_by(hywait_cancel *cancel, int64_t latest_ns);

/* For a caller with a loop of its own: when a pending watch next wants a look. Now, to spin. */
int64_t hywait__next_look_ns(struct hywait__watch *watch);

/*
 * Waits for what is on the queue now, in front of the program's own blocking call. The closing call
 * is made exactly once, and its result returned: when that work has ended, or earlier if the policy
 * hands over to the driver, the token is triggered or anything fails. With a NULL closing call, the
 * wait ends in clFinish; if another thread has used the queue,
 * in a wait for this call's own marker.
 */
cl_int hywait__drain(hywait_queue *queue, const struct hywait_options *options,
                     const struct hywait__closing *closing);

/*
 * clWaitForEvents under the queues' policies: the same result for any arguments, ending in the
 * driver's own call.
 */
cl_int hywait__wait_for_events(cl_uint count, const cl_event *events,
                               const struct hywait_options *options);

/* Makes every sleeping wait look again, as after clSetUserEventStatus. */
void hywait__wake_all(void);

#endif
