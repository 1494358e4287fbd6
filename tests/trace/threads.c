/* Threads wait while traces start and stop. Every file must read, and lose no record uncounted. */
#include <hywait/hywait.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/rig.h"
#include "tools/tune/reader.h"

#define THREADS 4
#define NOTES 30000
#define RESTARTS 20

static struct rig rig;
static atomic_bool stopping;

static atomic_bool stalls_next_write, is_stalled;

/* A disk that stalls once, for longer than anyone waits for a lock. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    REQUIRE(!is_stalled);
    if (atomic_exchange(&stalls_next_write, false)) {
        is_stalled = true;
        rig_sleep(2500 * MS);
        is_stalled = false;
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

static void *name_work(void *queue)
{
    for (int i = 0; i < NOTES; i++)
        REQUIRE_OK(hywait_name_work(queue, NULL, "flood", 1));
    return NULL;
}

static void *keep_waiting(void *queue)
{
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", 100 * US);
    while (!stopping) {
        REQUIRE_OK(
            hywait_enqueue_kernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        REQUIRE_OK(hywait_finish(queue, HYWAIT_FOREVER, NULL));
    }
    clReleaseKernel(kernel);
    return NULL;
}

static void run_threads(void *(*run)(void *), void (*meanwhile)(const char *), const char *path)
{
    pthread_t threads[THREADS];
    hywait_queue *queues[THREADS];
    for (int i = 0; i < THREADS; i++) {
        cl_command_queue handle = rig_queue(&rig, 0);
        REQUIRE_OK(hywait_attach(handle, "power", &queues[i]));
        clReleaseCommandQueue(handle);
        REQUIRE_OK(pthread_create(&threads[i], NULL, run, queues[i]));
    }
    if (meanwhile)
        meanwhile(path);
    for (int i = 0; i < THREADS; i++) {
        REQUIRE_OK(pthread_join(threads[i], NULL));
        hywait_detach(queues[i]);
    }
}

/* Gives how many enqueues the file holds, with the records that were dropped. */
static uint64_t stop_and_count(const char *path)
{
    struct recording recording;
    struct complaint complaint;
    uint64_t count;
    REQUIRE_OK(hywait_trace_stop(&count));
    REQUIRE(read_trace_file(path, &recording, &complaint));
    REQUIRE(recording.complete && !recording.cut_line && recording.dropped == count);
    for (const struct recorded_queue *queue = recording.queues; queue; queue = queue->hh.next)
        count += COUNT(queue->commands);
    recording_free(&recording);
    return count;
}

static void restart_often(const char *path)
{
    for (int i = 0; i < RESTARTS; i++) {
        REQUIRE_OK(hywait_trace_start(path));
        rig_sleep(i * MS / 2);
        stop_and_count(path);
    }
    stopping = true;
}

static void stop_during_a_stall(const char *path)
{
    REQUIRE_OK(hywait_trace_start(path));
    stalls_next_write = true;
    while (!is_stalled)
        rig_sleep(MS);
    stop_and_count(path);
}

static void disturb(const char *path)
{
    stop_during_a_stall(path);
    restart_often(path);
}

int main(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("trace", 0));
    rig = rig_open("sleep-wait");

    REQUIRE_OK(hywait_trace_start(path));
    run_threads(name_work, NULL, path);
    uint64_t count = stop_and_count(path), noted = (uint64_t)THREADS * NOTES;
    REQUIRE(count >= noted && count <= noted + 100); /* The writer's probes may be dropped too. */

    run_threads(keep_waiting, disturb, path);
    rig_close(&rig);
    return 0;
}
