/*
 * The program's completion callbacks stay with the driver, in its order and on its thread, unless
 * they are known to be late. On an unrecognised driver a few at a time are timed to find that out.
 */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_CALLBACKS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_CALLBACKS_H

#include "tools/dropin/opencl/queues.h"

/* One of the program's waits has returned, so a callback for that work is due. NULL is allowed. */
void callbacks_see_wait(struct layer_queue *queue);

#endif
