/* Order, lifetimes and errors, as the specification has them. */
#include "tests/support/check.h"

#include <criterion/redirect.h>

static struct rig rig;

static void open_rig(void)
{
    rig = rig_open("");
    rig_simulate(&rig, 1);
}

static void close_rig(void)
{
    rig_close(&rig);
}

TestSuite(calls, .init = open_rig, .fini = close_rig, .timeout = 120);

static int64_t end_ms(cl_event event, int64_t start_ns)
{
    REQUIRE_OK(clWaitForEvents(1, &event));
    int64_t end_ns = rig.sim->end_ns(event);
    clReleaseEvent(event);
    return (end_ns - start_ns) / MS;
}

Test(calls, only_barriers_hold_back_an_out_of_order_queue)
{
    cl_command_queue queue = rig_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    int64_t start_ns = rig_now();
    cl_event marker = NULL;
    cl_event slow = rig_run(&rig, queue, 9 * MS);
    clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
    cl_event quick = rig_run(&rig, queue, MS);
    cl_event chained = rig_run_after(&rig, queue, 2 * MS, quick);
    clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
    cl_event last = rig_run(&rig, queue, MS);
    CHECK_EQUAL(end_ms(quick, start_ns), 1);
    CHECK_EQUAL(end_ms(chained, start_ns), 3);
    CHECK_EQUAL(end_ms(slow, start_ns), 9);
    CHECK_EQUAL(end_ms(marker, start_ns), 9);
    CHECK_EQUAL(end_ms(last, start_ns), 10);
    clReleaseCommandQueue(queue);
}

Test(calls, failure_passes_along_wait_lists_only)
{
    cl_uint word = 0;
    cl_event events[3] = {rig_run_failing(&rig, rig.queue, MS, -77)};
    events[1] = rig_run_after(&rig, rig.queue, MS, events[0]);
    events[2] = rig_run(&rig, rig.queue, MS);
    CHECK_EQUAL(clWaitForEvents(3, events), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK_EQUAL(rig_status(events[0]), -77);
    CHECK_EQUAL(rig_status(events[1]), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK_EQUAL(rig_status(events[2]), CL_COMPLETE);
    CHECK_EQUAL(clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, 0, 4, &word, 1, events, NULL),
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        clReleaseEvent(events[i]);
}

static int64_t profiled_ns(cl_kernel kernel, size_t items)
{
    cl_command_queue queue = rig_queue(&rig, CL_QUEUE_PROFILING_ENABLE);
    cl_event event = NULL;
    cl_ulong start = 0, end = 0;
    REQUIRE_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    clReleaseCommandQueue(queue);
    REQUIRE(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL) ==
            CL_PROFILING_INFO_NOT_AVAILABLE);
    REQUIRE_OK(clWaitForEvents(1, &event));
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(event);
    return (int64_t)(end - start);
}

Test(calls, kernels_take_their_ticks)
{
    cl_mem schedule = rig_buffer(&rig, 16, (cl_uint[]){0, 2, 7000, 9000});
    cl_kernel kernels[] = {rig_busy_kernel(&rig, "busy_b", 1234),
                           rig_busy_kernel(&rig, "busy_sized", 1234),
                           rig_kernel(&rig, "busy_scheduled")};
    clSetKernelArg(kernels[2], 0, sizeof schedule, &schedule);
    CHECK_EQUAL(profiled_ns(kernels[0], 10), 1234);
    CHECK_EQUAL(profiled_ns(kernels[1], 10), 12340);
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(profiled_ns(kernels[2], 1), i % 2 ? 9000 : 7000);
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        clReleaseKernel(kernels[i]);
    clReleaseMemObject(schedule);
}

#define CANNOT_TELL(name) SIMGPU_PLATFORM_NAME ": cannot tell how long kernel " name " takes: "

Test(calls, unknown_kernels_run_briefly_with_one_warning)
{
    cr_redirect_stderr();
    const char *source =
        "#define ENTRY kernel\n"
        "__kernel __attribute__((x(1, 2))) void plain(void) {} /* kernel void no() */"
        "ENTRY void hidden(global int *x) {}";
    cl_int error = 0;
    cl_program program = clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    CHECK_EQUAL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_SUCCESS);
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = clCreateKernel(program, i ? "hidden" : "plain", NULL);
        CHECK_EQUAL(profiled_ns(kernel, 64), rig.sim->costs->command_ns);
        clReleaseKernel(kernel);
    }
    cr_assert_null(clCreateKernel(program, "no", &error));
    CHECK_EQUAL(error, CL_INVALID_KERNEL_NAME);
    clReleaseProgram(program);
    cr_assert_stderr_eq_str(CANNOT_TELL("plain") "it ends at once unless it is named and declared "
                                                 "as busy...(global uint *out, uint ns)\n",
                            "the warning");
}

static int64_t run_with_ticks(const char *source, const char *name, size_t size, const void *ticks)
{
    cl_program program = clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    REQUIRE_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    REQUIRE_OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &rig.out));
    REQUIRE_OK(clSetKernelArg(kernel, 1, size, ticks));
    int64_t took_ns = profiled_ns(kernel, 1);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return took_ns;
}

Test(calls, ticks_of_another_type_give_one_warning)
{
    const char *source = "kernel void busy_int(global uint *out, int ticks) {}"
                         "kernel void busy_float(global uint *out, float ticks) {}"
                         "kernel void busy_long(global uint *out, ulong ticks) {}";
    cr_redirect_stderr();
    CHECK_EQUAL(run_with_ticks(source, "busy_int", sizeof(cl_int), &(cl_int){MS}), MS);
    CHECK_EQUAL(run_with_ticks(source, "busy_float", sizeof(cl_float), &(cl_float){MS}), 0);
    CHECK_EQUAL(run_with_ticks(source, "busy_long", sizeof(cl_ulong), &(cl_ulong){MS}), 0);
    cr_assert_stderr_eq_str(CANNOT_TELL("busy_float") "it ends at once, as its time in ns is not "
                                                      "given by a 32-bit uint\n",
                            "the warning");
}

static void count_call(cl_mem memory, void *calls)
{
    (void)memory;
    ++*(int *)calls;
}

Test(calls, a_buffer_outlives_its_commands)
{
    int calls = 0;
    cl_mem buffer = rig_buffer(&rig, 64, NULL);
    clSetMemObjectDestructorCallback(buffer, count_call, &calls);
    clEnqueueFillBuffer(rig.queue, buffer, "x", 1, 0, 64, 0, NULL, NULL);
    clReleaseMemObject(buffer);
    CHECK_EQUAL(calls, 0);
    clFinish(rig.queue);
    CHECK_EQUAL(calls, 1);
}

Test(calls, queue_properties_read_back)
{
    const cl_queue_properties given[] = {CL_QUEUE_THROTTLE_KHR, CL_QUEUE_THROTTLE_LOW_KHR, 0};
    cl_queue_properties found_list[8];
    size_t size = 0;
    cl_command_queue queue =
        clCreateCommandQueueWithProperties(rig.context, rig.device, given, NULL);
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof found_list, found_list, &size);
    CHECK_EQUAL(size, sizeof given);
    cr_assert_arr_eq(found_list, given, sizeof given);
    clReleaseCommandQueue(queue);
}

Test(calls, bad_arguments_get_the_specified_errors)
{
    struct rig other = rig_open("");
    cl_event events[] = {rig_user_event(&rig), rig_user_event(&other), (cl_event)rig.out};
    cl_kernel kernel = rig_kernel(&rig, "busy");
    cl_uint word = 0;
    CHECK_EQUAL(clWaitForEvents(2, events), CL_INVALID_CONTEXT);
    CHECK_EQUAL(clWaitForEvents(1, events + 2), CL_INVALID_EVENT);
    CHECK_EQUAL(clFinish((cl_command_queue)rig.context), CL_INVALID_COMMAND_QUEUE);
    CHECK_EQUAL(clRetainEvent(events[2]), CL_INVALID_EVENT);
    CHECK_EQUAL(clEnqueueMarkerWithWaitList(rig.queue, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    CHECK_EQUAL(clEnqueueMarkerWithWaitList(rig.queue, 1, events + 1, NULL), CL_INVALID_CONTEXT);
    CHECK_EQUAL(clEnqueueTask(rig.queue, kernel, 0, NULL, NULL), CL_INVALID_KERNEL_ARGS);
    CHECK_EQUAL(clSetKernelArg(kernel, 2, 4, &word), CL_INVALID_ARG_INDEX);
    CHECK_EQUAL(clSetKernelArg(kernel, 1, 2, &word), CL_INVALID_ARG_SIZE);
    CHECK_EQUAL(clEnqueueReadBuffer(rig.queue, rig.out, CL_TRUE, SIZE_MAX, 4, &word, 0, NULL, NULL),
                CL_INVALID_VALUE);
    CHECK_EQUAL(clEnqueueReadBuffer(rig.queue, other.out, CL_TRUE, 0, 4, &word, 0, NULL, NULL),
                CL_INVALID_CONTEXT);
    CHECK_EQUAL(clEnqueueCopyBuffer(rig.queue, rig.out, rig.out, 0, 1, 2, 0, NULL, NULL),
                CL_MEM_COPY_OVERLAP);
    CHECK_EQUAL(clEnqueueUnmapMemObject(rig.queue, rig.out, &word, 0, NULL, NULL),
                CL_INVALID_VALUE);
    CHECK_EQUAL(clSetUserEventStatus(events[0], CL_COMPLETE), CL_SUCCESS);
    CHECK_EQUAL(clSetUserEventStatus(events[0], CL_COMPLETE), CL_INVALID_OPERATION);
    clReleaseKernel(kernel);
    clReleaseEvent(events[0]);
    clReleaseEvent(events[1]);
    rig_close(&other);
}

Test(calls, what_is_missing_is_refused)
{
    cl_int error = 0;
    cr_assert_null(clCreatePipe(rig.context, 0, 4, 4, NULL, &error));
    CHECK_EQUAL(error, CL_INVALID_OPERATION);
    CHECK_EQUAL(clGetHostTimer(rig.device, &(cl_ulong){0}), CL_INVALID_OPERATION);
}
