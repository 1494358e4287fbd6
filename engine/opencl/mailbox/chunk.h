/* The wire format in C, for the host and for the simulated GPU. hywait/mailbox.cl describes it. */
#ifndef HYWAIT_ENGINE_OPENCL_MAILBOX_CHUNK_H
#define HYWAIT_ENGINE_OPENCL_MAILBOX_CHUNK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HYWAIT__HOST_SIDE
#include <hywait/mailbox.cl>

/* Release pairs with the reader's acquire: the writer is done with what the reader will reuse. */
static inline void hywait__write_chunk(hywait__unit *pair, uint64_t tag, const void *data)
{
    uint32_t words[HYWAIT__CHUNK_WORDS];
    memcpy(words, data, sizeof words);
    hywait__unit *second = pair + (size_t)HYWAIT__SECOND_PAIR;
    atomic_store_explicit(&pair[0], tag << 32 | words[0], memory_order_release);
    atomic_store_explicit(&pair[1], tag << 32 | words[1], memory_order_release);
    atomic_store_explicit(&second[0], tag << 32 | words[2], memory_order_release);
    atomic_store_explicit(&second[1], tag << 32 | words[3], memory_order_release);
}

/* Gives the tag that all four units bear, or else 0. */
static inline uint32_t hywait__read_chunk(hywait__unit *pair, uint32_t *words)
{
    hywait__unit *second = pair + (size_t)HYWAIT__SECOND_PAIR;
    uint64_t a = atomic_load_explicit(&pair[0], memory_order_acquire);
    uint64_t b = atomic_load_explicit(&pair[1], memory_order_acquire);
    uint64_t c = atomic_load_explicit(&second[0], memory_order_acquire);
    uint64_t d = atomic_load_explicit(&second[1], memory_order_acquire);
    words[0] = (uint32_t)a;
    words[1] = (uint32_t)b;
    words[2] = (uint32_t)c;
    words[3] = (uint32_t)d;
    return ((a ^ b) | (a ^ c) | (a ^ d)) >> 32 ? 0 : (uint32_t)(a >> 32);
}

#endif
