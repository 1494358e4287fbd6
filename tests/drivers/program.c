/*
 * drivers_program: prints results, return codes and the order of callbacks on the loader's first
 * device. It has one thread and sets each user event before it waits, as Oclgrind requires.
 */
#include "tests/support/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 200
#define WORDS 16
#define KERNEL_NS (2 * US)
#define BATCH 20

static struct rig rig;
static atomic_int calls, calls_out_of_turn;

static void print_results_of_each_wait(void)
{
    cl_uint words[WORDS] = {1, 2, 3};
    cl_mem buffer = rig_buffer(&rig, sizeof words, words);
    cl_kernel kernel = rig_kernel(&rig, "transform");
    REQUIRE_OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    for (cl_uint i = 0; i < ROUNDS / 2; i++) {
        const cl_uint values[] = {2 * i + 3, i, i % 10 ? 100 : 20000};
        for (cl_uint j = 0; j < COUNT_OF(values); j++)
            REQUIRE_OK(clSetKernelArg(kernel, j + 1, sizeof *values, &values[j]));
        REQUIRE_OK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &(size_t){WORDS}, NULL, 0,
                                          NULL, NULL));
        cl_event read;
        cl_int code = clEnqueueReadBuffer(rig.queue, buffer, i % 3 == 0, 0, sizeof words, words, 0,
                                          NULL, &read);
        cl_int waited = i % 3 == 1 ? clFinish(rig.queue) : clWaitForEvents(1, &read);
        printf("read: %d %d %d, %08x %08x\n", code, waited, rig_status(read), words[0], words[2]);
        REQUIRE_OK(clReleaseEvent(read));

        cl_uint *mapped = clEnqueueMapBuffer(rig.queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                             0, sizeof words, 0, NULL, NULL, &code);
        REQUIRE(mapped);
        printf("map: %d, %08x\n", code, mapped[i % WORDS]++);
        REQUIRE_OK(clEnqueueUnmapMemObject(rig.queue, buffer, mapped, 0, NULL, NULL));
    }
    REQUIRE_OK(clFinish(rig.queue) | clReleaseKernel(kernel) | clReleaseMemObject(buffer));
}

static void print_codes_of_bad_calls(void)
{
    cl_uint words[2];
    printf("no events: %d\n", clWaitForEvents(0, NULL));
    printf("read past the end: %d\n",
           clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
}

static void CL_CALLBACK count_call(cl_event event, cl_int status, void *turn)
{
    REQUIRE(event && status == CL_COMPLETE);
    calls_out_of_turn += turn && *(const int *)turn != calls;
    calls++;
}

static void launch_with_callback(cl_command_queue queue, cl_event after, int *turn)
{
    cl_event event = rig_run_after(&rig, queue, KERNEL_NS, after);
    REQUIRE_OK(clSetEventCallback(event, CL_COMPLETE, count_call, turn) | clReleaseEvent(event));
}

static void await_calls(int count)
{
    while (calls < count)
        rig_sleep(50 * US);
    calls = 0;
}

/* Each of these drivers runs a callback before a command of a later flush ends. */
static void print_order_of_callbacks(void)
{
    int missed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        launch_with_callback(rig.queue, NULL, NULL);
        REQUIRE_OK(clFlush(rig.queue));
        REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, sizeof(cl_uint),
                                       &(cl_uint){0}, 0, NULL, NULL));
        REQUIRE_OK(clFinish(rig.queue));
        missed += calls == 0;
        await_calls(1);
    }
    printf("callbacks not run before a later wait ended: %d of %d\n", missed, ROUNDS);
}

/* Rusticl by itself runs the callbacks of one batch in an order that differs from run to run. */
static bool keeps_order_of_callbacks(void)
{
    char name[64] = "";
    clGetPlatformInfo(rig.platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    return strcmp(name, "rusticl") != 0;
}

/* The user event holds the work back, so that no callback is set on work that has ended. */
static void print_callbacks_behind_a_user_event(void)
{
    int turns[BATCH];
    cl_event gate = rig_user_event(&rig);
    for (int i = 0; i < BATCH; i++) {
        turns[i] = i;
        launch_with_callback(rig.queue, gate, &turns[i]);
    }
    printf("before the user event: %d callbacks\n", calls);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    printf("after it: clFinish gave %d\n", clFinish(rig.queue));
    await_calls(BATCH);
    if (keeps_order_of_callbacks())
        printf("callbacks out of turn: %d\n", calls_out_of_turn);
    REQUIRE_OK(clReleaseEvent(gate));
}

static void print_callbacks_of_a_released_queue(void)
{
    cl_command_queue queue = rig_queue(&rig, 0);
    for (int i = 0; i < BATCH; i++)
        launch_with_callback(queue, NULL, NULL);
    printf("last release: %d\n", clReleaseCommandQueue(queue));
    await_calls(BATCH);
}

static void print_codes_after_a_failure(void)
{
    cl_command_queue queue = rig_queue(&rig, 0);
    cl_event gate = rig_user_event(&rig), failed = rig_run_after(&rig, queue, KERNEL_NS, gate);
    REQUIRE_OK(clSetUserEventStatus(gate, -1));
    printf("wait for a failure: %d\n", clWaitForEvents(1, &failed));
    printf("its status: %d\n", rig_status(failed));
    REQUIRE_OK(clReleaseEvent(failed) | clReleaseEvent(gate));
    rig_sleep(20 * MS);
    printf("clFinish after it: %d\n", clFinish(queue));
    REQUIRE_OK(clReleaseCommandQueue(queue));
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    rig = rig_open_listed();
    print_results_of_each_wait();
    print_codes_of_bad_calls();
    print_order_of_callbacks();
    print_callbacks_behind_a_user_event();
    print_callbacks_of_a_released_queue();
    print_codes_after_a_failure();
    rig_close(&rig);
    return EXIT_SUCCESS;
}
