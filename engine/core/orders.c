/*
 * Obeying `hywait set` and `hywait trace`. Orders stay on the page, and each queue takes its own
 * when it is next used. So there is no thread to listen, and a queue that is made later obeys them
 * too.
 */
#include "engine/core/status.h"

#include "engine/os/process.h"
#include "engine/trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool hywait__order_for(const struct hywait__page *page, const struct hywait__subject *queue,
                       struct hywait__order *latest)
{
    latest->serial = 0;
    for (size_t i = 0; i < HYWAIT__PAGE_ORDERS; i++) {
        struct hywait__order order;
        struct hywait__selector selector;
        if (hywait__order_read(&page->orders[i], &order) && order.serial > latest->serial &&
            hywait__selector_parse(order.selector, &selector) == 0 &&
            hywait__selector_matches(&selector, queue))
            *latest = order;
    }
    return latest->serial != 0;
}

/* All under the lock, so that of two threads with two orders the later order wins. */
static void take_policy(hywait_queue *queue)
{
    struct hywait__listing *listing = &queue->state->listing;
    struct hywait__order order;
    struct hywait__spec spec;
    hywait__lock(&queue->state->lock);
    const struct hywait__subject subject = {.index = queue->number, .device = listing->device};
    if (hywait__order_for(hywait__page, &subject, &order) && order.checksum != listing->order) {
        listing->order = order.checksum;
        if (hywait__spec_parse(order.policy, &spec) == 0) {
            hywait__queue_adopt_locked(queue, &spec);
            queue->was_ordered = true;
            hywait__status_row(queue)->obeyed = order.serial;
        } else {
            hywait__status_row(queue)->refused = order.serial;
        }
    }
    hywait__unlock(&queue->state->lock);
}

/* The command copies the file out, so no order can make the process write to a path. */
static int start_trace(int64_t length_ns, uint64_t *inode)
{
    HYWAIT__NO_CANCEL;
    struct stat file;
    int fd = hywait__open_nameless_file(S_IRUSR | S_IWUSR, false);
    if (fd < 0)
        return errno;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int error = fstat(fd, &file) != 0 ? errno : -hywait__trace_for(path, length_ns);
    *inode = error ? 0 : file.st_ino;
    close(fd);
    return error;
}

__attribute__((noinline)) static void take_trace_order(void)
{
    static _Atomic uint64_t taken;
    struct hywait__page *page = hywait__page;
    struct hywait__order order;
    if (!hywait__order_read(&page->trace_order, &order) || order.trace_ns <= 0)
        return;
    /* A forked child may be given the very order that its parent took. */
    uint64_t key = hywait__mix(order.checksum, (uint64_t)getpid());
    if (atomic_exchange(&taken, key) == key)
        return;
    uint64_t inode = 0;
    page->trace_error = start_trace(order.trace_ns, &inode);
    page->trace_inode = inode;
    page->trace_serial = order.serial;
}

void hywait__obey_orders(hywait_queue *queue)
{
    int program_errno = errno;
    /* Read first, so that an order that is half written now is read again later. */
    queue->changes_seen = hywait__page->changes;
    take_policy(queue);
    take_trace_order();
    errno = program_errno;
}
