/* Writing this process's share of the report into the ledger. With no report, all do nothing. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_ACCOUNTS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_ACCOUNTS_H

#include "engine/core/queue.h"

void accounts_start(void);
bool accounts_are_kept(void);

void account_open(hywait_queue *queue, unsigned index, const char *device, const char *policy);
void account_close(cl_command_queue handle);

/* Around one of the program's blocking calls. The queue may be unknown, or released meanwhile. */
int64_t account_begin_wait(void);
void account_end_wait(cl_command_queue handle, int64_t started_ns);

void account_add_enqueue(cl_command_queue handle, int64_t took_ns);

#endif
