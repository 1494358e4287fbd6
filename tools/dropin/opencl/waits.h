/* What the layer's blocking calls share. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_WAITS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_WAITS_H

#include "tools/dropin/opencl/queues.h"

/* clWaitForEvents under the queues' policies, with the driver's result for any arguments. */
cl_int wait_in_front_of_events(cl_uint count, const cl_event *events,
                               struct hywait__request *request);

/* Books a call that account_begin_wait began, and drops its queue, which may be NULL. */
void end_wait(struct layer_queue *queue, int64_t started_ns);

#endif
