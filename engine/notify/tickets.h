/* A table from tickets to pointers, with constant time for each operation. The owner locks it. */
#ifndef HYWAIT_ENGINE_NOTIFY_TICKETS_H
#define HYWAIT_ENGINE_NOTIFY_TICKETS_H

#include <hywait/port.h>

/* All zero is empty. */
struct hywait__tickets {
    struct hywait__ticket_slot *slots;
    uint32_t capacity;
    uint32_t used;       /* Slots below this have been handed out before. */
    uint32_t first_free; /* The index of a returned slot plus one, or 0. */
    uint32_t count;
};

int hywait__ticket_issue(struct hywait__tickets *tickets, void *holder, hywait_ticket *ticket);

/* NULL for a ticket that was revoked, or never issued by this table. */
void *hywait__ticket_holder(const struct hywait__tickets *tickets, hywait_ticket ticket);

void hywait__ticket_revoke(struct hywait__tickets *tickets, hywait_ticket ticket);
void hywait__tickets_clear(struct hywait__tickets *tickets);

#endif
