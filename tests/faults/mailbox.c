/* A mailbox under faults, on PoCL: every request is still served exactly once. */
#include "tests/faults/fault.h"

#include <hywait/hywait.h>

#include <stdlib.h>

static const char source[] = "kernel void count(global hywait_wire *wire, global uint *served) {\n"
                             "    hywait_small_mailbox box = hywait_small_enter(wire);\n"
                             "    while (hywait_small_receive(&box))\n"
                             "        hywait_small_reply(&box, box.request + ++*served, 4);\n"
                             "}\n";

static void exchange(hywait_mailbox *mailbox, cl_uint number)
{
    cl_uint request = 100 * number, reply = 0;
    PERSIST(hywait_mailbox_post(mailbox, &request, sizeof request));
    PERSIST(hywait_mailbox_wait(mailbox, &reply, sizeof reply, NULL, HYWAIT_FOREVER, NULL));
    REQUIRE(reply == request + number);
}

static void exchange_through_port(hywait_mailbox *mailbox, cl_uint number)
{
    cl_uint request = 100 * number, reply = 0;
    hywait_port *port = NULL;
    struct hywait_completion done;
    PERSIST(hywait_port_create_threadless(&port));
    PERSIST(hywait_mailbox_post(mailbox, &request, sizeof request));
    PERSIST(hywait_port_add_reply(port, mailbox, number, NULL));
    while (hywait_port_drain(port, &done, 1) != 1)
        rig_sleep(100 * US);
    REQUIRE(done.user_data == number);
    PERSIST(hywait_mailbox_wait(mailbox, &reply, sizeof reply, NULL,
                                done.status ? HYWAIT_FOREVER : 0, NULL));
    REQUIRE(reply == request + number);
    hywait_port_destroy(port);
}

static void use_mailbox(void)
{
    struct rig rig = rig_open_pocl();
    cl_mem served = rig_buffer(&rig, sizeof(cl_uint), &(cl_uint){0});
    hywait_queue *queue;
    cl_program program = NULL;
    hywait_mailbox *mailbox = NULL;
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    fault_wrap_driver(false);
    fault_arm();

    PERSIST(hywait_mailbox_build(queue, source, NULL, &program));
    cl_kernel kernel = clCreateKernel(program, "count", NULL);
    REQUIRE_OK(clSetKernelArg(kernel, 1, sizeof served, &served));
    PERSIST(hywait_mailbox_open(queue, kernel, NULL, HYWAIT_FOREVER, &mailbox));
    exchange(mailbox, 1);
    PERSIST(hywait_mailbox_stop(mailbox, HYWAIT_FOREVER));
    PERSIST(hywait_mailbox_start(mailbox));
    exchange(mailbox, 2);
    exchange_through_port(mailbox, 3);
    int error = hywait_mailbox_close(mailbox, HYWAIT_FOREVER);
    if (error)
        fault_excuse(__FILE__, __LINE__, "hywait_mailbox_close", error);

    hywait_detach(queue);
    REQUIRE_OK(clReleaseKernel(kernel));
    REQUIRE_OK(clReleaseProgram(program));
    REQUIRE_OK(clReleaseMemObject(served));
    rig_close(&rig);
}

int main(void)
{
    return fault_explore(&(struct script){"mailbox", use_mailbox}, 1) ? EXIT_FAILURE : EXIT_SUCCESS;
}
