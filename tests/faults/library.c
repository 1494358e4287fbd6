/*
 * The library under faults: each call gives an error that explains itself, or the right result, and
 * works once the fault has passed.
 * HYWAIT_SIMGPU and HYWAIT_POLICY choose the driver and the policy.
 */
#include "tests/faults/scene.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct rig rig;
hywait_queue *queue;

static void open_rig(void)
{
    rig = rig_open(getenv(SIMGPU_VARIABLE));
    fault_wrap_driver(false);
}

void scene_open(void)
{
    open_rig();
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    fault_arm();
}

void scene_close(void)
{
    hywait_detach(queue);
    fault_lift();
    rig_close(&rig);
}

/* A kernel that was enqueued without its callback must not be enqueued again. */
static int enqueue_once(cl_kernel kernel)
{
    uint64_t before = rig.sim->counters().commands;
    int error = hywait_enqueue_kernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
    REQUIRE((rig.sim->counters().commands > before) == (!error || error == -EINPROGRESS));
    if (error != -EINPROGRESS)
        return error;
    fault_excuse(__FILE__, __LINE__, "hywait_enqueue_kernel", error);
    PERSIST(hywait_name_work(queue, NULL, "busy", 0));
    return 0;
}

void job_start(struct job *job)
{
    static cl_uint ticks = JOB_NS;
    *job = (struct job){.expected = ++ticks};
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", job->expected);
    PERSIST(enqueue_once(kernel));
    REQUIRE_OK(clReleaseKernel(kernel));
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof job->result,
                                   &job->result, 0, NULL, &job->event));
    PERSIST(hywait_name_work(queue, job->event, "read", sizeof job->result));
}

void job_check(struct job *job, cl_int status)
{
    REQUIRE_OK(status);
    REQUIRE(job->result == job->expected);
    REQUIRE_OK(clReleaseEvent(job->event));
}

static void use_attach(void)
{
    open_rig();
    fault_arm();
    PERSIST(hywait_attach(rig.queue, NULL, &queue));
    PERSIST(hywait_check_policy("power,max-cpu=2.5%"));
    PERSIST(hywait_set_policy(queue, "balanced,max-late=1.5ms,io-uring=off"));
    struct job job;
    job_start(&job);
    PERSIST(hywait_finish(queue, HYWAIT_FOREVER, NULL));
    job_check(&job, CL_COMPLETE);
    struct hywait_stats stats = {.size = sizeof stats};
    PERSIST(hywait_queue_stats(queue, &stats));
    PERSIST(hywait_kernel_stats(queue, 0, &stats));
    REQUIRE(stats.waits > 0);
    scene_close();
}

static void use_wait(void)
{
    const struct hywait_options native = {.size = sizeof native, .policy = "native"};
    scene_open();
    for (int round = 0; round < 3; round++) {
        struct job job;
        cl_int status = CL_QUEUED;
        job_start(&job);
        PERSIST(hywait_wait(job.event, round == 1 ? DISTANT_DEADLINE : HYWAIT_FOREVER,
                            round == 2 ? &native : NULL, &status));
        job_check(&job, status);
    }
    scene_close();
}

static void use_wait_for_many(void)
{
    struct job jobs[2];
    cl_int statuses[2] = {CL_QUEUED, CL_QUEUED};
    size_t index = 0;
    scene_open();
    job_start(&jobs[0]);
    job_start(&jobs[1]);
    cl_event events[] = {jobs[0].event, jobs[1].event};
    PERSIST(hywait_wait_any(2, events, HYWAIT_FOREVER, NULL, &index, statuses));
    REQUIRE(statuses[0] == CL_COMPLETE && jobs[index].result == jobs[index].expected);
    PERSIST(hywait_wait_all(2, events, HYWAIT_FOREVER, NULL, statuses));
    job_check(&jobs[0], statuses[0]);
    job_check(&jobs[1], statuses[1]);
    scene_close();
}

static int expect(int error, int expected)
{
    REQUIRE(error != 0);
    return error == expected ? 0 : error;
}

static void use_finish(void)
{
    struct job job;
    scene_open();
    job_start(&job);
    PERSIST(hywait_finish(queue, HYWAIT_FOREVER, NULL));
    job_check(&job, CL_COMPLETE);

    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(clReleaseEvent(rig_run_after(&rig, rig.queue, 0, gate)));
    job_start(&job);
    PERSIST(expect(hywait_finish(queue, hywait_after(JOB_NS), NULL), -ETIMEDOUT));
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    PERSIST(hywait_finish(queue, DISTANT_DEADLINE, NULL));
    job_check(&job, CL_COMPLETE);
    REQUIRE_OK(clReleaseEvent(gate));
    scene_close();
}

static void trigger(void *cancel)
{
    hywait_cancel_trigger(cancel);
}

/* On an event of no queue, which only the deadline or the token can end. */
static void use_cancel(void)
{
    struct hywait_options options = {.size = sizeof options};
    cl_int status = CL_QUEUED;
    scene_open();
    cl_event event = rig_user_event(&rig);
    PERSIST(hywait_cancel_create(&options.cancel));
    PERSIST(expect(hywait_wait(event, hywait_after(JOB_NS), NULL, NULL), -ETIMEDOUT));
    rig.sim->at(hywait_after(2 * JOB_NS), trigger, options.cancel);
    PERSIST(expect(hywait_wait(event, HYWAIT_FOREVER, &options, NULL), -ECANCELED));
    hywait_cancel_reset(options.cancel);
    REQUIRE_OK(clSetUserEventStatus(event, CL_INVALID_VALUE));
    PERSIST(hywait_wait(event, HYWAIT_FOREVER, &options, &status));
    REQUIRE(status == CL_INVALID_VALUE);
    hywait_cancel_destroy(options.cancel);
    REQUIRE_OK(clReleaseEvent(event));
    scene_close();
}

static void use_trace(void)
{
    char path[32];
    int fd = memfd_create("trace", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct job job;
    scene_open();
    PERSIST(hywait_trace_start(path));
    job_start(&job);
    PERSIST(hywait_finish(queue, HYWAIT_FOREVER, NULL));
    job_check(&job, CL_COMPLETE);
    int error = hywait_trace_stop(NULL);
    if (error)
        fault_excuse(__FILE__, __LINE__, "hywait_trace_stop", error);
    REQUIRE(hywait_trace_stop(NULL) == -ENOENT);
    close(fd);
    scene_close();
}

int main(void)
{
    static const struct script scripts[] = {
        {"attach", use_attach},
        {"wait", use_wait},
        {"wait for many", use_wait_for_many},
        {"finish", use_finish},
        {"cancel", use_cancel},
        {"port", use_ports},
        {"threadless port", use_threadless_port},
        {"uring port", use_uring_port},
        {"callbacks", use_callbacks},
        {"queue callback", use_queue_callback},
        {"feed", use_feed},
        {"trace", use_trace},
    };
    return fault_explore(scripts, COUNT_OF(scripts)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
