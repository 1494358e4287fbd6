/* Whole waits, for the back ends and the drop-in. They return as the public ones do. */
#ifndef HYWAIT_ENGINE_CORE_WAIT_H
#define HYWAIT_ENGINE_CORE_WAIT_H

#include "engine/core/watch.h"

/* It takes over the target's reference to the queue. status may be NULL. */
int hywait__wait(const struct hywait__target *target, const struct hywait__request *request,
                 int32_t *status);

int hywait__wait_all(const struct hywait__events *events, struct hywait__request *request,
                     int32_t *statuses);
int hywait__wait_any(const struct hywait__events *events, const struct hywait__request *request,
                     size_t *index, int32_t *status);

/*
 * The next two wait in front of a program's own blocking call. They make it exactly once, and
 * return its code: when the work has ended, or earlier if the policy leaves the rest to the driver,
 * the token is triggered or anything fails.
 */

/* The call waits for these events, whose list it alone judges. */
int32_t hywait__wait_in_front(const struct hywait__events *events, struct hywait__request *request,
                              const struct hywait__call *call);

/*
 * The call waits for all that is on the queue now. With NULL it is the source's finish; or, where
 * another thread may have enqueued since, a wait for this call's own marker.
 */
int32_t hywait__drain(hywait_queue *queue, struct hywait__request *request,
                      const struct hywait__call *call);

/* Makes the program's call, for work that was not noted, and only counts it for `hywait status`. */
int32_t hywait__count_call(hywait_queue *queue, int32_t (*run)(void *), void *argument);

#endif
