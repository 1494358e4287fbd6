/*
 * Helper threads that make the calls which a waiter cannot afford to block in: on drivers whose
 * status moves only inside a wait, or whose status query blocks. They give HYWAIT__UNKNOWN if no
 * thread could be started, or its wait failed.
 */
#ifndef HYWAIT_ENGINE_OPENCL_BLOCKER_H
#define HYWAIT_ENGINE_OPENCL_BLOCKER_H

#include "engine/opencl/driver.h"

/*
 * Has a thread wait for the event, unless one is doing so, and gives the status that is known. The
 * thread calls hywait__wake_all when it is final. stalled_ns is how long polling has shown nothing,
 * if that is why; else 0.
 */
cl_int hywait__blocker_wait(struct hywait__driver *driver, cl_event event, int64_t stalled_ns);

/* A status query that is given up on, as pending, if it does not return at once. */
cl_int hywait__blocker_query(struct hywait__driver *driver, cl_event event);

/* Drops the event's result, now or when it comes, and with it the event. */
void hywait__blocker_forget(cl_event event);

/* The same for every result that nobody has come back for. */
void hywait__blocker_purge(void);

#endif
