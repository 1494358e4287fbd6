#include "engine/notify/poster.h"

#include "engine/os/error.h"
#include "engine/os/process.h"
#include "engine/os/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A ring may refuse the probe for reasons of its own, but only other files give these errors. */
static bool is_a_ring(int fd)
{
    struct io_uring_probe probe = {0};
    return fd >= 0 && (syscall(SYS_io_uring_register, fd, IORING_REGISTER_PROBE, &probe, 0) == 0 ||
                       (errno != EBADF && errno != EOPNOTSUPP));
}

static bool can_send_messages(struct io_uring *uring)
{
    struct io_uring_probe *probe = io_uring_get_probe_ring(uring);
    bool can = probe && io_uring_opcode_supported(probe, IORING_OP_MSG_RING);
    io_uring_free_probe(probe);
    return can;
}

int hywait__poster_open(struct hywait__poster *poster, int ring_fd)
{
    HYWAIT__NO_CANCEL;
    if (!is_a_ring(ring_fd))
        return hywait__fail(EINVAL, "descriptor %d is not an io_uring", ring_fd);
    int error = hywait__uring_init(&poster->uring);
    if (error)
        return hywait__fail(error, "io_uring was refused (%s); poll an ordinary port instead",
                            strerror(error));
    if (!can_send_messages(&poster->uring)) {
        io_uring_queue_exit(&poster->uring);
        return hywait__fail(EOPNOTSUPP, "posting into an io_uring needs Linux 5.18; poll an "
                                        "ordinary port instead");
    }
    poster->target_fd = fcntl(ring_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (poster->target_fd >= 0)
        return 0;
    error = errno;
    io_uring_queue_exit(&poster->uring);
    return hywait__fail(error, "cannot duplicate the ring's descriptor: %s", strerror(error));
}

int hywait__post(struct hywait__poster *poster, uint64_t user_data, int32_t result)
{
    /* A failed submission leaves its request in the only slot. Overwrite it, lest it be sent. */
    struct io_uring_sqe *request = io_uring_get_sqe(&poster->uring);
    io_uring_prep_msg_ring(request ? request : poster->uring.sq.sqes, poster->target_fd,
                           (unsigned)result, user_data, 0);
    int error = io_uring_submit(&poster->uring);
    if (error != 1)
        return error < 0 ? error : -EAGAIN;
    struct io_uring_cqe *receipt;
    do
        error = io_uring_wait_cqe(&poster->uring, &receipt);
    while (error == -EINTR);
    if (error)
        return error;
    error = receipt->res < 0 ? receipt->res : 0;
    io_uring_cqe_seen(&poster->uring, receipt);
    return error;
}

void hywait__poster_close(struct hywait__poster *poster)
{
    io_uring_queue_exit(&poster->uring);
    close(poster->target_fd);
}
