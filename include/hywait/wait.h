/* Attaching queues, and waiting. */
#ifndef HYWAIT_WAIT_H
#define HYWAIT_WAIT_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <hywait/base.h>

#define HYWAIT_MAX_QUEUES 4096    /* Attached at one time. */
#define HYWAIT_MAX_EVENTS 1048576 /* In one wait for all. */
#define HYWAIT_MAX_ANY 16384      /* In one wait for any. */

typedef struct hywait_queue hywait_queue;
typedef struct hywait_cancel hywait_cancel;

/* Optional settings for one wait. Set size to sizeof(struct hywait_options), and zero the rest. */
struct hywait_options {
    size_t size;
    const char *policy;    /* Replaces the queue's policy for this wait. */
    hywait_cancel *cancel; /* Ends the wait with -ECANCELED when triggered. */
};

/*
 * Gives a queue a policy, such as "balanced,max-late=50us", and retains it. NULL means the
 * environment's HYWAIT_POLICY, or else "balanced". Fails with -EEXIST if it is attached already.
 */
HYWAIT_API int hywait_attach(cl_command_queue queue, const char *policy, hywait_queue **attached);

/* Ends the caller's use of the handle. Waits already in progress run to their end. */
HYWAIT_API void hywait_detach(hywait_queue *queue);

/* Changes the policy, also for waits in progress. On error the old one stays. */
HYWAIT_API int hywait_set_policy(hywait_queue *queue, const char *policy);

/* Checks a policy without using it. */
HYWAIT_API int hywait_check_policy(const char *policy);

/*
 * clEnqueueNDRangeKernel, telling the estimator what was enqueued. Asking for the event marks the
 * kernel as one that will be waited for, so a batching driver is flushed after it. After an error
 * nothing was enqueued, except after -EINPROGRESS: then only hywait_on_queue's callback is missing,
 * which hywait_name_work can ask for again.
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

/* Waits for all that was enqueued before the call, as clFinish does. */
HYWAIT_API int hywait_finish(hywait_queue *queue, int64_t deadline_ns,
                             const struct hywait_options *options);

/* A token cancels every wait that names it, from its trigger until its reset. */
HYWAIT_API int hywait_cancel_create(hywait_cancel **cancel);
HYWAIT_API void hywait_cancel_trigger(hywait_cancel *cancel); /* Async-signal-safe. */
HYWAIT_API void hywait_cancel_reset(hywait_cancel *cancel);
HYWAIT_API void hywait_cancel_destroy(hywait_cancel *cancel); /* No wait may still name it. */

#endif
