#include "tools/bench/stories.h"

#include <string.h>

void story_wait_for_event(struct stage *stage)
{
    cl_event event;
    bench_launch(stage->queues[0], stage->kernels[0], &event);
    bench_check_cl(opencl.clWaitForEvents(1, &event), "clWaitForEvents");
    opencl.clReleaseEvent(event);
}

void story_finish(struct stage *stage)
{
    bench_launch(stage->queues[0], stage->kernels[0], NULL);
    bench_check_cl(opencl.clFinish(stage->queues[0]), "clFinish");
}

static void check_bytes(const struct stage *stage, const void *bytes)
{
    if (memcmp(bytes, stage->expected, STAGE_BYTES) != 0)
        bench_fail("the bytes that came back are wrong");
}

static void launch_before_fetch(struct stage *stage)
{
    memset(stage->fetched, 0, STAGE_BYTES);
    bench_launch(stage->queues[0], stage->kernels[0], NULL);
}

static void read_buffer(struct stage *stage, cl_bool blocking)
{
    bench_check_cl(opencl.clEnqueueReadBuffer(stage->queues[0], stage->buffer, blocking, 0,
                                              STAGE_BYTES, stage->fetched, 0, NULL, NULL),
                   "clEnqueueReadBuffer");
}

void story_blocking_read(struct stage *stage)
{
    launch_before_fetch(stage);
    read_buffer(stage, CL_TRUE);
    check_bytes(stage, stage->fetched);
}

void story_blocking_map(struct stage *stage)
{
    cl_int code;
    launch_before_fetch(stage);
    void *mapped = opencl.clEnqueueMapBuffer(stage->queues[0], stage->buffer, CL_TRUE, CL_MAP_READ,
                                             0, STAGE_BYTES, 0, NULL, NULL, &code);
    bench_check_cl(code, "clEnqueueMapBuffer");
    check_bytes(stage, mapped);
    bench_check_cl(
        opencl.clEnqueueUnmapMemObject(stage->queues[0], stage->buffer, mapped, 0, NULL, NULL),
        "clEnqueueUnmapMemObject");
}

void story_blocking_image_read(struct stage *stage)
{
    const size_t origin[3] = {0}, region[3] = {STAGE_IMAGE_SIDE, STAGE_IMAGE_SIDE, 1};
    launch_before_fetch(stage);
    bench_check_cl(opencl.clEnqueueReadImage(stage->queues[0], stage->image, CL_TRUE, origin,
                                             region, 0, 0, stage->fetched, 0, NULL, NULL),
                   "clEnqueueReadImage");
    check_bytes(stage, stage->fetched);
}

/* Some drivers wait for the kernel inside this read, although it is not a blocking one. */
void story_read_then_finish(struct stage *stage)
{
    launch_before_fetch(stage);
    int64_t start_ns = hywait__now();
    read_buffer(stage, CL_FALSE);
    stage->watched_ns += hywait__now() - start_ns;
    bench_check_cl(opencl.clFinish(stage->queues[0]), "clFinish");
    check_bytes(stage, stage->fetched);
}

/* As BLAS libraries do. Some drivers wait for the kernel inside the release. */
void story_release_temporary(struct stage *stage)
{
    cl_mem temporary = bench_buffer(stage->device, STAGE_BYTES, NULL);
    bench_check_cl(opencl.clSetKernelArg(stage->kernels[0], 0, sizeof temporary, &temporary),
                   "clSetKernelArg");
    launch_before_fetch(stage);
    int64_t start_ns = hywait__now();
    bench_check_cl(opencl.clReleaseMemObject(temporary), "clReleaseMemObject");
    stage->watched_ns += hywait__now() - start_ns;
    read_buffer(stage, CL_TRUE);
    check_bytes(stage, stage->fetched);
}

void story_linked_queues(struct stage *stage)
{
    const size_t one = 1;
    cl_event first, second;
    bench_launch(stage->queues[0], stage->kernels[0], &first);
    bench_check_cl(opencl.clFlush(stage->queues[0]), "clFlush");
    bench_check_cl(opencl.clEnqueueNDRangeKernel(stage->queues[1], stage->kernels[1], 1, NULL, &one,
                                                 &one, 1, &first, &second),
                   "clEnqueueNDRangeKernel");
    bench_check_cl(opencl.clWaitForEvents(1, &second), "clWaitForEvents");
    opencl.clReleaseEvent(first);
    opencl.clReleaseEvent(second);
}

void story_work_between(struct stage *stage)
{
    story_finish(stage);
    bench_work(stage->host_work_ns);
}

/* OpenCL has no wait for any, so a program without hywait spins over its events. */
static size_t spin_for_any(size_t count, const cl_event *events)
{
    for (size_t i = 0;; i = (i + 1) % count)
        if (bench_is_final(events[i]))
            return i;
}

static size_t wait_for_any(const struct stage *stage, size_t count, const cl_event *events)
{
    size_t index = 0;
    if (!stage->attached[0])
        return spin_for_any(count, events);
    bench_check(hywait_wait_any(count, events, HYWAIT_FOREVER, NULL, &index, NULL),
                "hywait_wait_any");
    return index;
}

void story_wait_for_any(struct stage *stage)
{
    cl_event events[STAGE_MAX_QUEUES] = {NULL};
    int64_t start_ns = hywait__now();
    for (size_t i = 0; i < stage->count; i++) {
        bench_launch_items(stage->queues[i], stage->attached[i], stage->kernels[i], 1, &events[i]);
        bench_check_cl(opencl.clFlush(stage->queues[i]), "clFlush");
    }
    for (size_t left = stage->count; left > 0; left--) {
        size_t ended = wait_for_any(stage, left, events);
        stage->watched_ns += (hywait__now() - start_ns) / (int64_t)stage->count;
        opencl.clReleaseEvent(events[ended]);
        events[ended] = events[left - 1];
    }
}
