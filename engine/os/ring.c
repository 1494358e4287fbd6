#include "engine/os/ring.h"

#include "engine/os/os.h"
#include "engine/os/process.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* A program with many threads needs its descriptors. Further sleepers use futexes. */
#define MAX_RINGS 64
#define DESCRIPTORS_PER_RING 16

static atomic_uint rings_tried;

/* The one no-op is always on offer, being submitted, or waiting as a completion. */
static void offer_no_op(struct io_uring *uring)
{
    io_uring_smp_store_release(uring->sq.ktail, *uring->sq.ktail + 1);
}

int hywait__uring_init(struct io_uring *uring)
{
    int error = -io_uring_queue_init(1, uring, 0);
    if (error)
        return error;
    uring->ring_fd = uring->enter_ring_fd = hywait__above_stdio(uring->ring_fd);
    if (uring->ring_fd >= 0)
        return 0;
    io_uring_queue_exit(uring);
    return EMFILE;
}

static bool can_spare_descriptor(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned tried = rings_tried++;
    return tried < MAX_RINGS && tried < limit.rlim_cur / DESCRIPTORS_PER_RING;
}

int hywait__ring_open(struct hywait__ring *ring, bool insists)
{
    if (ring->open || ring->error)
        return ring->error;
    HYWAIT__NO_CANCEL;
    if (!insists && hywait__is_sandboxed())
        ring->error = EPERM;
    else
        ring->error = can_spare_descriptor() ? hywait__uring_init(&ring->uring) : EMFILE;
    if (ring->error)
        return ring->error;
    /* Before Linux 5.11 a timeout is a request of its own, and would submit our no-op. */
    ring->error = ring->uring.features & IORING_FEAT_EXT_ARG ? -io_uring_ring_dontfork(&ring->uring)
                                                             : EOPNOTSUPP;
    if (ring->error) {
        io_uring_queue_exit(&ring->uring);
        return ring->error;
    }
    io_uring_prep_nop(&ring->uring.sq.sqes[0]);
    offer_no_op(&ring->uring);
    ring->open = true;
    return 0;
}

void hywait__ring_sleep(struct hywait__ring *ring, _Atomic uint32_t *word, uint32_t asleep,
                        int64_t until_ns)
{
    bool simulated = hywait__os_is_simulated();
    if (simulated)
        hywait__futex_sleep(word, asleep, until_ns);
    int64_t duration_ns = simulated ? 0 : hywait__max(until_ns - hywait__now(), 0);
    struct __kernel_timespec timeout = {duration_ns / HYWAIT__SECOND, duration_ns % HYWAIT__SECOND};
    struct io_uring_cqe *completion;
    int result = simulated ? 0 : io_uring_wait_cqe_timeout(&ring->uring, &completion, &timeout);
    if (result < 0 && result != -ETIME && result != -EINTR) {
        ring->error = -result;
    } else if (io_uring_cq_ready(&ring->uring)) {
        io_uring_cq_advance(&ring->uring, 1);
        offer_no_op(&ring->uring);
    }
}

void hywait__ring_wake(struct hywait__ring *ring)
{
    io_uring_enter((unsigned)ring->uring.ring_fd, 1, 0, 0, NULL);
}

void hywait__ring_forget(struct hywait__ring *ring)
{
    rings_tried = 0;
    /* The program may have closed the descriptor, and have a file of its own there by now. */
    if (ring->open && !ring->error &&
        io_uring_enter((unsigned)ring->uring.ring_fd, 0, 0, 0, NULL) == 0)
        close(ring->uring.ring_fd);
    memset(ring, 0, sizeof *ring);
}
