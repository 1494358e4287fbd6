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
 * The wire format, which the library also takes from this file.
 *
 * A message is a run of 64-bit units, each holding four bytes of data under a copy of the message's
 * tag. The reader takes a unit only when it bears the expected tag. So units may arrive in any
 * order, neither side needs a fence between data and flag, and a small message costs one crossing
 * of the bus. This relies on one thing: an aligned 64-bit load or store is never split.
 *
 * The first units, the head, are written for every message. The rest keep old tags, so the host
 * wipes them before it uses a sequence number again.
 */
#define HYWAIT__UNITS 1024
#define HYWAIT__HEAD_UNITS 4
#define HYWAIT__LINE_UNITS 16 /* In a GPU's cache line. */

/* A tag is a sequence number, which is never 0, above a flag and a size in bytes. */
#define HYWAIT__SEQUENCE_SHIFT 14
#define HYWAIT__LAST_REQUEST 0x2000U /* Leave after serving this one. */
#define HYWAIT__SIZE_MASK 0x1fffU

/* Sizes that no data can have mark the protocol's own messages. */
#define HYWAIT__STOP 0x1fffU /* Leave now. */
#define HYWAIT__PING \
    0x1ffeU /* Idle for as many ticks as word 0 says; send back the head inverted. */
#define HYWAIT__FAULT 0x1ffdU /* In place of a reply that was missing or too large. */

#ifdef HYWAIT__HOST_SIDE
typedef _Atomic uint64_t hywait__unit;
#else
typedef ulong hywait__unit;
#endif

typedef struct hywait_wire {
    /*
     * A pair in each line. On an H100, two loads from the same 32 bytes of host memory cross the
     * bus one after the other; from different lines, together.
     */
    hywait__unit request_head[2][HYWAIT__LINE_UNITS];
    hywait__unit request_body[HYWAIT__UNITS];
    hywait__unit reply[HYWAIT__UNITS];
    /*
     * The kernel's last act is to write the number of its launch here, above the last tag that it
     * took. The host relaunches if that is not the request that it awaits, and the next launch
     * takes only a later one: so a request that races a departure is served exactly once.
     */
    hywait__unit departure;
    hywait__unit padding[HYWAIT__LINE_UNITS - 1];
    hywait__unit idle_ticks;
    hywait__unit age_ticks;
} hywait_wire;

#ifndef HYWAIT__HOST_SIDE

#define HYWAIT_MAX_MESSAGE 4096

typedef struct {
    uint4 request; /* Zero past its size. */
    uint request_size;
    /* The rest is the protocol's own. */
    uint launch;
    uint tag;  /* Of the last message taken. */
    uint owed; /* That message is a request with no reply yet. */
    ulong polls;
    ulong idle_ticks;
    ulong last_tick;
    __global hywait_wire *wire;
} hywait_small_mailbox;

typedef union {
    uchar bytes[HYWAIT_MAX_MESSAGE];
    uint words[HYWAIT_MAX_MESSAGE / 4];
    float floats[HYWAIT_MAX_MESSAGE / 4];
    ulong longs[HYWAIT_MAX_MESSAGE / 8];
} hywait_message;

typedef struct {
    hywait_message request;
    hywait_message reply;
    uint request_size;
    /* The rest is the protocol's own, and written by work-item 0 alone. */
    uint received;
    uint reply_size;
    uint reply_units;
    volatile uint leader;
    hywait_small_mailbox head;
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

HYWAIT__INLINE ulong hywait__tick(hywait_small_mailbox *box)
{
    ulong now;
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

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

/* OpenCL C has no clock. A tick is one poll, which the host times when the mailbox opens. */
HYWAIT__INLINE ulong hywait__tick(hywait_small_mailbox *box)
{
    return ++box->polls;
}

#else
#error "On this device, build with hywait_mailbox_build, or with -cl-std=CL2.0 or -cl-std=CL3.0"
#endif

/* An int, to be combined with &: a branch between two loads would make them wait in turn. */
HYWAIT__INLINE int hywait__bears(ulong2 pair, uint tag)
{
    return ((uint)(pair.x >> 32) == tag) & ((uint)(pair.y >> 32) == tag);
}

HYWAIT__INLINE void hywait__send(__global hywait_wire *wire, uint request_tag, uint size, uint unit,
                                 uint2 words)
{
    uint tag = request_tag >> HYWAIT__SEQUENCE_SHIFT << HYWAIT__SEQUENCE_SHIFT | size;
    hywait__store_pair(wire->reply + unit, upsample(tag, words.x), upsample(tag, words.y));
}

HYWAIT__INLINE void hywait__send_head(hywait_small_mailbox *box, uint4 words, uint size)
{
    hywait__send(box->wire, box->tag, size, 0, words.xy);
    hywait__send(box->wire, box->tag, size, 2, words.zw);
}

/* Polls, at least once, for a whole head with a new tag. Returns that tag, or 0 at the tick. */
HYWAIT__INLINE uint hywait__poll_head(hywait_small_mailbox *box, ulong until_tick)
{
    for (;;) {
        ulong2 low = hywait__load_pair(box->wire->request_head[0]);
        ulong2 high = hywait__load_pair(box->wire->request_head[1]);
        ulong now = hywait__tick(box);
        uint tag = (uint)(low.x >> 32);
        int is_new = ((tag ^ box->tag) >> HYWAIT__SEQUENCE_SHIFT != 0) & (tag != 0);
        if (is_new & hywait__bears(low, tag) & hywait__bears(high, tag)) {
            box->request = (uint4)((uint)low.x, (uint)low.y, (uint)high.x, (uint)high.y);
            return tag;
        }
        if (now >= until_tick)
            return 0;
    }
}

/* Takes the head of the next request, answering pings meanwhile. False when it is time to leave. */
HYWAIT__INLINE bool hywait__take_head(hywait_small_mailbox *box)
{
    for (;;) {
        uint tag = hywait__poll_head(box, min(hywait__tick(box) + box->idle_ticks, box->last_tick));
        if (tag == 0)
            return false;
        /* The numbers have begun again: what follows must come after the host's wipe. */
        if (tag < box->tag)
            hywait__system_fence();
        box->tag = tag;
        box->request_size = tag & HYWAIT__SIZE_MASK;
        if (box->request_size != HYWAIT__PING)
            return box->request_size != HYWAIT__STOP;
        uint4 ping = box->request;
        hywait__poll_head(box, hywait__tick(box) + ping.x);
        hywait__send_head(box, ~ping, sizeof ping);
    }
}

/* Moves on to the next request, or else departs and returns false. */
HYWAIT__INLINE bool hywait__advance(hywait_small_mailbox *box)
{
    if (box->owed)
        hywait__send_head(box, (uint4)(0), HYWAIT__FAULT);
    box->owed = !(box->tag & HYWAIT__LAST_REQUEST) && hywait__take_head(box);
    if (!box->owed) {
        hywait__system_fence();
        hywait__store_pair(&box->wire->departure, upsample(box->launch, box->tag), 0);
    }
    return box->owed;
}

/* Call once, first. */
HYWAIT__INLINE hywait_small_mailbox hywait_small_enter(__global hywait_wire *wire)
{
    ulong departure = hywait__load_pair(&wire->departure).x;
    ulong2 limits = hywait__load_pair(&wire->idle_ticks);
    hywait_small_mailbox box;
    box.request = (uint4)(0);
    box.request_size = 0;
    box.launch = (uint)(departure >> 32) + 1;
    box.tag = (uint)departure & ~HYWAIT__LAST_REQUEST;
    box.owed = false;
    box.polls = 0;
    box.idle_ticks = limits.x;
    box.last_tick = hywait__tick(&box) + limits.y;
    box.wire = wire;
    return box;
}

/*
 * Waits for a request, and puts it in box->request and box->request_size. False: return now. A
 * request that is too large is refused, and work-items after the first get false at once.
 */
HYWAIT__INLINE bool hywait_small_receive(hywait_small_mailbox *box)
{
    while (get_local_id(0) == 0 && hywait__advance(box))
        if (box->request_size <= sizeof box->request)
            return true;
    return false;
}

/* Sends the first size bytes of reply. Only the first reply to a request counts. */
HYWAIT__INLINE void hywait_small_reply(hywait_small_mailbox *box, uint4 reply, uint size)
{
    if (box->owed && size <= sizeof reply) {
        hywait__send_head(box, reply, size);
        box->owed = false;
    }
}

/* Each work-item loads four pairs at a time, so that they cross the bus together. */
HYWAIT__INLINE void hywait__take_body(__local hywait_mailbox *box)
{
    __global ulong *body = box->head.wire->request_body;
    uint tag = box->head.tag;
    uint end = (box->request_size + 7) / 8 * 2;
    uint stride = 2 * (uint)get_local_size(0);
    for (uint first = HYWAIT__HEAD_UNITS + 2 * (uint)get_local_id(0); first < end;) {
        ulong2 pairs[4];
        int whole = 1;
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            uint unit = first + i * stride;
            pairs[i] = (ulong2)(upsample(tag, 0U));
            if (unit < end)
                pairs[i] = hywait__load_pair(body + (unit - HYWAIT__HEAD_UNITS));
        }
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            uint unit = first + i * stride;
            whole &= hywait__bears(pairs[i], tag);
            if (unit < end)
                vstore2(convert_uint2(pairs[i]), 0, box->request.words + unit);
        }
        if (whole)
            first += 4 * stride;
    }
}

/*
 * Compares with a zero that the optimiser cannot see. It would otherwise join these tests across
 * barriers, which PoCL 3.1 then miscompiles.
 */
HYWAIT__INLINE bool hywait__leads(__local hywait_mailbox *box)
{
    return get_local_id(0) == box->leader;
}

/* Call once, first. */
HYWAIT__INLINE void hywait_mailbox_enter(__local hywait_mailbox *box, __global hywait_wire *wire)
{
    if (get_local_id(0) == 0) {
        box->head = hywait_small_enter(wire);
        box->leader = 0;
    }
}

/* Waits for a request, and puts it in box->request and box->request_size. False: return now. */
HYWAIT__INLINE bool hywait_mailbox_receive(__local hywait_mailbox *box)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (hywait__leads(box)) {
        hywait_small_mailbox head = box->head;
        box->received = hywait__advance(&head);
        box->request_size = head.request_size;
        vstore4(head.request, 0, box->request.words);
        box->head = head;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (box->received)
        hywait__take_body(box);
    barrier(CLK_LOCAL_MEM_FENCE);
    return box->received;
}

/* Sends the first size bytes of box->reply. Work-item 0's size counts, and only the first reply. */
HYWAIT__INLINE void hywait_mailbox_reply(__local hywait_mailbox *box, uint size)
{
    if (hywait__leads(box)) {
        bool valid = box->head.owed && size <= HYWAIT_MAX_MESSAGE;
        box->reply_size = size;
        box->reply_units = valid ? max((size + 3) / 4, (uint)HYWAIT__HEAD_UNITS) : 0;
        box->head.owed &= !valid;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint stride = 2 * (uint)get_local_size(0);
    for (uint unit = 2 * (uint)get_local_id(0); unit < box->reply_units; unit += stride)
        hywait__send(box->head.wire, box->head.tag, box->reply_size, unit,
                     vload2(0, box->reply.words + unit));
    barrier(CLK_LOCAL_MEM_FENCE);
}

#endif
#endif
