/* Completion callbacks that are prompt on every driver, and that free their data. */
#ifndef HYWAIT_CALLBACK_H
#define HYWAIT_CALLBACK_H

#include <hywait/port.h>

/*
 * The status is CL_COMPLETE, the driver's negative code, or HYWAIT_CANCELLED. Callbacks run one at
 * a time on a thread of hywait's. They may call OpenCL and hywait, and may block, though not until
 * another callback has run.
 */
typedef void (*hywait_callback)(cl_event event, cl_int status, void *data);
typedef void (*hywait_destructor)(void *data);

/*
 * Flushes the event's queue. The callback then runs exactly once, and after it the destructor. On
 * error neither runs. The destructor and the ticket may be NULL.
 */
HYWAIT_API int hywait_on_event(cl_event event, hywait_callback callback, void *data,
                               hywait_destructor destroy, hywait_ticket *ticket);

/* Has a callback run soon, with HYWAIT_CANCELLED. -ENOENT if its event's own outcome came first. */
HYWAIT_API int hywait_callback_cancel(hywait_ticket ticket);

/*
 * Runs the callback once for each command that is enqueued or named through this handle from now
 * on. The destructor, which may be NULL, runs after hywait_detach and the last callback. Fails with
 * -EEXIST if the queue has a callback already.
 */
HYWAIT_API int hywait_on_queue(hywait_queue *queue, hywait_callback callback, void *data,
                               hywait_destructor destroy);

#endif
