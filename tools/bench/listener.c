#include "tools/bench/listener.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SILENCE_LIMIT_MS 20000

struct source {
    struct listener *listener;
    cl_command_queue queue;
    hywait_queue *attached; /* NULL for the ways that do not use the library. */
    cl_event event;
    int64_t submitted_ns;
};

struct listener {
    enum listening way;
    cl_kernel kernel;
    hywait_port *port;
    struct io_uring ring;
    int loop;
    int pipe[2];
    size_t source_count;
    struct source sources[LISTENER_MAX_QUEUES];
};

struct ending {
    size_t queue;
    int64_t at_ns;
    cl_int status;
};

static void check_system(int result, const char *call)
{
    if (result < 0)
        bench_fail("%s: %s", call, strerror(errno));
}

static bool open_uring_port(struct listener *listener, struct bench_sample *sample)
{
    if (io_uring_queue_init(LISTENER_MAX_QUEUES, &listener->ring, 0) != 0) {
        bench_skip(sample, "io_uring is refused here");
        return false;
    }
    if (hywait_port_create_uring(listener->ring.ring_fd, &listener->port) == 0)
        return true;
    bench_skip(sample, hywait_last_error());
    io_uring_queue_exit(&listener->ring);
    return false;
}

static void open_loop(struct listener *listener)
{
    if (listener->way == LISTEN_PORT)
        bench_check(hywait_port_create(&listener->port), "hywait_port_create");
    if (listener->way == LISTEN_THREADLESS)
        bench_check(hywait_port_create_threadless(&listener->port), "hywait_port_create");
    check_system(pipe(listener->pipe), "pipe");
    listener->loop = epoll_create1(0);
    check_system(listener->loop, "epoll_create1");
    int fd = listener->port ? hywait_port_fd(listener->port) : listener->pipe[0];
    check_system(
        epoll_ctl(listener->loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}),
        "epoll_ctl");
}

struct listener *listener_of(struct bench_cell *cell, size_t queue_count)
{
    if (cell->state)
        return cell->state;
    struct listener *listener = bench_allocate(1, sizeof *listener);
    listener->way = (enum listening)cell->method->variant;
    if (listener->way == LISTEN_URING && !open_uring_port(listener, &cell->sample)) {
        free(listener);
        return NULL;
    }
    open_loop(listener);
    listener->kernel = bench_kernel(cell->device, cell->workload->duration_ns);
    listener->source_count = queue_count;
    for (struct source *each = listener->sources; each < listener->sources + queue_count; each++) {
        each->listener = listener;
        each->queue = bench_queue(cell->device, 0);
        if (listener->port || listener->way == LISTEN_CALLBACK)
            bench_check(hywait_attach(each->queue, cell->method->policy, &each->attached),
                        "hywait_attach");
    }
    cell->state = listener;
    return listener;
}

void listener_release(void *state)
{
    struct listener *listener = state;
    hywait_port_destroy(listener->port);
    if (listener->way == LISTEN_URING)
        io_uring_queue_exit(&listener->ring);
    for (size_t i = 0; i < listener->source_count; i++) {
        if (listener->sources[i].attached)
            hywait_detach(listener->sources[i].attached);
        opencl.clReleaseCommandQueue(listener->sources[i].queue);
    }
    opencl.clReleaseKernel(listener->kernel);
    close(listener->loop);
    close(listener->pipe[0]);
    close(listener->pipe[1]);
    free(listener);
}

static void CL_CALLBACK on_end(cl_event event, cl_int status, void *data)
{
    (void)event;
    struct source *source = data;
    struct listener *listener = source->listener;
    struct ending ending = {(size_t)(source - listener->sources), hywait__now(), status};
    check_system((int)write(listener->pipe[1], &ending, sizeof ending), "write");
}

void listener_launch(struct listener *listener, size_t queue)
{
    struct source *source = &listener->sources[queue];
    if (source->attached)
        bench_launch_attached(source->attached, listener->kernel, &source->event);
    else
        bench_launch(source->queue, listener->kernel, &source->event);
    bench_check_cl(opencl.clFlush(source->queue), "clFlush");
    source->submitted_ns = hywait__now();
    if (listener->port)
        bench_check(hywait_port_add(listener->port, source->event, queue, NULL), "hywait_port_add");
    else if (listener->way == LISTEN_CALLBACK)
        bench_check(hywait_on_event(source->event, on_end, source, NULL, NULL), "hywait_on_event");
    else if (listener->way == LISTEN_DRIVER_CALLBACK)
        bench_check_cl(opencl.clSetEventCallback(source->event, CL_COMPLETE, on_end, source),
                       "clSetEventCallback");
}

static size_t query_all(struct listener *listener, struct ending *endings)
{
    size_t count = 0;
    for (size_t i = 0; i < listener->source_count; i++) {
        cl_event event = listener->sources[i].event;
        cl_int status = CL_QUEUED;
        if (event)
            bench_check_cl(opencl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                 sizeof status, &status, NULL),
                           "clGetEventInfo");
        if (status <= CL_COMPLETE)
            endings[count++] = (struct ending){i, hywait__now(), status};
    }
    return count;
}

static size_t reap_ring(struct listener *listener, struct ending *endings)
{
    struct io_uring_cqe *completion;
    if (io_uring_wait_cqe(&listener->ring, &completion) != 0)
        return 0;
    *endings = (struct ending){completion->user_data, hywait__now(), completion->res};
    io_uring_cqe_seen(&listener->ring, completion);
    return 1;
}

static size_t poll_loop(struct listener *listener, struct ending *endings)
{
    struct epoll_event ready;
    int woken = epoll_wait(listener->loop, &ready, 1, SILENCE_LIMIT_MS);
    if (woken == 0)
        bench_fail("no completion came in %d s", SILENCE_LIMIT_MS / 1000);
    if (woken < 0)
        return 0;
    if (!listener->port) {
        ssize_t size = read(listener->pipe[0], endings, LISTENER_MAX_QUEUES * sizeof *endings);
        check_system((int)size, "read");
        return (size_t)size / sizeof *endings;
    }
    struct hywait_completion done[LISTENER_MAX_QUEUES];
    int count = hywait_port_drain(listener->port, done, LISTENER_MAX_QUEUES);
    bench_check(count < 0 ? count : 0, "hywait_port_drain");
    for (int i = 0; i < count; i++)
        endings[i] = (struct ending){done[i].user_data, hywait__now(), done[i].status};
    return (size_t)count;
}

size_t listener_wait(struct listener *listener, struct heard heard[LISTENER_MAX_QUEUES])
{
    struct ending endings[LISTENER_MAX_QUEUES];
    size_t count = 0;
    while (count == 0)
        count = listener->way == LISTEN_SPIN    ? query_all(listener, endings)
                : listener->way == LISTEN_URING ? reap_ring(listener, endings)
                                                : poll_loop(listener, endings);
    for (size_t i = 0; i < count; i++) {
        struct source *source = &listener->sources[endings[i].queue];
        bench_check_cl(endings[i].status, "the kernel");
        opencl.clReleaseEvent(source->event);
        source->event = NULL;
        heard[i] = (struct heard){endings[i].queue, endings[i].at_ns - source->submitted_ns};
    }
    return count;
}
