/* A device's completions arrive in the application's own io_uring, among those of its other I/O. */
#include "job.h"

#include <err.h>
#include <errno.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 5
#define EXIT_SKIPPED 77

enum source {
    TIMER,
    DEVICE
};

static void start_timer(struct io_uring *ring)
{
    static struct __kernel_timespec pause = {.tv_nsec = 5000000};
    struct io_uring_sqe *request = io_uring_get_sqe(ring);
    io_uring_prep_timeout(request, &pause, 0, 0);
    io_uring_sqe_set_data64(request, TIMER);
    io_uring_submit(ring);
}

int main(void)
{
    struct io_uring ring;
    int error = io_uring_queue_init(8, &ring, 0);
    if (error)
        errx(EXIT_SKIPPED, "io_uring is not available here: %s", strerror(-error));
    hywait_port *port;
    error = hywait_port_create_uring(ring.ring_fd, &port);
    if (error)
        errx(error == -EOPNOTSUPP ? EXIT_SKIPPED : EXIT_FAILURE, "%s", hywait_last_error());

    static struct job job;
    cl_device_id device;
    list_devices(&device, 1);
    job_open(&job, device);

    start_timer(&ring);
    for (cl_uint round = 1; round <= ROUNDS;) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(&ring, &completion) != 0)
            continue;
        if (completion->user_data == TIMER) {
            job_start(&job, round, port, DEVICE);
        } else {
            job_check(&job, completion->res);
            printf("%u squared is %u\n", round++, job.squares[0]);
            start_timer(&ring);
        }
        io_uring_cqe_seen(&ring, completion);
    }

    hywait_port_destroy(port);
    io_uring_queue_exit(&ring);
    job_close(&job);
    return 0;
}
