/*
 * One thread and one epoll loop serve a socket, batch kernels and a resident kernel. Short requests
 * go through a mailbox, long ones get a launch each, and one port announces the answers to both.
 */
#include "client.h"
#include "device.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define REQUESTS 2000
#define BATCHES 4
#define TIMEOUT_NS 60000000000
#define IS_BATCH (UINT64_C(1) << 32) /* In an entry's user data, above the request's id. */

/* The simulated GPU knows a kernel by its name, and takes ns for the time that it needs. */
static const char source[] =
    "kernel void transform_short(global hywait_wire *wire, uint factor, uint addend, uint ns) {\n"
    "    hywait_small_mailbox box = hywait_small_enter(wire);\n"
    "    while (hywait_small_receive(&box))\n"
    "        hywait_small_reply(&box, box.request * factor + addend, box.request_size);\n"
    "}\n"
    "kernel void transform_long(global uint *words, uint factor, uint addend, uint ns) {\n"
    "    words[get_global_id(0)] = words[get_global_id(0)] * factor + addend;\n"
    "}\n";

static struct {
    int socket;
    hywait_port *port;

    hywait_queue *resident_queue; /* The resident kernel fills it, so batches need another. */
    hywait_mailbox *mailbox;
    unsigned posted, replied;

    cl_command_queue batch_stream;
    hywait_queue *batch_queue;
    cl_kernel batch_kernel;
    cl_mem batch_buffer;
    struct message batches[BATCHES];
    unsigned started, finished;
} service;

static cl_kernel make_kernel(cl_program program, const char *name, cl_uint ns)
{
    cl_int code;
    const cl_uint arguments[] = {FACTOR, ADDEND, ns};
    cl_kernel kernel = clCreateKernel(program, name, &code);
    check_cl(code, "clCreateKernel");
    for (cl_uint i = 0; i < 3; i++)
        check_cl(clSetKernelArg(kernel, 1 + i, sizeof(cl_uint), &arguments[i]), "clSetKernelArg");
    return kernel;
}

/* The queue that this gives lasts until it is detached. */
static cl_command_queue attach_queue(cl_context context, cl_device_id device, const char *policy,
                                     hywait_queue **attached)
{
    cl_int code;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &code);
    check_cl(code, "clCreateCommandQueueWithProperties");
    check(hywait_attach(queue, policy, attached));
    clReleaseCommandQueue(queue);
    return queue;
}

static void open_service(void)
{
    cl_int code;
    cl_device_id device = find_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check_cl(code, "clCreateContext");
    attach_queue(context, device, "latency", &service.resident_queue);
    service.batch_stream = attach_queue(context, device, "balanced", &service.batch_queue);

    cl_program program;
    check(hywait_mailbox_build(service.resident_queue, source, NULL, &program));
    cl_kernel resident = make_kernel(program, "transform_short", 1000);
    struct hywait_mailbox_config config = {.size = sizeof config,
                                           .max_outstanding = HYWAIT_MAX_OUTSTANDING};
    check(hywait_mailbox_open(service.resident_queue, resident, &config, hywait_after(TIMEOUT_NS),
                              &service.mailbox));

    service.batch_kernel = make_kernel(program, "transform_long", 200000);
    service.batch_buffer = clCreateBuffer(context, 0, sizeof service.batches->words, NULL, &code);
    check_cl(code, "clCreateBuffer");
    check_cl(clSetKernelArg(service.batch_kernel, 0, sizeof(cl_mem), &service.batch_buffer),
             "clSetKernelArg");
    check(hywait_port_create_threadless(&service.port));
    clReleaseKernel(resident);
    clReleaseProgram(program);
    clReleaseContext(context);
}

static void close_service(void)
{
    check(hywait_mailbox_close(service.mailbox, hywait_after(TIMEOUT_NS)));
    hywait_port_destroy(service.port);
    clReleaseKernel(service.batch_kernel);
    clReleaseMemObject(service.batch_buffer);
    hywait_detach(service.batch_queue);
    hywait_detach(service.resident_queue);
}

static void start_batch(const struct message *request)
{
    struct message *batch = &service.batches[service.started++ % BATCHES];
    size_t items = LONG_WORDS;
    cl_event read;
    *batch = *request;
    check_cl(clEnqueueWriteBuffer(service.batch_stream, service.batch_buffer, CL_FALSE, 0,
                                  sizeof batch->words, batch->words, 0, NULL, NULL),
             "clEnqueueWriteBuffer");
    check(hywait_enqueue_kernel(service.batch_queue, service.batch_kernel, 1, NULL, &items, NULL, 0,
                                NULL, NULL));
    check_cl(clEnqueueReadBuffer(service.batch_stream, service.batch_buffer, CL_FALSE, 0,
                                 sizeof batch->words, batch->words, 0, NULL, &read),
             "clEnqueueReadBuffer");
    check(hywait_port_add(service.port, read, IS_BATCH | request->id, NULL));
    clReleaseEvent(read);
}

/* False once the client has hung up. */
static bool take_request(void)
{
    struct message request;
    ssize_t size = recv(service.socket, &request, sizeof request, 0);
    if (size <= 0)
        return false;
    if (size == sizeof request) {
        start_batch(&request);
    } else {
        check(hywait_mailbox_post(service.mailbox, request.words, SHORT_WORDS * sizeof(uint32_t)));
        check(hywait_port_add_reply(service.port, service.mailbox, request.id, NULL));
        service.posted++;
    }
    return true;
}

static void answer(const struct hywait_completion *done)
{
    struct message reply = {.id = (uint32_t)done->user_data};
    size_t size = sizeof reply.words;
    check_cl(done->status, "a request");
    if (done->user_data & IS_BATCH) {
        reply = service.batches[service.finished++ % BATCHES];
    } else {
        /* The reply is there, so a deadline of 0 will do. */
        check(hywait_mailbox_wait(service.mailbox, reply.words, size, &size, 0, NULL));
        service.replied++;
    }
    if (send(service.socket, &reply, sizeof reply.id + size, MSG_NOSIGNAL) < 0)
        err(1, "send");
}

static bool has_room(void)
{
    return service.posted - service.replied < HYWAIT_MAX_OUTSTANDING &&
           service.started - service.finished < BATCHES;
}

static void watch(int loop, int operation, int fd)
{
    if (epoll_ctl(loop, operation, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) < 0)
        err(1, "epoll_ctl");
}

int main(void)
{
    service.socket = client_start(REQUESTS);
    open_service();
    int loop = epoll_create1(0);
    watch(loop, EPOLL_CTL_ADD, hywait_port_fd(service.port));

    for (bool connected = true, reading = false; connected;) {
        /* While there is no room, requests wait in the socket. */
        if (reading != has_room()) {
            reading = !reading;
            watch(loop, reading ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, service.socket);
        }
        struct epoll_event ready;
        if (epoll_wait(loop, &ready, 1, -1) < 1)
            continue;
        if (ready.data.fd == service.socket) {
            connected = take_request();
            continue;
        }
        struct hywait_completion done[64];
        int count = check(hywait_port_drain(service.port, done, 64));
        for (int i = 0; i < count; i++)
            answer(&done[i]);
    }

    close_service();
    int status = client_join();
    printf("service: %u through the mailbox, %u in batches\n", service.replied, service.finished);
    return status;
}
