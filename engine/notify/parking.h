/* The heap of a tracker's lanes that are not being waited on, soonest first. Hold its lock. */
#ifndef HYWAIT_ENGINE_NOTIFY_PARKING_H
#define HYWAIT_ENGINE_NOTIFY_PARKING_H

#include "engine/notify/lane.h"

/* Until due_ns, or any earlier time that was asked for since the lane left the heap. */
void hywait__park(struct hywait__tracker *tracker, struct hywait__lane *lane, int64_t due_ns);

/* Brings a lane's turn forward, whether it is parked or in the server's hands. */
void hywait__hasten(struct hywait__tracker *tracker, struct hywait__lane *lane, int64_t by_ns);

int64_t hywait__first_parked_ns(const struct hywait__tracker *tracker); /* Or HYWAIT_FOREVER. */
struct hywait__lane *hywait__unpark_first(struct hywait__tracker *tracker);

#endif
