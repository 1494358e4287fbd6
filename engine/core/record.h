/* The one place where a wait's outcome is counted, learned from and traced. */
#ifndef HYWAIT_ENGINE_CORE_RECORD_H
#define HYWAIT_ENGINE_CORE_RECORD_H

#include "engine/core/queue.h"

/*
 * With the queue's lock held. own_policy is the wait's own, or NULL.
 *
 * Every moment between the work's end and the wait's return is lateness. So the outcome is usually
 * only stored, and recorded at the next enqueue, while the device is busy again.
 */
void hywait__record(hywait_queue *queue, const struct hywait__outcome *outcome,
                    struct hywait__spec *own_policy);

/* With the lock held, before using the timeline, the estimator or the statistics. */
void hywait__record_stored(hywait_queue *queue);

#endif
