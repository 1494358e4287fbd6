/*
 * The kernel's side of a hywait mailbox, in OpenCL C. It comes in two forms.
 *
 * A small mailbox is the quickest: one work-item, and messages of up to 16 bytes in registers.
 *
 *     __kernel void twice(__global hywait_wire *wire)
 *     {
 *         hywait_small_mailbox box = hywait_small_enter(wire);
 *         while (hywait_small_receive(&box))
 *             hywait_small_reply(&box, 2 * box.request, sizeof(uint4));
 *     }
 *
 * A full one is for a work-group of any size, and messages of up to 4096 bytes in local memory. Its
 * calls contain barriers, so every work-item makes each of them.
 *
 *     __kernel void twice(__global hywait_wire *wire)
 *     {
 *         __local hywait_mailbox box;
 *         hywait_mailbox_enter(&box, wire);
 *         while (hywait_mailbox_receive(&box)) {
 *             box.reply.floats[get_local_id(0)] = 2 * box.request.floats[get_local_id(0)];
 *             hywait_mailbox_reply(&box, box.request_size);
 *         }
 *     }
 *
 * Return only once a receive gives false, and keep state that must last in global memory.
 */
#ifndef HYWAIT_MAILBOX_CL
#define HYWAIT_MAILBOX_CL

/*
 * The wire format, which the library and the simulated GPU also take from this file.
 *
 * A message is a run of 64-bit units, each holding four bytes of data under a copy of the message's
 * tag. The reader takes a unit only when it bears the expected tag. So units may arrive in any
 * order, neither side needs a fence between data and flag, and a small message costs one crossing
 * of the bus. This relies on one thing: an aligned 64-bit load or store is never split.
 *
 * Messages are padded to whole chunks of four units. The first chunk, the head, is always sent.
 *
 * Requests take turns in a ring of slots, and each reply goes in its request's slot. The host uses
 * a slot again only once it has taken that reply. It clears what a short message leaves of a longer
 * one, so no tag lasts until its sequence number comes round again.
 */
#define HYWAIT__CHUNK_BYTES 16U
#define HYWAIT__CHUNK_WORDS 4U
#define HYWAIT__MAX_CHUNKS 256U
#define HYWAIT__BLOCK_CHUNKS 32U /* What a warp loads at once. */
#define HYWAIT__LINE_UNITS 16U   /* In a GPU's cache line. */

/* A tag is a sequence number, above flags and a size in bytes. */
#define HYWAIT__SEQUENCE_SHIFT 16
#define HYWAIT__PRESENT 0x8000U      /* Cleared memory is no message. */
#define HYWAIT__PIPELINED 0x4000U    /* Others were outstanding, so more are likely to follow. */
#define HYWAIT__LAST_REQUEST 0x2000U /* Leave after serving this one. */
#define HYWAIT__SIZE_MASK 0x1fffU
#define HYWAIT__TAG(sequence, rest) \
    ((sequence) << HYWAIT__SEQUENCE_SHIFT | HYWAIT__PRESENT | (rest))
#define HYWAIT__HAS_SEQUENCE(tag, sequence) (((tag) ^ HYWAIT__TAG(sequence, 0U)) < HYWAIT__PRESENT)

/* Sizes that no data can have mark the protocol's own messages. */
#define HYWAIT__STOP 0x1fffU /* Leave now. This is the whole tag: it has no sequence number. */
#define HYWAIT__PING                                                                              \
    0x1ffeU                   /* Idle for as many ticks as word 0 says; return the head inverted. \
                               */
#define HYWAIT__FAULT 0x1ffdU /* In place of a reply that was missing or too large. */

#define HYWAIT__CHUNKS(size) \
    ((size) ? ((size) + HYWAIT__CHUNK_BYTES - 1) / HYWAIT__CHUNK_BYTES : 1U)

#ifdef HYWAIT__HOST_SIDE
typedef _Atomic uint64_t hywait__unit;
#else
typedef ulong hywait__unit;
#endif

/*
 * A chunk is a pair of units in each half of a block. On an H100, two loads from the same 32 bytes
 * of host memory cross the bus one after the other; from different lines, together.
 */
#define HYWAIT__SECOND_PAIR (2 * HYWAIT__BLOCK_CHUNKS)
#define HYWAIT__CHUNK_IN(slot, side, index)                \
    ((slot)->blocks[(index) / HYWAIT__BLOCK_CHUNKS].side + \
     2 * (size_t)((index) % HYWAIT__BLOCK_CHUNKS))

/* A short request and its reply share a page. */
typedef struct {
    struct {
        hywait__unit request[2 * HYWAIT__SECOND_PAIR];
        hywait__unit reply[2 * HYWAIT__SECOND_PAIR];
    } blocks[HYWAIT__MAX_CHUNKS / HYWAIT__BLOCK_CHUNKS];
    hywait__unit padding[HYWAIT__LINE_UNITS]; /* Spreads the slots over a cache's sets. */
} hywait__wire_slot;

/* The header. The slots follow it. */
typedef struct hywait_wire {
    hywait__unit polls; /* Made by the launch that left last, if it had no clock. */
    /*
     * The kernel's last act is to write the number of its launch here, above the last tag that it
     * took. The host relaunches if it has posted a later one, and the next launch starts from
     * there: so a request that races a departure is served exactly once.
     */
    hywait__unit departure;
    hywait__unit after_departure[HYWAIT__LINE_UNITS - 2];
    hywait__unit idle_ticks;
    hywait__unit age_ticks;
    hywait__unit after_limits[HYWAIT__LINE_UNITS - 2];
    hywait__unit slot_count; /* A power of two. */
    hywait__unit after_count[HYWAIT__LINE_UNITS - 1];
} hywait_wire;

#ifndef HYWAIT__HOST_SIDE

#define HYWAIT_MAX_MESSAGE 4096

#define HYWAIT__READ_AHEAD 8 /* Requests that a small mailbox fetches in one crossing. */

/* Where a launch has got to. */
typedef struct {
    __global hywait__wire_slot *slot; /* Of the last message taken. */
    uint tag;                         /* Likewise. */
    uint owed;                        /* That message is a request with no reply yet. */
    __global hywait_wire *wire;
    uint slot_count;
    uint launch;
    ulong polls;
    ulong idle_ticks;
    ulong last_tick;
} hywait__cursor;

typedef struct {
    uint4 words;
    uint tag; /* 0 unless all its units bear the same. */
} hywait__chunk;

typedef struct {
    uint4 request; /* Zero past its size. */
    uint request_size;
    /* The rest is the protocol's own. */
    hywait__cursor cursor;
    hywait__chunk ahead[HYWAIT__READ_AHEAD];
} hywait_small_mailbox;

typedef union {
    uchar bytes[HYWAIT_MAX_MESSAGE];
    uint words[HYWAIT_MAX_MESSAGE / 4];
    float floats[HYWAIT_MAX_MESSAGE / 4];
    ulong longs[HYWAIT_MAX_MESSAGE / 8];
    uint4 hywait__chunks[HYWAIT__MAX_CHUNKS];
} hywait_message;

typedef struct {
    hywait_message request;
    hywait_message reply;
    uint request_size;
    /* The rest is the protocol's own, and written by work-item 0 alone. */
    uint chunks; /* In the request; 0 if it is time to leave. */
    uint reply_size;
    volatile uint zero;
    hywait__cursor cursor;
} hywait_mailbox;

#define HYWAIT__INLINE static inline __attribute__((always_inline))

#if defined(__NV_CL_C_VERSION) || defined(__NVPTX__) || defined(cl_nv_pragma_unroll)

/* PTX gives volatile accesses relaxed order at system scope. A tick is a nanosecond. */
HYWAIT__INLINE ulong2 hywait__load_pair(__global ulong *units)
{
    ulong first, second;
    __asm__ volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(first), "=l"(second)
                     : "l"(units)
                     : "memory");
    return (ulong2)(first, second);
}

HYWAIT__INLINE void hywait__store_pair(__global ulong *units, ulong first, ulong second)
{
    __asm__ volatile("st.volatile.global.v2.u64 [%0], {%1, %2};"
                     :
                     : "l"(units), "l"(first), "l"(second)
                     : "memory");
}

/* mem_fence reaches no further than the device. */
HYWAIT__INLINE void hywait__system_fence(void)
{
    __asm__ volatile("membar.sys;" : : : "memory");
}

HYWAIT__INLINE ulong hywait__tick(hywait__cursor *cursor)
{
    ulong now;
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* The first work-items of a group poll together, as the lanes of one warp. */
#define HYWAIT__MAX_LANES 32U

HYWAIT__INLINE uint hywait__from_first_lane(uint value, uint lanes)
{
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, %1;"
                     : "+r"(value)
                     : "r"(~0U >> (32 - lanes)));
    return value;
}

#define HYWAIT__ZERO(box) 0

#elif __OPENCL_C_VERSION__ >= 200

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

/* PoCL's compiler has no wider scope than the device, which there is the host's own cores. */
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_atomic_scope_all_devices)
#define HYWAIT__SCOPE memory_scope_all_svm_devices
#else
#define HYWAIT__SCOPE memory_scope_device
#endif

HYWAIT__INLINE ulong2 hywait__load_pair(__global ulong *units)
{
    volatile __global atomic_ulong *pair = (volatile __global atomic_ulong *)units;
    return (ulong2)(atomic_load_explicit(pair, memory_order_acquire, HYWAIT__SCOPE),
                    atomic_load_explicit(pair + 1, memory_order_acquire, HYWAIT__SCOPE));
}

HYWAIT__INLINE void hywait__store_pair(__global ulong *units, ulong first, ulong second)
{
    volatile __global atomic_ulong *pair = (volatile __global atomic_ulong *)units;
    atomic_store_explicit(pair, first, memory_order_release, HYWAIT__SCOPE);
    atomic_store_explicit(pair + 1, second, memory_order_release, HYWAIT__SCOPE);
}

/* The loads and stores above already order everything around them. */
HYWAIT__INLINE void hywait__system_fence(void)
{
}

/* OpenCL C has no clock. A tick is one poll, which the host times. */
HYWAIT__INLINE ulong hywait__tick(hywait__cursor *cursor)
{
    return ++cursor->polls;
}

#define HYWAIT__MAX_LANES 1U

HYWAIT__INLINE uint hywait__from_first_lane(uint value, uint lanes)
{
    return value;
}

/*
 * A zero that the optimiser cannot see. It would otherwise join the tests of a work-item's number
 * across barriers, which PoCL 3.1 then miscompiles.
 */
#define HYWAIT__ZERO(box) (box)->zero

#else
#error "On this device, build with hywait_mailbox_build, or with -cl-std=CL2.0 or -cl-std=CL3.0"
#endif

HYWAIT__INLINE uint hywait__sequence(const hywait__cursor *cursor)
{
    return cursor->tag >> HYWAIT__SEQUENCE_SHIFT;
}

HYWAIT__INLINE int hywait__is_next(const hywait__cursor *cursor, uint tag)
{
    return HYWAIT__HAS_SEQUENCE(tag, hywait__sequence(cursor) + 1) | (tag == HYWAIT__STOP);
}

HYWAIT__INLINE __global hywait__wire_slot *hywait__slot_ahead(const hywait__cursor *cursor,
                                                              uint count)
{
    __global hywait__wire_slot *slots = (__global hywait__wire_slot *)(cursor->wire + 1);
    return slots + ((hywait__sequence(cursor) + count) & (cursor->slot_count - 1));
}

HYWAIT__INLINE ulong4 hywait__load_chunk(__global hywait__wire_slot *slot, uint index)
{
    __global ulong *pair = HYWAIT__CHUNK_IN(slot, request, index);
    return (ulong4)(hywait__load_pair(pair), hywait__load_pair(pair + HYWAIT__SECOND_PAIR));
}

/* It has no branch: one between two loads would make them wait in turn. */
HYWAIT__INLINE hywait__chunk hywait__decode(ulong4 units)
{
    uint4 tags = convert_uint4(units >> 32);
    hywait__chunk chunk;
    chunk.words = convert_uint4(units);
    chunk.tag = ((tags.x ^ tags.y) | (tags.x ^ tags.z) | (tags.x ^ tags.w)) == 0 ? tags.x : 0;
    return chunk;
}

/* Sends one chunk of a reply of that size. */
HYWAIT__INLINE void hywait__send(const hywait__cursor *cursor, uint size, uint index, uint4 words)
{
    __global ulong *pair = HYWAIT__CHUNK_IN(cursor->slot, reply, index);
    uint tag = HYWAIT__TAG(hywait__sequence(cursor), size);
    hywait__store_pair(pair, upsample(tag, words.x), upsample(tag, words.y));
    hywait__store_pair(pair + HYWAIT__SECOND_PAIR, upsample(tag, words.z), upsample(tag, words.w));
}

/*
 * Polls, at least once, until the first lane has the next message's head. Gives its tag, or a stop
 * once the ticks or the launch's age run out. Each other lane loads its own chunk along with the
 * head, which spares a short message a second crossing.
 */
HYWAIT__INLINE uint hywait__poll(hywait__cursor *cursor, hywait__chunk *chunk, uint lane,
                                 uint lanes, ulong ticks, ulong until_tick)
{
    __global hywait__wire_slot *slot = hywait__slot_ahead(cursor, 1);
    for (;;) {
        ulong4 units = hywait__load_chunk(slot, lane);
        ulong now = hywait__tick(cursor);
        until_tick = min(until_tick, now + ticks);
        *chunk = hywait__decode(units);
        uint tag = hywait__is_next(cursor, chunk->tag) ? chunk->tag
                   : now >= until_tick                 ? HYWAIT__STOP
                                                       : 0;
        if (lanes > 1)
            tag = hywait__from_first_lane(tag, lanes);
        if (tag)
            return tag;
    }
}

/*
 * Moves on to the next request, answering pings meanwhile; or else departs and returns false. It
 * polls unless the chunk is that request's head already.
 */
HYWAIT__INLINE bool hywait__advance(hywait__cursor *cursor, hywait__chunk *chunk, uint lane,
                                    uint lanes)
{
    if (cursor->owed && lane == 0)
        hywait__send(cursor, HYWAIT__FAULT, 0, (uint4)(0));
    uint tag = cursor->tag & HYWAIT__LAST_REQUEST ? HYWAIT__STOP : chunk->tag;
    for (;;) {
        cursor->slot = hywait__slot_ahead(cursor, 1);
        if (!hywait__is_next(cursor, tag))
            tag = hywait__poll(cursor, chunk, lane, lanes, cursor->idle_ticks, cursor->last_tick);
        if ((tag & HYWAIT__SIZE_MASK) != HYWAIT__PING)
            break;
        uint4 ping = chunk->words;
        cursor->tag = tag;
        hywait__poll(cursor, chunk, lane, lanes, ping.x, ULONG_MAX);
        if (lane == 0)
            hywait__send(cursor, sizeof ping, 0, ~ping);
    }
    cursor->owed = tag != HYWAIT__STOP;
    if (cursor->owed) {
        cursor->tag = tag;
    } else if (lane == 0) {
        hywait__system_fence();
        hywait__store_pair(&cursor->wire->polls, cursor->polls,
                           upsample(cursor->launch, cursor->tag));
    }
    return cursor->owed;
}

HYWAIT__INLINE hywait__cursor hywait__enter(__global hywait_wire *wire)
{
    ulong departure = hywait__load_pair(&wire->polls).y;
    ulong2 limits = hywait__load_pair(&wire->idle_ticks);
    hywait__cursor cursor;
    cursor.slot = 0;
    cursor.wire = wire;
    cursor.slot_count = (uint)hywait__load_pair(&wire->slot_count).x;
    cursor.launch = (uint)(departure >> 32) + 1;
    cursor.tag = (uint)departure & ~HYWAIT__LAST_REQUEST;
    cursor.owed = false;
    cursor.polls = 0;
    cursor.idle_ticks = limits.x;
    cursor.last_tick = hywait__tick(&cursor) + limits.y;
    return cursor;
}

HYWAIT__INLINE hywait__chunk hywait__no_chunk(void)
{
    hywait__chunk chunk;
    chunk.words = (uint4)(0);
    chunk.tag = 0;
    return chunk;
}

/* Call once, first. */
HYWAIT__INLINE hywait_small_mailbox hywait_small_enter(__global hywait_wire *wire)
{
    hywait_small_mailbox box;
    box.request = (uint4)(0);
    box.request_size = 0;
    box.cursor = hywait__enter(wire);
#pragma unroll
    for (uint i = 0; i < HYWAIT__READ_AHEAD; i++)
        box.ahead[i] = hywait__no_chunk();
    return box;
}

/* All the loads are made before any is used, so that they cross the bus together. */
HYWAIT__INLINE void hywait__read_ahead(hywait_small_mailbox *box)
{
    ulong4 units[HYWAIT__READ_AHEAD];
#pragma unroll
    for (uint i = 0; i < HYWAIT__READ_AHEAD; i++) {
        units[i] = (ulong4)(0);
        if (i < box->cursor.slot_count)
            units[i] = hywait__load_chunk(hywait__slot_ahead(&box->cursor, 1 + i), 0);
    }
#pragma unroll
    for (uint i = 0; i < HYWAIT__READ_AHEAD; i++)
        box->ahead[i] = hywait__decode(units[i]);
}

/* What the next slot held when it was read ahead. A lone request does not pay for this. */
HYWAIT__INLINE hywait__chunk hywait__take_ahead(hywait_small_mailbox *box)
{
    if (!(box->cursor.tag & HYWAIT__PIPELINED)) {
        box->ahead[0].tag = 0;
        return hywait__no_chunk();
    }
    if (!hywait__is_next(&box->cursor, box->ahead[0].tag))
        hywait__read_ahead(box);
    hywait__chunk first = box->ahead[0];
    /* Constant indices keep the array in registers. */
#pragma unroll
    for (uint i = 1; i < HYWAIT__READ_AHEAD; i++)
        box->ahead[i - 1] = box->ahead[i];
    box->ahead[HYWAIT__READ_AHEAD - 1].tag = 0;
    return first;
}

/*
 * Waits for a request, and puts it in box->request and box->request_size. False: return now. A
 * request that is too large is refused, and work-items after the first get false at once.
 */
HYWAIT__INLINE bool hywait_small_receive(hywait_small_mailbox *box)
{
    while (get_local_id(0) == 0) {
        hywait__chunk head = hywait__take_ahead(box);
        if (!hywait__advance(&box->cursor, &head, 0, 1))
            break;
        box->request = head.words;
        box->request_size = box->cursor.tag & HYWAIT__SIZE_MASK;
        if (box->request_size <= sizeof box->request)
            return true;
    }
    return false;
}

/* Sends the first size bytes of reply. Only the first reply to a request counts. */
HYWAIT__INLINE void hywait_small_reply(hywait_small_mailbox *box, uint4 reply, uint size)
{
    if (box->cursor.owed && size <= sizeof reply) {
        hywait__send(&box->cursor, size, 0, reply);
        box->cursor.owed = false;
    }
}

HYWAIT__INLINE uint hywait__lanes(void)
{
    return min((uint)get_local_size(0), HYWAIT__MAX_LANES);
}

/* The lanes wait for a request, and take a chunk of it each. */
HYWAIT__INLINE void hywait__take_first_chunks(__local hywait_mailbox *box)
{
    uint lane = (uint)get_local_id(0);
    hywait__cursor cursor = box->cursor;
    hywait__chunk chunk = hywait__no_chunk();
    bool received = hywait__advance(&cursor, &chunk, lane, hywait__lanes());
    uint size = cursor.tag & HYWAIT__SIZE_MASK;
    if (received && lane < HYWAIT__CHUNKS(size)) {
        while (chunk.tag != cursor.tag)
            chunk = hywait__decode(hywait__load_chunk(cursor.slot, lane));
        box->request.hywait__chunks[lane] = chunk.words;
    }
    if (lane == 0) {
        box->chunks = received ? HYWAIT__CHUNKS(size) : 0;
        box->request_size = size;
        box->cursor.slot = cursor.slot;
        box->cursor.tag = cursor.tag;
        box->cursor.owed = cursor.owed;
        box->cursor.polls = cursor.polls;
    }
}

/* Each work-item loads two chunks at a time, so that they cross the bus together. */
HYWAIT__INLINE void hywait__take_other_chunks(__local hywait_mailbox *box)
{
    uint end = box->chunks, stride = (uint)get_local_size(0);
    for (uint index = hywait__lanes() + (uint)get_local_id(0); index < end;) {
        hywait__cursor cursor = box->cursor;
        ulong4 first = hywait__load_chunk(cursor.slot, index);
        ulong4 second = (ulong4)(upsample(cursor.tag, 0U));
        if (index + stride < end)
            second = hywait__load_chunk(cursor.slot, index + stride);
        box->request.hywait__chunks[index] = hywait__decode(first).words;
        if (index + stride < end)
            box->request.hywait__chunks[index + stride] = hywait__decode(second).words;
        if (hywait__decode(first).tag == cursor.tag && hywait__decode(second).tag == cursor.tag)
            index += 2 * stride;
    }
}

/* Call once, first. */
HYWAIT__INLINE void hywait_mailbox_enter(__local hywait_mailbox *box, __global hywait_wire *wire)
{
    if (get_local_id(0) == 0) {
        box->cursor = hywait__enter(wire);
        box->zero = 0;
    }
}

/* Waits for a request, and puts it in box->request and box->request_size. False: return now. */
HYWAIT__INLINE bool hywait_mailbox_receive(__local hywait_mailbox *box)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) < hywait__lanes() + HYWAIT__ZERO(box))
        hywait__take_first_chunks(box);
    barrier(CLK_LOCAL_MEM_FENCE);
    /* A CPU gains nothing by skipping the barrier, and its compiler prefers one that is certain. */
    if (HYWAIT__MAX_LANES == 1 || box->chunks > hywait__lanes()) {
        hywait__take_other_chunks(box);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return box->chunks != 0;
}

/* Sends the first size bytes of box->reply. Work-item 0's size counts, and only the first reply. */
HYWAIT__INLINE void hywait_mailbox_reply(__local hywait_mailbox *box, uint size)
{
    if (get_local_id(0) == HYWAIT__ZERO(box))
        box->reply_size = size;
    barrier(CLK_LOCAL_MEM_FENCE);
    hywait__cursor cursor = box->cursor;
    uint sent = box->reply_size;
    uint end = cursor.owed && sent <= HYWAIT_MAX_MESSAGE ? HYWAIT__CHUNKS(sent) : 0;
#pragma unroll 1
    for (uint index = (uint)get_local_id(0); index < end; index += (uint)get_local_size(0))
        hywait__send(&cursor, sent, index, box->reply.hywait__chunks[index]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == HYWAIT__ZERO(box) && end)
        box->cursor.owed = false;
}

#endif
#endif
