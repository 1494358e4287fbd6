/* What every GPU API shares: an attached queue, the options of a wait, and cancelling. */
#ifndef HYWAIT_QUEUE_H
#define HYWAIT_QUEUE_H

#include <hywait/base.h>

#define HYWAIT_MAX_QUEUES 4096    /* Attached at one time. */
#define HYWAIT_MAX_EVENTS 1048576 /* In one wait for all. */
#define HYWAIT_MAX_ANY 16384      /* In one wait for any. */

/* An OpenCL command queue from hywait_attach, or a CUDA stream from hywait_cuda_attach. */
typedef struct hywait_queue hywait_queue;
typedef struct hywait_cancel hywait_cancel;

/* Optional settings for one wait. Set size to sizeof(struct hywait_options), and zero the rest. */
struct hywait_options {
    size_t size;
    const char *policy;    /* Replaces the queue's policy for this wait. */
    hywait_cancel *cancel; /* Ends the wait with -ECANCELED when triggered. */
};

/* Ends the caller's use of the handle. Waits already in progress run to their end. */
HYWAIT_API void hywait_detach(hywait_queue *queue);

/* Changes the policy, also for waits in progress. On error the old one stays. */
HYWAIT_API int hywait_set_policy(hywait_queue *queue, const char *policy);

/* Checks a policy without using it. */
HYWAIT_API int hywait_check_policy(const char *policy);

/* Waits for all that was enqueued before the call, as clFinish and cuStreamSynchronize do. */
HYWAIT_API int hywait_finish(hywait_queue *queue, int64_t deadline_ns,
                             const struct hywait_options *options);

/* A token cancels every wait that names it, from its trigger until its reset. */
HYWAIT_API int hywait_cancel_create(hywait_cancel **cancel);
HYWAIT_API void hywait_cancel_trigger(hywait_cancel *cancel); /* Async-signal-safe. */
HYWAIT_API void hywait_cancel_reset(hywait_cancel *cancel);
HYWAIT_API void hywait_cancel_destroy(hywait_cancel *cancel); /* No wait may still name it. */

#endif
