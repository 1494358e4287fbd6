/* Stories about releasing buffers while the device is busy. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/layer/subject.h"

#define KERNEL_NS (20 * MS)
#define BYTES 256

/* Returns the buffer. */
static cl_mem use(const struct rig *rig, cl_mem buffer, int64_t duration_ns)
{
    struct rig own = *rig;
    own.out = buffer;
    launch(&own, rig->queue, duration_ns);
    return buffer;
}

static cl_mem used_buffer(const struct rig *rig, int64_t duration_ns)
{
    return use(rig, rig_buffer(rig, BYTES, NULL), duration_ns);
}

/* Two at a time, with longer work on another queue. */
static void temporaries(const struct rig *rig, long count)
{
    cl_command_queue other = rig_queue(rig, 0);
    while (count--) {
        cl_mem first = used_buffer(rig, MS), second = used_buffer(rig, MS);
        cl_event longer = rig_run(rig, other, KERNEL_NS);
        REQUIRE_OK(clReleaseMemObject(first));
        REQUIRE(rig->sim->end_ns(longer) >= 0);
        REQUIRE_OK(clReleaseMemObject(second) | clReleaseEvent(longer));
    }
    REQUIRE_OK(clReleaseCommandQueue(other));
}

/* The drop-in would sleep for a second or more, if it took this release for one that waits. */
static void release_at_once(cl_mem buffer)
{
    int64_t started_ns = rig_now();
    REQUIRE_OK(clReleaseMemObject(buffer));
    REQUIRE(rig_now() - started_ns < SECOND);
}

static void prompt_releases(const struct rig *rig, long count)
{
    temporaries(rig, count);
    cl_mem whole = used_buffer(rig, 4 * SECOND), retained = used_buffer(rig, MS);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, BYTES}, NULL);
    REQUIRE_OK(clRetainMemObject(retained));
    release_at_once(retained);
    release_at_once(rig_buffer(rig, BYTES, NULL));
    release_at_once(use(rig, whole, MS));
    release_at_once(use(rig, part, MS));
    REQUIRE(clReleaseMemObject(NULL) == CL_INVALID_MEM_OBJECT);

    struct rig elsewhere = rig_open("spin-release");
    temporaries(&elsewhere, count);
    cl_event gate = rig_user_event(&elsewhere);
    REQUIRE_OK(clEnqueueMarkerWithWaitList(elsewhere.queue, 1, &gate, NULL));
    release_at_once(used_buffer(&elsewhere, MS));
    _exit(EXIT_SUCCESS);
}

static void unstalled_releases(const struct rig *rig, long count)
{
    while (count--)
        release_at_once(used_buffer(rig, 4 * SECOND));
    _exit(EXIT_SUCCESS);
}

static const struct rig *rig_at_exit;
static atomic_long callbacks_due;

static void release_at_exit(void)
{
    temporaries(rig_at_exit, 2);
}

static void release_in_callback(cl_event event, cl_int status, void *rig)
{
    REQUIRE(event && status == CL_COMPLETE);
    REQUIRE_OK(clReleaseMemObject(used_buffer(rig, KERNEL_NS)));
    callbacks_due--;
}

static void late_releases(const struct rig *rig, long count)
{
    rig_at_exit = rig;
    REQUIRE_OK(atexit(release_at_exit));
    for (callbacks_due = count; count--;) {
        cl_event event = rig_run(rig, rig->queue, MS);
        REQUIRE_OK(clSetEventCallback(event, CL_COMPLETE, release_in_callback, (void *)rig));
        temporaries(rig, 1);
        REQUIRE_OK(clReleaseEvent(event));
    }
    while (callbacks_due > 0)
        rig_sleep(MS);
}

const struct story release_stories[] = {
    {"temporaries", temporaries},
    {"prompt-releases", prompt_releases},
    {"unstalled-releases", unstalled_releases},
    {"late-releases", late_releases},
    {0},
};
