/*
 * Completion callbacks, from hywait_on_event and hywait_cuda_on_event, are prompt on every driver.
 * They run one at a time on a thread of hywait's. They may call the GPU's API and hywait, and may
 * block, though not until another callback has run.
 */
#ifndef HYWAIT_CALLBACK_H
#define HYWAIT_CALLBACK_H

#include <hywait/port.h>

typedef void (*hywait_destructor)(void *data);

/* Has a callback run soon, with HYWAIT_CANCELLED. -ENOENT if its event's own outcome came first. */
HYWAIT_API int hywait_callback_cancel(hywait_ticket ticket);

#endif
