/* Writing this process's share of the report into the buffer. With no report, all do nothing. */
#ifndef HYWAIT_TOOLS_DROPIN_ACCOUNTS_H
#define HYWAIT_TOOLS_DROPIN_ACCOUNTS_H

#include "engine/internal.h"

void accounts_start(void);
bool accounts_are_kept(void);

/* The rest take NULL for an account, which is what opening gives with no report. */
struct account *account_open(hywait_queue *queue, unsigned index, const char *device,
                             const char *policy);
void account_close(struct account *account);

/* Around one of the program's blocking calls. */
int64_t account_begin_wait(void);
void account_end_wait(struct account *account, int64_t started_ns);

void account_add_enqueue(struct account *account, int64_t took_ns);

struct report_own_waits *account_own_waits(struct account *account); /* Not for NULL. */

#endif
