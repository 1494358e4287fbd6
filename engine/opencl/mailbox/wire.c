/* The host's side of the wire format: writing requests, and reading replies. */
#include "engine/opencl/mailbox/mailbox.h"

#include <string.h>

static const uint32_t no_words[HYWAIT__CHUNK_WORDS];

static hywait__wire_slot *slot_on_wire(const hywait_mailbox *mailbox, uint64_t number)
{
    return hywait__shared_slots(&mailbox->shared) + (number & (mailbox->slot_count - 1));
}

static hywait__unit *request_chunk(const hywait_mailbox *mailbox, uint64_t number, uint32_t index)
{
    return HYWAIT__CHUNK_IN(slot_on_wire(mailbox, number), request, index);
}

void hywait__mailbox_write(hywait_mailbox *mailbox, uint32_t rest, const void *data, size_t size)
{
    /* Counted first, so that no departure names a request that a port's thread has not heard of. */
    uint64_t number = mailbox->posted + 1;
    atomic_store_explicit(&mailbox->posted, number, memory_order_release);

    uint32_t tag = HYWAIT__TAG((uint32_t)number, rest);
    uint32_t chunks = HYWAIT__CHUNKS((uint32_t)size), full = (uint32_t)size / HYWAIT__CHUNK_BYTES;
    const char *bytes = data;
    /* The head goes last, so that the kernel's first try at the rest finds all of it. */
    if (full < chunks) {
        char padded[HYWAIT__CHUNK_BYTES] = {0};
        if (size)
            memcpy(padded, bytes + full * sizeof padded, size % sizeof padded);
        hywait__write_chunk(request_chunk(mailbox, number, full), tag, padded);
    }
    for (uint32_t i = full; i-- > 0;)
        hywait__write_chunk(request_chunk(mailbox, number, i), tag, bytes + i * sizeof no_words);

    struct hywait__mailbox_slot *slot = hywait__mailbox_slot(mailbox, number);
    for (uint32_t i = chunks; i < slot->request_chunks; i++)
        hywait__write_chunk(request_chunk(mailbox, number, i), 0, no_words);
    slot->request_chunks = chunks;
}

/* Only heads change, so a kernel that has taken one can still read the rest of its request. */
void hywait__mailbox_write_stop(hywait_mailbox *mailbox)
{
    for (uint64_t number = mailbox->taken + 1; number <= mailbox->posted + 1; number++)
        hywait__write_chunk(request_chunk(mailbox, number, 0), HYWAIT__STOP, no_words);
}

void hywait__mailbox_clear_stop(hywait_mailbox *mailbox)
{
    hywait__write_chunk(request_chunk(mailbox, mailbox->posted + 1, 0), 0, no_words);
}

static uint32_t reply_chunks(uint32_t tag)
{
    uint32_t size = tag & HYWAIT__SIZE_MASK;
    return size <= HYWAIT_MAX_MESSAGE ? HYWAIT__CHUNKS(size) : 1;
}

uint32_t hywait__mailbox_read(const hywait_mailbox *mailbox, uint64_t number, uint32_t *words)
{
    hywait__wire_slot *slot = slot_on_wire(mailbox, number);
    uint32_t tag = hywait__read_chunk(slot->blocks->reply, words);
    if (!HYWAIT__HAS_SEQUENCE(tag, (uint32_t)number))
        return 0;
    for (uint32_t i = 1, end = reply_chunks(tag); i < end; i++)
        if (hywait__read_chunk(HYWAIT__CHUNK_IN(slot, reply, i),
                               words + (size_t)i * HYWAIT__CHUNK_WORDS) != tag)
            return 0;
    return tag;
}

void hywait__mailbox_free_slot(hywait_mailbox *mailbox, uint32_t tag)
{
    uint64_t number = mailbox->taken + 1;
    struct hywait__mailbox_slot *slot = hywait__mailbox_slot(mailbox, number);
    uint32_t chunks = reply_chunks(tag);
    for (uint32_t i = chunks; i < slot->reply_chunks; i++)
        hywait__write_chunk(HYWAIT__CHUNK_IN(slot_on_wire(mailbox, number), reply, i), 0, no_words);
    slot->reply_chunks = chunks;
    /* Before the slot is used again: a port's thread that misses the reply there then sees this. */
    atomic_store_explicit(&mailbox->taken, number, memory_order_release);
}
