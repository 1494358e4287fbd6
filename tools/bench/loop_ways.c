#include "tools/bench/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

#define STOP 0xffffffffU
/* The hand-written kernels lay out the wire in their own way, in units. */
#define UNITS 1024 /* In the longest message. */
#define REQUEST 0
#define REPLY UNITS
#define PAYLOAD HYWAIT__LINE_UNITS /* Where plain data begins, after the flag. */
#define HALF (UNITS / 2)           /* Keeps a work-item's two loads apart, so that they overlap. */
#define TIMEOUT_NS (10 * HYWAIT__SECOND)

/* If its host vanishes, a hand-written kernel gives up after some seconds of polling. */
#define MOST_BUS_POLLS UINT64_C(3000000)
#define MOST_MEMORY_POLLS UINT64_C(10000000000)

/*
 * The hand-written kernels take only their load, store and fence instructions from mailbox.cl. Each
 * work-item serves 16 bytes, straight from registers.
 */
/* clang-format off */
const char loop_kernels[] = EXPANDED_TEXT(
    uint4 answer(uint4 words, uint served)
    {
        return LOOP_ANSWER(words, (uint4)(0, 1, 2, 3) + 4 * (uint)get_local_id(0), served);
    }

    __kernel void by_launch(__global uint4 *data, uint served)
    {
        data[get_local_id(0)] = answer(data[get_local_id(0)], served);
    }

    __kernel void by_flag(__global ulong *units, ulong most_polls, uint size)
    {
        __local uint flag;
        uint unit = PAYLOAD + 2 * (uint)get_local_id(0);
        for (uint served = 0;; served++) {
            if (get_local_id(0) == 0) {
                uint seen;
                ulong polls = 0;
                do
                    seen = (uint)hywait__load_pair(units + REQUEST).x;
                while (seen == served && ++polls < most_polls);
                flag = seen;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (flag != served + 1)
                return;
            if (size) {
                uint4 words = as_uint4(hywait__load_pair(units + REQUEST + unit));
                ulong2 pair = as_ulong2(answer(words, served));
                hywait__store_pair(units + REPLY + unit, pair.x, pair.y);
            }
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (get_local_id(0) == 0) {
                if (size)
                    hywait__system_fence();
                hywait__store_pair(units + REPLY, served + 1, 0);
            }
        }
    }

    __kernel void by_tags(__global ulong *units, ulong most_polls, uint size)
    {
        __local uint done;
        uint unit = 2 * (uint)get_local_id(0);
        done = false;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint tag = 1;; tag++) {
            uint4 low, high;
            bool whole;
            ulong polls = 0;
            do {
                low = as_uint4(hywait__load_pair(units + REQUEST + unit));
                high = as_uint4(hywait__load_pair(units + REQUEST + unit + HALF));
                whole = (low.y == tag) & (low.w == tag) & (high.y == tag) & (high.w == tag);
            } while (!whole && low.y != STOP && ++polls < most_polls);
            uint4 out = answer((uint4)(low.x, low.z, high.x, high.z), tag - 1);
            if (whole) {
                __global ulong *reply = units + REPLY + unit;
                hywait__store_pair(reply, upsample(tag, out.x), upsample(tag, out.y));
                hywait__store_pair(reply + HALF, upsample(tag, out.z), upsample(tag, out.w));
            } else {
                done = true;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            bool leave = done;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (leave)
                return;
        }
    }

    __kernel void by_small_mailbox(__global hywait_wire *wire, __global uint *state)
    {
        uint served = *state;
        hywait_small_mailbox box = hywait_small_enter(wire);
        while (hywait_small_receive(&box))
            hywait_small_reply(&box, answer(box.request, served++), box.request_size);
        *state = served;
    }

    __kernel void by_mailbox(__global hywait_wire *wire, __global uint *state)
    {
        __local hywait_mailbox box;
        uint served = *state;
        hywait_mailbox_enter(&box, wire);
        while (hywait_mailbox_receive(&box)) {
            uint4 words = vload4(get_local_id(0), box.request.words);
            vstore4(answer(words, served++), get_local_id(0), box.reply.words);
            hywait_mailbox_reply(&box, box.request_size);
        }
        if (get_local_id(0) == 0)
            *state = served;
    }
);
/* clang-format on */

static void set_argument(const struct loop *loop, cl_uint index, size_t size, const void *value)
{
    bench_check_cl(opencl.clSetKernelArg(loop->kernel, index, size, value), "clSetKernelArg");
}

static void launch(const struct loop *loop)
{
    bench_check_cl(opencl.clEnqueueNDRangeKernel(loop->queue->stream, loop->kernel, 1, NULL,
                                                 &loop->work_items, &loop->work_items, 0, NULL,
                                                 NULL),
                   "clEnqueueNDRangeKernel");
}

static void open_launching(struct loop *loop, const struct bench_device *device)
{
    loop->buffer = bench_buffer(device, HYWAIT_MAX_MESSAGE, NULL);
    set_argument(loop, 0, sizeof loop->buffer, &loop->buffer);
}

static void write_and_launch(struct loop *loop, const uint32_t *request)
{
    cl_command_queue queue = loop->queue->stream;
    bench_check_cl(opencl.clEnqueueWriteBuffer(queue, loop->buffer, CL_FALSE, 0, loop->size,
                                               request, 0, NULL, NULL),
                   "clEnqueueWriteBuffer");
    set_argument(loop, 1, sizeof loop->served, &loop->served);
    launch(loop);
}

static void read_back(struct loop *loop, uint32_t *reply)
{
    bench_check_cl(opencl.clEnqueueReadBuffer(loop->queue->stream, loop->buffer, CL_TRUE, 0,
                                              loop->size, reply, 0, NULL, NULL),
                   "clEnqueueReadBuffer");
}

static void release_buffer(struct loop *loop)
{
    opencl.clReleaseMemObject(loop->buffer);
}

static void open_resident(struct loop *loop, const struct bench_device *device)
{
    (void)device;
    bench_check(hywait__shared_create(loop->queue, 1, hywait_after(TIMEOUT_NS), &loop->shared),
                "allocating shared memory");
    memset(loop->shared.wire, 0, loop->shared.size);
    bench_check(hywait__shared_bind(&loop->shared, loop->kernel), "passing shared memory");
    cl_ulong most_polls = loop->shared.buffer ? MOST_BUS_POLLS : MOST_MEMORY_POLLS;
    cl_uint size = (cl_uint)loop->size;
    set_argument(loop, 1, sizeof most_polls, &most_polls);
    set_argument(loop, 2, sizeof size, &size);
    launch(loop);
    bench_check_cl(opencl.clFlush(loop->queue->stream), "clFlush");
}

static hywait__unit *unit_at(const struct loop *loop, size_t index)
{
    return (hywait__unit *)loop->shared.wire + index;
}

static void close_resident(struct loop *loop)
{
    for (size_t i = 0; i < UNITS; i++)
        atomic_store(unit_at(loop, REQUEST + i), (uint64_t)STOP << 32 | STOP);
    bench_check_cl(opencl.clFinish(loop->queue->stream), "clFinish");
    hywait__shared_destroy(&loop->shared, loop->queue->stream, NULL);
}

/* Spins until a unit of the reply, shifted down, is the number of this exchange. */
static uint64_t await_unit(struct loop *loop, size_t index, unsigned shift)
{
    int64_t deadline_ns = 0;
    for (unsigned polls = 1;; polls++) {
        uint64_t unit = atomic_load(unit_at(loop, REPLY + index));
        if (unit >> shift == loop->served + 1)
            return unit;
        if (polls % (1U << 20))
            continue;
        if (!deadline_ns)
            deadline_ns = hywait_after(TIMEOUT_NS);
        if (hywait__now() > deadline_ns) {
            close_resident(loop);
            bench_fail("the resident kernel did not answer request %u", loop->served + 1);
        }
    }
}

static void post_by_flag(struct loop *loop, const uint32_t *request)
{
    memcpy(unit_at(loop, REQUEST + PAYLOAD), request, loop->size);
    atomic_store_explicit(unit_at(loop, REQUEST), loop->served + 1, memory_order_release);
}

static void take_by_flag(struct loop *loop, uint32_t *reply)
{
    await_unit(loop, 0, 0);
    memcpy(reply, unit_at(loop, REPLY + PAYLOAD), loop->size);
}

static size_t tagged_unit(size_t word)
{
    return word / 4 * 2 + word % 2 + (word & 2 ? HALF : 0);
}

static void post_by_tags(struct loop *loop, const uint32_t *request)
{
    uint64_t tag = (uint64_t)(loop->served + 1) << 32;
    size_t words = loop->size / sizeof *request;
    hywait__unit *units = unit_at(loop, REQUEST);
    for (size_t i = 0; i < words; i++)
        atomic_store_explicit(&units[tagged_unit(i)], tag | request[i], memory_order_release);
}

static void take_by_tags(struct loop *loop, uint32_t *reply)
{
    size_t words = loop->size / sizeof *reply;
    for (size_t i = 0; i < words; i++)
        reply[i] = (uint32_t)await_unit(loop, tagged_unit(i), 32);
}

static void open_mailbox(struct loop *loop, const struct bench_device *device)
{
    struct hywait_mailbox_config config = {.size = sizeof config,
                                           .work_items = loop->work_items,
                                           .max_outstanding = loop->max_outstanding};
    loop->buffer = bench_buffer(device, sizeof loop->served, &loop->served);
    set_argument(loop, 1, sizeof loop->buffer, &loop->buffer);
    bench_check(hywait_mailbox_open(loop->queue, loop->kernel, &config, hywait_after(TIMEOUT_NS),
                                    &loop->mailbox),
                "hywait_mailbox_open");
}

/* On a failure the kernel leaves by itself, once it has been idle. */
static void post_by_mailbox(struct loop *loop, const uint32_t *request)
{
    bench_check(hywait_mailbox_post(loop->mailbox, request, loop->size), "hywait_mailbox_post");
}

static void take_by(struct loop *loop, uint32_t *reply, int64_t deadline_ns)
{
    size_t size;
    bench_check(hywait_mailbox_wait(loop->mailbox, reply, loop->size, &size, deadline_ns, NULL),
                "hywait_mailbox_wait");
    if (size != loop->size)
        bench_fail("a reply had %zu bytes, not %zu", size, loop->size);
}

static void take_by_mailbox(struct loop *loop, uint32_t *reply)
{
    take_by(loop, reply, hywait_after(TIMEOUT_NS));
}

static void close_mailbox(struct loop *loop)
{
    bench_check(hywait_mailbox_close(loop->mailbox, hywait_after(TIMEOUT_NS)),
                "hywait_mailbox_close");
    release_buffer(loop);
}

static void open_epoll(struct loop *loop, const struct bench_device *device)
{
    open_mailbox(loop, device);
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, hywait_port_fd(loop->port),
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        bench_fail("cannot watch the port: %s", strerror(errno));
}

static void open_port(struct loop *loop, const struct bench_device *device)
{
    bench_check(hywait_port_create(&loop->port), "hywait_port_create");
    open_epoll(loop, device);
}

static void open_threadless_port(struct loop *loop, const struct bench_device *device)
{
    bench_check(hywait_port_create_threadless(&loop->port), "hywait_port_create_threadless");
    open_epoll(loop, device);
}

static void post_by_port(struct loop *loop, const uint32_t *request)
{
    post_by_mailbox(loop, request);
    bench_check(hywait_port_add_reply(loop->port, loop->mailbox, 0, NULL), "hywait_port_add_reply");
}

static void take_by_port(struct loop *loop, uint32_t *reply)
{
    while (!loop->announced) {
        struct hywait_completion done[HYWAIT_MAX_OUTSTANDING];
        if (epoll_wait(loop->epoll_fd, &(struct epoll_event){0}, 1, TIMEOUT_NS / HYWAIT__MS) == 0)
            bench_fail("the port did not announce reply %u", loop->served + 1);
        int count = hywait_port_drain(loop->port, done, BENCH_COUNT(done));
        bench_check(count < 0 ? count : 0, "hywait_port_drain");
        loop->announced = (size_t)count;
    }
    loop->announced--;
    take_by(loop, reply, 0);
}

static void close_port(struct loop *loop)
{
    close_mailbox(loop);
    close(loop->epoll_fd);
    hywait_port_destroy(loop->port);
}

const struct loop_way loop_by_launch = {"by_launch",      "by_launch", open_launching,
                                        write_and_launch, read_back,   release_buffer};
const struct loop_way loop_by_flag = {"by_flag",    "by_flag",    open_resident,
                                      post_by_flag, take_by_flag, close_resident};
const struct loop_way loop_by_tags = {"by_tags",    "by_tags",    open_resident,
                                      post_by_tags, take_by_tags, close_resident};
const struct loop_way loop_by_mailbox = {"by_small_mailbox", "by_mailbox",    open_mailbox,
                                         post_by_mailbox,    take_by_mailbox, close_mailbox};
const struct loop_way loop_by_port = {"by_small_mailbox", "by_mailbox", open_port,
                                      post_by_port,       take_by_port, close_port};
const struct loop_way loop_by_threadless_port = {
    "by_small_mailbox", "by_mailbox", open_threadless_port, post_by_port, take_by_port, close_port};
