/*
 * Ticks in from a socket, a model on the device, decisions out; then a histogram of the time from
 * tick to decision.
 *
 * Usage: ticks [COUNT [POLICY]]
 */
#include "device.h"
#include "market.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_NS 30000000000
#define BUCKETS 16 /* Below 1 us, 2 us, 4 us and so on; the last takes all the rest. */

/* Trades when a symbol's fast average crosses its slow one. The averages outlive each launch. */
static const char model[] =
    "__kernel void decide(__global hywait_wire *wire, __global float2 *averages)\n"
    "{\n"
    "    hywait_small_mailbox box = hywait_small_enter(wire);\n"
    "    while (hywait_small_receive(&box)) {\n"
    "        uint symbol = box.request.y % 8;\n"
    "        float price = as_float(box.request.z), volume = as_float(box.request.w);\n"
    "        float2 before = averages[symbol].x > 0 ? averages[symbol] : (float2)(price);\n"
    "        float2 weight = (float2)(0.25f, 0.08f) * min(volume, 3.0f);\n"
    "        float2 after = before + (price - before) * weight;\n"
    "        averages[symbol] = after;\n"
    "        int side = (after.x > after.y) - (before.x > before.y);\n"
    "        hywait_small_reply(&box, (uint4)(box.request.x, (uint)side, 0, 0), 8);\n"
    "    }\n"
    "}\n";

struct trader {
    cl_context context;
    hywait_queue *queue;
    cl_mem averages;
    hywait_mailbox *mailbox;
};

static struct trader open_trader(const char *policy)
{
    struct trader trader;
    cl_int code;
    cl_device_id device = find_device();
    trader.context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check_cl(code, "clCreateContext");
    cl_command_queue queue =
        clCreateCommandQueueWithProperties(trader.context, device, NULL, &code);
    check_cl(code, "clCreateCommandQueueWithProperties");
    check(hywait_attach(queue, policy, &trader.queue));
    clReleaseCommandQueue(queue);

    cl_program program;
    cl_float2 zeros[SYMBOLS] = {0};
    check(hywait_mailbox_build(trader.queue, model, NULL, &program));
    cl_kernel kernel = clCreateKernel(program, "decide", &code);
    check_cl(code, "clCreateKernel");
    trader.averages =
        clCreateBuffer(trader.context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &code);
    check_cl(code, "clCreateBuffer");
    check_cl(clSetKernelArg(kernel, 1, sizeof(cl_mem), &trader.averages), "clSetKernelArg");

    check(
        hywait_mailbox_open(trader.queue, kernel, NULL, hywait_after(TIMEOUT_NS), &trader.mailbox));
    check(hywait_mailbox_start(trader.mailbox));
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return trader;
}

static void close_trader(struct trader *trader)
{
    check(hywait_mailbox_close(trader->mailbox, hywait_after(TIMEOUT_NS)));
    hywait_detach(trader->queue);
    clReleaseMemObject(trader->averages);
    clReleaseContext(trader->context);
}

/* Answers one tick, and gives the time that the decision took. */
static int64_t trade(hywait_mailbox *mailbox, int market)
{
    struct tick tick;
    struct decision decision;
    if (recv(market, &tick, sizeof tick, 0) != sizeof tick)
        err(1, "recv");

    int64_t start_ns = hywait_after(0);
    check(hywait_mailbox_post(mailbox, &tick, sizeof tick));
    check(hywait_mailbox_wait(mailbox, &decision, sizeof decision, NULL, start_ns + TIMEOUT_NS,
                              NULL));
    int64_t took_ns = hywait_after(0) - start_ns;

    if (send(market, &decision, sizeof decision, 0) != sizeof decision)
        err(1, "send");
    return took_ns;
}

static void print_histogram(const uint32_t *counts, uint32_t total, int64_t worst_ns)
{
    for (int i = 0; i < BUCKETS; i++) {
        if (!counts[i])
            continue;
        int last = i == BUCKETS - 1;
        printf("%s %5d us %9u %.*s\n", last ? ">=" : " <", 1 << (i - last), counts[i],
               (int)(40.0 * counts[i] / total), "########################################");
    }
    printf("worst %.1f us\n", (double)worst_ns / 1000);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long count = argc > 1 ? strtol(argv[1], &end, 10) : 10000;
    if (argc > 3 || count < 1 || count > INT32_MAX || (end && *end))
        errx(2, "usage: ticks [COUNT [POLICY]]");
    struct trader trader = open_trader(argc > 2 ? argv[2] : "latency");
    int market = market_open((uint32_t)count);

    uint32_t histogram[BUCKETS] = {0};
    int64_t worst_ns = 0;
    for (long i = 0; i < count; i++) {
        int64_t took_ns = trade(trader.mailbox, market);
        int bucket = 0;
        while (bucket < BUCKETS - 1 && took_ns >= 1000 << bucket)
            bucket++;
        histogram[bucket]++;
        worst_ns = took_ns > worst_ns ? took_ns : worst_ns;
    }

    int status = market_close();
    close(market);
    close_trader(&trader);
    print_histogram(histogram, (uint32_t)count, worst_ns);
    return status;
}
