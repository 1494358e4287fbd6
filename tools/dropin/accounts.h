/* Writing this process's share of the report into the buffer. With no report, all do nothing. */
#ifndef HYWAIT_TOOLS_DROPIN_ACCOUNTS_H
#define HYWAIT_TOOLS_DROPIN_ACCOUNTS_H

#include "engine/internal.h"

void accounts_start(void);
bool accounts_are_kept(void);

/* The engine opens an account for each queue. The rest take NULL, which it is with no report. */
static inline struct account *account_of(const hywait_queue *queue)
{
    return queue->state->listing.account;
}

/* Around one of the program's blocking calls. However many waits it takes, it counts as one. */
int64_t account_begin_wait(void);
void account_end_wait(struct account *account, int64_t started_ns);

void account_add_enqueue(struct account *account, int64_t took_ns);

struct report_own_waits *account_own_waits(struct account *account); /* Not for NULL. */

#endif
