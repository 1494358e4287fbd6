/* Stories in which a careless wait would reorder commands, hang, or change a result. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/layer/subject.h"

#define LONG_NS (300 * MS)
#define FAILURE (-5)

struct meeting {
    const struct rig *rig;
    cl_command_queue queue;
    cl_event user_event;
    pthread_t thread;
};

/* The main thread sleeps only inside the call under test, or once that has returned. */
static void await_main_thread_asleep(void)
{
    char line[512] = "";
    for (int naps = 0; naps < 3; rig_sleep(MS)) {
        FILE *file = fopen("/proc/self/stat", "re");
        REQUIRE(file && fgets(line, sizeof line, file));
        fclose(file);
        naps += strstr(line, ") S ") != NULL;
    }
}

static void *overwrite_later(void *argument)
{
    static const cl_uint word = 1;
    struct meeting *meeting = argument;
    await_main_thread_asleep();
    meeting->user_event = rig_user_event(meeting->rig);
    REQUIRE_OK(clEnqueueWriteBuffer(meeting->queue, meeting->rig->out, CL_FALSE, 0, sizeof word,
                                    &word, 1, &meeting->user_event, NULL));
    return NULL;
}

/* If the second thread's write overtook the read, the read would never return. */
static void shared_in_mid_sleep(const struct rig *rig, long count)
{
    while (count--) {
        struct meeting meeting = {.rig = rig, .queue = rig_queue(rig, 0)};
        launch(rig, meeting.queue, LONG_NS);
        REQUIRE_OK(pthread_create(&meeting.thread, NULL, overwrite_later, &meeting));
        if (count % 2)
            REQUIRE_OK(clFinish(meeting.queue));
        else
            REQUIRE(read_word(meeting.queue, rig->out) == LONG_NS);
        REQUIRE_OK(pthread_join(meeting.thread, NULL));
        REQUIRE_OK(clSetUserEventStatus(meeting.user_event, CL_COMPLETE));
        REQUIRE(read_word(meeting.queue, rig->out) == 1);
        REQUIRE_OK(clReleaseEvent(meeting.user_event) | clReleaseCommandQueue(meeting.queue));
    }
}

static void *release_later(void *argument)
{
    await_main_thread_asleep();
    REQUIRE_OK(clReleaseCommandQueue(argument));
    return NULL;
}

static void released_in_mid_sleep(const struct rig *rig, long count)
{
    while (count--) {
        pthread_t thread;
        cl_command_queue queue = rig_queue(rig, 0);
        launch(rig, queue, LONG_NS);
        REQUIRE_OK(pthread_create(&thread, NULL, release_later, queue));
        REQUIRE(read_word(queue, rig->out) == LONG_NS);
        REQUIRE_OK(pthread_join(thread, NULL));
    }
}

static void past_a_stuck_command(const struct rig *rig, long count)
{
    cl_command_queue queue = rig_queue(rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event gate = rig_user_event(rig), stuck = rig_run_after(rig, queue, MS, gate);
    while (count--)
        read_word(queue, rig->out);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_OK(clWaitForEvents(1, &stuck));
    REQUIRE_OK(clReleaseEvent(gate) | clReleaseEvent(stuck) | clReleaseCommandQueue(queue));
}

static void make_invalid_calls(const struct rig *rig)
{
    cl_command_queue queue = rig->queue;
    const size_t origin[3] = {0}, wide[3] = {64, 1, 1};
    char bytes[64];
    cl_int error = CL_SUCCESS;
    REQUIRE(clEnqueueReadBuffer(queue, rig->out, CL_TRUE, 0, 64, bytes, 0, NULL, NULL) ==
            CL_INVALID_VALUE);
    REQUIRE(clEnqueueReadBuffer(queue, rig->out, CL_TRUE, 0, 4, NULL, 0, NULL, NULL) ==
            CL_INVALID_VALUE);
    REQUIRE(clEnqueueReadBuffer(queue, NULL, CL_TRUE, 0, 4, bytes, 0, NULL, NULL) ==
            CL_INVALID_MEM_OBJECT);
    REQUIRE(clEnqueueReadBuffer(queue, rig->out, CL_TRUE, 0, 4, bytes, 1, NULL, NULL) ==
            CL_INVALID_EVENT_WAIT_LIST);
    REQUIRE(clEnqueueReadBuffer(NULL, rig->out, CL_TRUE, 0, 4, bytes, 0, NULL, NULL) ==
            CL_INVALID_COMMAND_QUEUE);
    REQUIRE(clEnqueueReadBufferRect(queue, rig->out, CL_TRUE, origin, origin, wide, 0, 0, 0, 0,
                                    bytes, 0, NULL, NULL) == CL_INVALID_VALUE);
    REQUIRE(clEnqueueReadImage(queue, rig->out, CL_TRUE, origin, wide, 0, 0, bytes, 0, NULL,
                               NULL) == CL_INVALID_MEM_OBJECT);
    REQUIRE(
        !clEnqueueMapBuffer(queue, rig->out, CL_TRUE, CL_MAP_READ, 4, 4, 0, NULL, NULL, &error) &&
        error == CL_INVALID_VALUE);
    REQUIRE(clWaitForEvents(0, NULL) == CL_INVALID_VALUE);
    REQUIRE(clWaitForEvents(1, &(cl_event){NULL}) == CL_INVALID_EVENT);
    REQUIRE(clFinish(NULL) == CL_INVALID_COMMAND_QUEUE);
    REQUIRE(clSetKernelArg(NULL, 0, 4, bytes) == CL_INVALID_KERNEL);
}

static void invalid_calls(const struct rig *rig, long count)
{
    cl_event last;
    while (count--)
        launch(rig, rig->queue, 4 * SECOND);
    REQUIRE_OK(clEnqueueMarkerWithWaitList(rig->queue, 0, NULL, &last));
    REQUIRE_OK(clFlush(rig->queue));
    make_invalid_calls(rig);
    REQUIRE(rig_status(last) > CL_COMPLETE);

    /* Behind a user event, waiting first would be a hang. */
    cl_event gate = rig_user_event(rig);
    static cl_uint word;
    REQUIRE_OK(
        clEnqueueReadBuffer(rig->queue, rig->out, CL_FALSE, 0, sizeof word, &word, 1, &gate, NULL));
    make_invalid_calls(rig);
    _exit(EXIT_SUCCESS);
}

static void *fail_later(void *argument)
{
    struct meeting *meeting = argument;
    await_main_thread_asleep();
    rig_sleep(LONG_NS);
    REQUIRE_OK(clSetUserEventStatus(meeting->user_event, FAILURE));
    return NULL;
}

/* Waits for the user event itself, for a kernel behind it, and in a read behind it. */
static void failed_user_event(const struct rig *rig, long count)
{
    for (cl_uint word; count--;) {
        struct meeting meeting = {.user_event = rig_user_event(rig)};
        cl_event kernel = rig_run_after(rig, rig->queue, MS, meeting.user_event);
        REQUIRE_OK(pthread_create(&meeting.thread, NULL, fail_later, &meeting));
        cl_int result = count % 3 == 2
                            ? clEnqueueReadBuffer(rig->queue, rig->out, CL_TRUE, 0, sizeof word,
                                                  &word, 1, &kernel, NULL)
                            : clWaitForEvents(1, count % 3 ? &meeting.user_event : &kernel);
        REQUIRE(result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        REQUIRE_OK(pthread_join(meeting.thread, NULL));
        REQUIRE_OK(clReleaseEvent(kernel) | clReleaseEvent(meeting.user_event));
    }
}

const struct story order_stories[] = {
    {"shared", shared_in_mid_sleep},      {"released", released_in_mid_sleep},
    {"past-stuck", past_a_stuck_command}, {"invalid", invalid_calls},
    {"failed", failed_user_event},        {0},
};
