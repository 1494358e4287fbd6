/* A queue as it is seen from outside: its row of the status page, its orders, and its account. */
#ifndef HYWAIT_ENGINE_CORE_STATUS_H
#define HYWAIT_ENGINE_CORE_STATUS_H

#include "engine/core/queue.h"

/* status.c */

/* These two are called with no lock held. The device's name may be NULL. */
void hywait__status_open(hywait_queue *queue, const char *device);
void hywait__status_close(hywait_queue *queue);

/* The rest are called with the queue's lock held. */

static inline struct hywait__row *hywait__status_row(const hywait_queue *queue)
{
    return &hywait__page->rows[queue->state->listing.row];
}

void hywait__status_show_policy(const hywait_queue *queue);

/* The little that must not wait for the queue's next use, as there may be none for hours. */
void hywait__status_count_wait(const hywait_queue *queue, const struct hywait__outcome *outcome);

/* All that is shown of a call that went straight to a driver which sleeps. */
void hywait__status_count_call(const hywait_queue *queue, int64_t took_ns, int64_t returned_ns);

/* The rest of a wait's figures, just after it was tallied. */
void hywait__status_add_figures(const hywait_queue *queue, const struct hywait__outcome *outcome,
                                const struct hywait__spec *spec, struct hywait__lateness lateness);

/* orders.c */

/* The latest order on the page for such a queue. False if there is none. */
bool hywait__order_for(const struct hywait__page *page, const struct hywait__subject *queue,
                       struct hywait__order *latest);

void hywait__obey_orders(hywait_queue *queue);

/* Takes any new order from `hywait set` or `hywait trace`. Call it without the queue's lock. */
static inline void hywait__check_orders(hywait_queue *queue)
{
    if (__builtin_expect(atomic_load_explicit(&hywait__page->changes, memory_order_relaxed) !=
                             atomic_load_explicit(&queue->changes_seen, memory_order_relaxed),
                         false))
        hywait__obey_orders(queue);
}

#endif
