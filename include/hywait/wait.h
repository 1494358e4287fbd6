/* OpenCL: attaching queues, waiting for events, and giving them to ports and callbacks. */
#ifndef HYWAIT_WAIT_H
#define HYWAIT_WAIT_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <hywait/callback.h>

/*
 * Gives a queue a policy, such as "balanced,max-late=50us", and retains it. NULL means the
 * environment's HYWAIT_POLICY, or else a rule in hywait.conf, or else "balanced". Fails with
 * -EEXIST if it is attached already.
 */
HYWAIT_API int hywait_attach(cl_command_queue queue, const char *policy, hywait_queue **attached);

/*
 * clEnqueueNDRangeKernel, telling the estimator what was enqueued. After an error nothing was
 * enqueued, except after -EINPROGRESS: then only hywait_on_queue's callback is missing, which
 * hywait_name_work can ask for again.
 */
HYWAIT_API int hywait_enqueue_kernel(hywait_queue *queue, cl_kernel kernel, cl_uint dimensions,
                                     const size_t *offset, const size_t *global_size,
                                     const size_t *local_size, cl_uint wait_count,
                                     const cl_event *wait_list, cl_event *event);

/*
 * Names the command that was just enqueued, with its event or NULL. Work of one name and size is
 * expected to take alike times. The size is in any unit that the time grows with, or 0.
 */
HYWAIT_API int hywait_name_work(hywait_queue *queue, cl_event event, const char *name,
                                uint64_t size);

/*
 * The waits return 0 when the work is final, whether it succeeded or not; else -ETIMEDOUT,
 * -ECANCELED or another error. A status, which may be NULL, receives the event's own outcome:
 * CL_COMPLETE, the driver's negative code, or a positive value while it is pending.
 */
HYWAIT_API int hywait_wait(cl_event event, int64_t deadline_ns,
                           const struct hywait_options *options, cl_int *status);

/* Waits until every event is final. They may be of any queues and contexts. */
HYWAIT_API int hywait_wait_all(size_t count, const cl_event *events, int64_t deadline_ns,
                               const struct hywait_options *options, cl_int *statuses);

/* Waits until one event is final, and gives its index. Of several, it takes the first to end. */
HYWAIT_API int hywait_wait_any(size_t count, const cl_event *events, int64_t deadline_ns,
                               const struct hywait_options *options, size_t *index, cl_int *status);

/*
 * Flushes the event's queue and adds an entry, which completes exactly once. The port holds its own
 * reference to the event. The ticket may be NULL. Fails with -ENOSPC at a limit.
 */
HYWAIT_API int hywait_port_add(hywait_port *port, cl_event event, uint64_t user_data,
                               hywait_ticket *ticket);

/* The status is CL_COMPLETE, the driver's negative code, or HYWAIT_CANCELLED. */
typedef void (*hywait_callback)(cl_event event, cl_int status, void *data);

/*
 * Flushes the event's queue. The callback then runs exactly once, and after it the destructor. On
 * error neither runs. The destructor and the ticket may be NULL.
 */
HYWAIT_API int hywait_on_event(cl_event event, hywait_callback callback, void *data,
                               hywait_destructor destroy, hywait_ticket *ticket);

/*
 * Runs the callback once for each command that is enqueued or named through this handle from now
 * on. The destructor, which may be NULL, runs after hywait_detach and the last callback. Fails with
 * -EEXIST if the queue has a callback already.
 */
HYWAIT_API int hywait_on_queue(hywait_queue *queue, hywait_callback callback, void *data,
                               hywait_destructor destroy);

#endif
