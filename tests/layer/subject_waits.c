/* One story for each way to wait: count times, a kernel and then one blocking call. */
#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/layer/subject.h"

#define KERNEL_NS (20 * MS)

static const size_t origin[3] = {0}, one_word[3] = {sizeof(cl_uint), 1, 1},
                    one_pixel[3] = {1, 1, 1};

static void by_finish(const struct rig *rig, long count)
{
    while (count--) {
        launch(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clFinish(rig->queue));
    }
}

static void by_event(const struct rig *rig, long count)
{
    while (count--) {
        cl_event event = rig_run(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clWaitForEvents(1, &event));
        REQUIRE(rig_status(event) == CL_COMPLETE);
        REQUIRE_OK(clReleaseEvent(event));
    }
}

static void by_own_loop(const struct rig *rig, long count)
{
    while (count--) {
        cl_event event = rig_run(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clFlush(rig->queue));
        while (rig_status(event) != CL_COMPLETE)
            continue;
        REQUIRE_OK(clReleaseEvent(event));
    }
}

static void by_own_sleep(const struct rig *rig, long count)
{
    while (count--) {
        cl_event event = rig_run(rig, rig->queue, MS);
        REQUIRE_OK(clFlush(rig->queue));
        do
            rig_sleep(10 * MS);
        while (rig_status(event) != CL_COMPLETE);
        REQUIRE_OK(clReleaseEvent(event));
    }
}

static void by_read(const struct rig *rig, long count)
{
    while (count--) {
        launch(rig, rig->queue, KERNEL_NS + count);
        REQUIRE(read_word(rig->queue, rig->out) == KERNEL_NS + count);
    }
}

static void by_late_read(const struct rig *rig, long count)
{
    for (cl_uint word = 0; count--;) {
        launch(rig, rig->queue, KERNEL_NS + count);
        REQUIRE_OK(clEnqueueReadBuffer(rig->queue, rig->out, CL_FALSE, 0, sizeof word, &word, 0,
                                       NULL, NULL));
        REQUIRE_OK(clFinish(rig->queue));
        REQUIRE(word == KERNEL_NS + count);
    }
}

static void by_write(const struct rig *rig, long count)
{
    const cl_uint word = 7;
    while (count--) {
        launch(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(count % 2
                       ? clEnqueueWriteBuffer(rig->queue, rig->out, CL_TRUE, 0, sizeof word, &word,
                                              0, NULL, NULL)
                       : clEnqueueWriteBufferRect(rig->queue, rig->out, CL_TRUE, origin, origin,
                                                  one_word, 0, 0, 0, 0, &word, 0, NULL, NULL));
    }
}

static void by_rect(const struct rig *rig, long count)
{
    for (cl_uint word = 0; count--;) {
        launch(rig, rig->queue, KERNEL_NS + count);
        REQUIRE_OK(clEnqueueReadBufferRect(rig->queue, rig->out, CL_TRUE, origin, origin, one_word,
                                           0, 0, 0, 0, &word, 0, NULL, NULL));
        REQUIRE(word == KERNEL_NS + count);
    }
}

static void by_map(const struct rig *rig, long count)
{
    while (count--) {
        launch(rig, rig->queue, KERNEL_NS + count);
        cl_uint *word = clEnqueueMapBuffer(rig->queue, rig->out, CL_TRUE, CL_MAP_READ, 0,
                                           sizeof *word, 0, NULL, NULL, NULL);
        REQUIRE(word && *word == KERNEL_NS + count);
        REQUIRE_OK(clEnqueueUnmapMemObject(rig->queue, rig->out, word, 0, NULL, NULL));
    }
}

static void by_image(const struct rig *rig, long count)
{
    const cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 2};
    cl_mem image = clCreateImage(rig->context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8},
                                 &shape, NULL, NULL);
    const cl_uint written = 0x01020304;
    for (long i = 0; i < count; i++) {
        cl_uint read = 0, *mapped;
        launch(rig, rig->queue, KERNEL_NS);
        if (i % 3 == 0) {
            REQUIRE_OK(clEnqueueWriteImage(rig->queue, image, CL_TRUE, origin, one_pixel, 0, 0,
                                           &written, 0, NULL, NULL));
        } else if (i % 3 == 1) {
            REQUIRE_OK(clEnqueueReadImage(rig->queue, image, CL_TRUE, origin, one_pixel, 0, 0,
                                          &read, 0, NULL, NULL));
            REQUIRE(read == written);
        } else {
            mapped = clEnqueueMapImage(rig->queue, image, CL_TRUE, CL_MAP_READ, origin, one_pixel,
                                       &(size_t){0}, NULL, 0, NULL, NULL, NULL);
            REQUIRE(mapped && *mapped == written);
            REQUIRE_OK(clEnqueueUnmapMemObject(rig->queue, image, mapped, 0, NULL, NULL));
        }
    }
    REQUIRE_OK(clReleaseMemObject(image));
}

static void by_svm(const struct rig *rig, long count)
{
    static cl_uint *shared;
    const cl_uint word = 9;
    shared = clSVMAlloc(rig->context, CL_MEM_READ_WRITE, sizeof word, 0);
    for (long i = 0; i < count; i++) {
        launch(rig, rig->queue, KERNEL_NS);
        if (i % 2 == 0) {
            REQUIRE_OK(
                clEnqueueSVMMemcpy(rig->queue, CL_TRUE, shared, &word, sizeof word, 0, NULL, NULL));
            continue;
        }
        REQUIRE_OK(
            clEnqueueSVMMap(rig->queue, CL_TRUE, CL_MAP_READ, shared, sizeof word, 0, NULL, NULL));
        REQUIRE(*shared == word);
        REQUIRE_OK(clEnqueueSVMUnmap(rig->queue, shared, 0, NULL, NULL));
    }
}

static void read_on(const struct rig *rig, cl_command_queue worker, cl_command_queue reader,
                    long count)
{
    for (cl_uint word = 0; count--;) {
        cl_event kernel = rig_run(rig, worker, KERNEL_NS + count), read;
        REQUIRE_OK(clFlush(worker));
        REQUIRE_OK(clEnqueueReadBuffer(reader, rig->out, CL_TRUE, 0, sizeof word, &word, 1, &kernel,
                                       &read));
        REQUIRE(word == KERNEL_NS + count && rig_status(read) == CL_COMPLETE);
        REQUIRE_OK(clReleaseEvent(kernel) | clReleaseEvent(read));
    }
}

static void by_other_queue(const struct rig *rig, long count)
{
    cl_command_queue reader = rig_queue(rig, 0);
    read_on(rig, rig->queue, reader, count);
    REQUIRE_OK(clReleaseCommandQueue(reader));
}

static void by_unordered_read(const struct rig *rig, long count)
{
    cl_command_queue queue = rig_queue(rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    read_on(rig, queue, queue, count);
    REQUIRE_OK(clReleaseCommandQueue(queue));
}

static void by_long_transfer(const struct rig *rig, long count)
{
    static char bytes[2 << 20];
    rig->sim->costs->bytes_per_us = sizeof bytes / (KERNEL_NS / US);
    cl_mem buffer = rig_buffer(rig, sizeof bytes, memset(bytes, 5, sizeof bytes));
    while (count--) {
        bytes[sizeof bytes - 1] = 0;
        REQUIRE_OK(clEnqueueReadBuffer(rig->queue, buffer, CL_TRUE, 0, sizeof bytes, bytes, 0, NULL,
                                       NULL));
        REQUIRE(bytes[sizeof bytes - 1] == 5);
    }
    REQUIRE_OK(clReleaseMemObject(buffer));
}

static void idle_reads(const struct rig *rig, long count)
{
    struct simgpu_counters before = rig->sim->counters();
    for (long i = 0; i < count; i++) {
        cl_uint word = read_word(rig->queue, rig->out);
        REQUIRE_OK(clEnqueueWriteBuffer(rig->queue, rig->out, CL_TRUE, 0, sizeof word, &word, 0,
                                        NULL, NULL));
    }
    struct simgpu_counters after = rig->sim->counters();
    REQUIRE(after.commands - before.commands == 2 * (uint64_t)count);
    REQUIRE(after.events == before.events && after.flushes == before.flushes &&
            after.queries == before.queries);
}

/* The driver returns at once here, and the layer must not learn to wait. */
static void never_stalls(const struct rig *rig, long count)
{
    static cl_uint word;
    cl_event last = NULL;
    while (count--) {
        launch(rig, rig->queue, 4 * SECOND);
        REQUIRE_OK(clEnqueueReadBuffer(rig->queue, rig->out, CL_FALSE, 0, sizeof word, &word, 0,
                                       NULL, &last));
    }
    REQUIRE(rig_status(last) > CL_COMPLETE);
    _exit(EXIT_SUCCESS);
}

/* On a batching driver the first ends with the last, unless there is a flush between them. */
static void first_of_many(const struct rig *rig, long count)
{
    bool parted = false;
    for (long round = 0; round < count && !parted; round++) {
        cl_event first = rig_run(rig, rig->queue, MS), last;
        for (int i = 0; i < 10; i++)
            launch(rig, rig->queue, 2 * MS);
        REQUIRE_OK(clEnqueueMarkerWithWaitList(rig->queue, 0, NULL, &last));
        REQUIRE_OK(clWaitForEvents(1, &first));
        parted = rig->sim->end_ns(last) < 0;
        REQUIRE_OK(clFinish(rig->queue));
        REQUIRE_OK(clReleaseEvent(first) | clReleaseEvent(last));
    }
    REQUIRE(parted);
}

/* Two queues in one call, with no flush by the program. */
static void by_both_queues(const struct rig *rig, long count)
{
    cl_command_queue other = rig_queue(rig, 0);
    for (cl_event events[2]; count--;) {
        events[0] = rig_run(rig, rig->queue, KERNEL_NS);
        REQUIRE_OK(clEnqueueMarkerWithWaitList(other, 1, events, &events[1]));
        REQUIRE_OK(clWaitForEvents(2, events));
        REQUIRE_OK(clReleaseEvent(events[0]) | clReleaseEvent(events[1]));
    }
    REQUIRE_OK(clReleaseCommandQueue(other));
}

/* Queues 1 to 3 have the hints low, high and none. */
static void hinted(const struct rig *rig, long count)
{
    const cl_queue_properties hints[] = {CL_QUEUE_THROTTLE_LOW_KHR, CL_QUEUE_THROTTLE_HIGH_KHR, 0};
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        cl_queue_properties properties[] = {hints[i] ? CL_QUEUE_THROTTLE_KHR : 0, hints[i], 0};
        struct rig own = *rig;
        own.queue = clCreateCommandQueueWithProperties(rig->context, rig->device, properties, NULL);
        by_finish(&own, count);
        REQUIRE_OK(clReleaseCommandQueue(own.queue));
    }
}

const struct story wait_stories[] = {
    {"finish", by_finish},
    {"event", by_event},
    {"own-loop", by_own_loop},
    {"own-sleep", by_own_sleep},
    {"read", by_read},
    {"late-read", by_late_read},
    {"write", by_write},
    {"rect", by_rect},
    {"map", by_map},
    {"image", by_image},
    {"svm", by_svm},
    {"other-queue", by_other_queue},
    {"unordered", by_unordered_read},
    {"long-transfer", by_long_transfer},
    {"idle-reads", idle_reads},
    {"hinted", hinted},
    {"never-stalls", never_stalls},
    {"first-of-many", first_of_many},
    {"both-queues", by_both_queues},
    {0},
};
