/* A ticket is a slot's index under a serial number, so that a stale one matches no later holder. */
#include "engine/notify/tickets.h"

#include "engine/os/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define FIRST_CAPACITY 256

struct hywait__ticket_slot {
    hywait_ticket ticket; /* 0 while the slot is free. */
    union {
        void *holder;
        uint32_t next_free;
    };
};

static uint32_t index_of(hywait_ticket ticket)
{
    return (uint32_t)(ticket % HYWAIT_MAX_PENDING);
}

static int grow(struct hywait__tickets *tickets)
{
    if (tickets->capacity == HYWAIT_MAX_PENDING)
        return hywait__fail(ENOSPC, "%d entries are pending already", HYWAIT_MAX_PENDING);
    uint32_t capacity = tickets->capacity ? 2 * tickets->capacity : FIRST_CAPACITY;
    struct hywait__ticket_slot *slots = realloc(tickets->slots, capacity * sizeof *slots);
    if (!slots)
        return hywait__fail(ENOMEM, "no memory for %u pending entries", capacity);
    tickets->slots = slots;
    tickets->capacity = capacity;
    return 0;
}

int hywait__ticket_issue(struct hywait__tickets *tickets, void *holder, hywait_ticket *ticket)
{
    static _Atomic uint64_t serial = 1;
    uint32_t index;
    if (tickets->first_free) {
        index = tickets->first_free - 1;
        tickets->first_free = tickets->slots[index].next_free;
    } else {
        int error = tickets->used == tickets->capacity ? grow(tickets) : 0;
        if (error)
            return error;
        index = tickets->used++;
    }
    *ticket = atomic_fetch_add(&serial, 1) * HYWAIT_MAX_PENDING + index;
    tickets->slots[index] = (struct hywait__ticket_slot){.ticket = *ticket, .holder = holder};
    tickets->count++;
    return 0;
}

void *hywait__ticket_holder(const struct hywait__tickets *tickets, hywait_ticket ticket)
{
    uint32_t index = index_of(ticket);
    if (!ticket || index >= tickets->used || tickets->slots[index].ticket != ticket)
        return NULL;
    return tickets->slots[index].holder;
}

void hywait__ticket_revoke(struct hywait__tickets *tickets, hywait_ticket ticket)
{
    uint32_t index = index_of(ticket);
    tickets->slots[index] = (struct hywait__ticket_slot){.next_free = tickets->first_free};
    tickets->first_free = index + 1;
    /* Give back what a burst took. */
    if (--tickets->count == 0 && tickets->capacity > FIRST_CAPACITY)
        hywait__tickets_clear(tickets);
}

void hywait__tickets_clear(struct hywait__tickets *tickets)
{
    free(tickets->slots);
    *tickets = (struct hywait__tickets){0};
}
