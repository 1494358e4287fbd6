/*
 * A thread claims a position by advancing head, fills its slot, and then stamps it. The reader
 * takes slots in order, as far as they are stamped. The ring is never freed, so a hook that races
 * with the end of a trace is harmless.
 */
#include "engine/trace/ring.h"

#include <stdatomic.h>

#define CACHE_LINE 64

static struct slot {
    _Atomic uint64_t stamp; /* The position of the record in it, plus 1. */
    struct hywait__record record;
} slots[HYWAIT__TRACE_RECORDS];

static _Alignas(CACHE_LINE) _Atomic uint64_t head;
static _Alignas(CACHE_LINE) _Atomic uint64_t tail;
static _Atomic uint64_t dropped;

/* Signed, as a position that was read a moment ago may have been passed by the tail. */
static int64_t records_before(uint64_t position)
{
    /* Pairs with the release in take: without it, a slot could be refilled while it is read. */
    return (int64_t)(position - atomic_load_explicit(&tail, memory_order_acquire));
}

void hywait__records_put(const struct hywait__record *record)
{
    uint64_t position = atomic_load_explicit(&head, memory_order_relaxed);
    do {
        if (records_before(position) >= HYWAIT__TRACE_RECORDS) {
            atomic_fetch_add_explicit(&dropped, 1, memory_order_relaxed);
            return;
        }
    } while (!atomic_compare_exchange_weak(&head, &position, position + 1));
    struct slot *slot = &slots[position % HYWAIT__TRACE_RECORDS];
    slot->record = *record;
    /* Pairs with the acquire in take, which could otherwise read half a record. */
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
    __builtin_prefetch(&slots[(position + 2) % HYWAIT__TRACE_RECORDS], 1);
}

int64_t hywait__records_waiting(void)
{
    return records_before(atomic_load(&head));
}

bool hywait__records_take(struct hywait__record *record)
{
    uint64_t position = atomic_load_explicit(&tail, memory_order_relaxed);
    const struct slot *slot = &slots[position % HYWAIT__TRACE_RECORDS];
    if (atomic_load_explicit(&slot->stamp, memory_order_acquire) != position + 1)
        return false;
    *record = slot->record;
    atomic_store_explicit(&tail, position + 1, memory_order_release);
    return true;
}

uint64_t hywait__records_take_dropped(void)
{
    return atomic_exchange(&dropped, 0);
}

void hywait__records_prepare(void)
{
    for (size_t i = 0; i < HYWAIT__TRACE_RECORDS; i++)
        atomic_fetch_add(&slots[i].stamp, 0);
    for (struct hywait__record stale; hywait__records_take(&stale);)
        continue;
    hywait__records_take_dropped();
}

void hywait__records_abandon(void)
{
    atomic_store(&tail, atomic_load(&head));
}
