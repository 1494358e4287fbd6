#include "tests/mailbox/server.h"

#include "tools/common/random.h"

/* The cases are those of enum order. */
static const char source[] =
    "__kernel void serve(__global hywait_wire *wire, __global uint *state, __global ulong *gate)\n"
    "{\n"
    "    __local hywait_mailbox box;\n"
    "    uint served = *state;\n"
    "    hywait_mailbox_enter(&box, wire);\n"
    "    bool serving = hywait_mailbox_receive(&box);\n"
    "    while (serving) {\n"
    "        uint size = box.request_size;\n"
    "        uint order = size == 4 ? box.request.words[0] : 0;\n"
    "        if (order == 5)\n"
    "            ((volatile __global ulong *)gate)[1] = 1;\n"
    "        while (order == 5 && !hywait__load_pair(gate).x)\n"
    "            continue;\n"
    "        served++;\n"
    "        for (uint i = get_local_id(0); i < size; i += get_local_size(0))\n"
    "            box.reply.bytes[i] = box.request.bytes[size - 1 - i] + served;\n"
    "        if (order != 1 && order != 2)\n"
    "            hywait_mailbox_reply(&box, order == 3 ? 4097 : order == 6 ? 4096 : size);\n"
    "        if (order == 4)\n"
    "            hywait_mailbox_reply(&box, 64);\n"
    "        serving = order != 1 && hywait_mailbox_receive(&box);\n"
    "    }\n"
    "    if (get_local_id(0) == 0)\n"
    "        *state = served;\n"
    "}\n"
    "__kernel void serve_small(__global hywait_wire *wire, __global uint *state, __global ulong "
    "*gate)\n"
    "{\n"
    "    hywait_small_mailbox box = hywait_small_enter(wire);\n"
    "    while (hywait_small_receive(&box)) {\n"
    "        uint size = box.request_size, served = ++*state;\n"
    "        uint order = size == 4 ? box.request.x : 0;\n"
    "        uchar16 from = (uchar16)(size - 1) - "
    "(uchar16)(0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15);\n"
    "        uint4 reply = as_uint4(shuffle(as_uchar16(box.request), from) + (uchar)served);\n"
    "        if (order != 2)\n"
    "            hywait_small_reply(&box, reply, order == 3 ? 17 : size);\n"
    "        if (order == 4)\n"
    "            hywait_small_reply(&box, reply, 16);\n"
    "    }\n"
    "}\n";

int64_t soon(void)
{
    return hywait_after(60 * SECOND);
}

struct server server_prepare(const char *kernel, const char *policy,
                             cl_command_queue_properties properties)
{
    struct server server = {.rig = rig_open_pocl(), .random = 1};
    cl_command_queue handle = rig_queue(&server.rig, properties);
    REQUIRE_OK(hywait_attach(handle, policy, &server.queue));
    REQUIRE_OK(clReleaseCommandQueue(handle));
    cr_assert_eq(hywait_mailbox_build(server.queue, source, NULL, &server.program), 0, "%s",
                 hywait_last_error());
    server.kernel = clCreateKernel(server.program, kernel, NULL);
    server.state = rig_buffer(&server.rig, sizeof server.served, &server.served);
    server.gate = clSVMAlloc(server.rig.context,
                             CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
                             2 * sizeof *server.gate, 0);
    REQUIRE(server.gate);
    server.gate[0] = server.gate[1] = 0;
    REQUIRE_OK(clSetKernelArg(server.kernel, 1, sizeof server.state, &server.state));
    REQUIRE_OK(clSetKernelArgSVMPointer(server.kernel, 2, server.gate));
    return server;
}

void server_connect(struct server *server, struct hywait_mailbox_config config)
{
    config.size = sizeof config;
    int error =
        hywait_mailbox_open(server->queue, server->kernel, &config, soon(), &server->mailbox);
    cr_assert_eq(error, 0, "%s", hywait_last_error());
}

struct server server_open(const char *policy, struct hywait_mailbox_config config)
{
    struct server server = server_prepare("serve", policy, 0);
    server_connect(&server, config);
    return server;
}

void server_close(struct server *server)
{
    cr_assert_eq(hywait_mailbox_close(server->mailbox, soon()), 0, "%s", hywait_last_error());
    REQUIRE_OK(clFinish(server->queue->stream));
    hywait_detach(server->queue);
    clSVMFree(server->rig.context, server->gate);
    REQUIRE_OK(clReleaseMemObject(server->state));
    REQUIRE_OK(clReleaseKernel(server->kernel));
    REQUIRE_OK(clReleaseProgram(server->program));
    rig_close(&server->rig);
}

void server_post(struct server *server, struct request *request, size_t size)
{
    request->size = size;
    request->number = ++server->served;
    for (size_t i = 0; i < size; i++)
        request->bytes[i] = (uint8_t)(random_next(&server->random) | 0x80); /* Never an order. */
    REQUIRE_OK(hywait_mailbox_post(server->mailbox, request->bytes, size));
}

void server_take(struct server *server, const struct request *request)
{
    uint8_t reply[HYWAIT_MAX_MESSAGE];
    size_t size = request->size, replied = SIZE_MAX;
    REQUIRE_OK(hywait_mailbox_wait(server->mailbox, reply, size, &replied, soon(), NULL));
    REQUIRE(replied == size);
    for (size_t i = 0; i < size; i++)
        REQUIRE(reply[i] == (uint8_t)(request->bytes[size - 1 - i] + request->number));
}

void server_exchange(struct server *server, size_t size)
{
    struct request request;
    server_post(server, &request, size);
    server_take(server, &request);
}

void server_order(struct server *server, enum order order)
{
    uint32_t word = order;
    REQUIRE_OK(hywait_mailbox_post(server->mailbox, &word, sizeof word));
    server->served++;
}

int server_wait(struct server *server, int64_t deadline_ns)
{
    uint32_t word;
    return hywait_mailbox_wait(server->mailbox, &word, sizeof word, NULL, deadline_ns, NULL);
}

uint32_t server_saved_count(const struct server *server)
{
    uint32_t count;
    REQUIRE_OK(clEnqueueReadBuffer(server->queue->stream, server->state, CL_TRUE, 0, sizeof count,
                                   &count, 0, NULL, NULL));
    return count;
}

struct hywait_mailbox_stats server_stats(const struct server *server)
{
    struct hywait_mailbox_stats stats = {.size = sizeof stats};
    REQUIRE_OK(hywait_mailbox_get_stats(server->mailbox, &stats));
    return stats;
}
