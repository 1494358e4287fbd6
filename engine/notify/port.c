/*
 * A port is a sink that lists finished entries, or posts them into a ring, and a descriptor that
 * says when to drain. With the watcher that is an eventfd. A threadless port serves a tracker of
 * its own from inside its calls, and its descriptor is a timerfd, which unlike a loop's timeout has
 * no slack.
 */
#include "engine/notify/port.h"

#include "engine/notify/poster.h"
#include "engine/notify/watcher.h"
#include "engine/os/error.h"
#include "engine/os/process.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define AT_ONCE 1 /* A time that has passed; 0 would disarm a timerfd. */

struct record {
    struct hywait__entry entry;
    uint64_t user_data;
};
_Static_assert(sizeof(struct record) <= 128, "an entry and its ticket must stay within 256 bytes");

struct own_tracker {
    hywait_port *port;
    struct own_tracker *next_spare;
    uint32_t server; /* Under the port's lock: the thread that is serving the tracker, or 0. */
    struct hywait__condition served;
    struct hywait__tracker tracker;
};

struct hywait_port {
    struct hywait__sink sink;
    struct hywait__tracker *tracker;
    struct own_tracker *own; /* NULL unless threadless. */
    unsigned generation;
    int fd;

    struct hywait__lock lock;
    struct hywait__condition all_delivered;
    size_t undelivered;
    struct hywait__entries ready;
    int64_t poll_ns;     /* When a threadless port's tracker wants serving. */
    int64_t asked_ns;    /* The same, for changes that the pass in progress may have missed. */
    int64_t readable_ns; /* What the descriptor has been told. */
    bool closing;
    bool posts;
    struct hywait__poster poster;
};

static void update_descriptor(hywait_port *port)
{
    int64_t when_ns = TAILQ_EMPTY(&port->ready) ? port->poll_ns : AT_ONCE;
    if (when_ns == port->readable_ns)
        return;
    HYWAIT__NO_CANCEL;
    port->readable_ns = when_ns;
    if (port->own) {
        struct itimerspec timer = {0};
        if (when_ns != HYWAIT_FOREVER)
            timer.it_value = (struct timespec){when_ns / HYWAIT__SECOND, when_ns % HYWAIT__SECOND};
        timerfd_settime(port->fd, TFD_TIMER_ABSTIME, &timer, NULL);
    } else if (when_ns == AT_ONCE) {
        eventfd_write(port->fd, 1);
    } else {
        eventfd_read(port->fd, &(eventfd_t){0});
    }
}

static void count_delivered(hywait_port *port)
{
    if (--port->undelivered == 0 && port->closing)
        hywait__condition_broadcast(&port->all_delivered);
}

/* A full ring overflows into the kernel's memory, so only a shortage of that refuses a post. */
static bool is_shortage(int error)
{
    return error == -EOVERFLOW || error == -ENOMEM || error == -EAGAIN || error == -EINTR;
}

static bool deliver(struct hywait__entry *entry)
{
    hywait_port *port = HYWAIT__CONTAINER(entry->sink, hywait_port, sink);
    struct record *record = HYWAIT__CONTAINER(entry, struct record, entry);
    if (entry->target.event)
        hywait__target_drop(&entry->target);
    /* A refused entry comes here again. */
    entry->target.event = NULL;
    entry->target.loan = NULL;

    hywait__lock(&port->lock);
    int error = port->posts ? hywait__post(&port->poster, record->user_data, entry->status) : 0;
    if (is_shortage(error) && !port->closing) {
        hywait__unlock(&port->lock);
        return false;
    }
    if (port->posts && !error) {
        free(record);
    } else {
        TAILQ_INSERT_TAIL(&port->ready, entry, link);
        if (!port->own) /* Whoever serves a threadless port sees to the descriptor afterwards. */
            update_descriptor(port);
    }
    count_delivered(port);
    hywait__unlock(&port->lock);
    return true;
}

static int64_t next_poll_ns(const struct hywait__tracker *tracker)
{
    int64_t when_ns = tracker->due_ns;
    for (size_t i = 0; i < tracker->watch_count; i++)
        when_ns = hywait__min(when_ns, hywait__next_poll_ns(tracker->watches[i]));
    return when_ns <= hywait__now() ? AT_ONCE : when_ns;
}

/* Serves a threadless port's tracker. Either way, it returns with the port's lock held. */
static void serve_and_lock(hywait_port *port)
{
    uint32_t self = hywait__thread_number();
    hywait__lock(&port->lock);
    /* The driver may have called the server itself back in mid-pass. */
    if (!port->own || port->own->server == self)
        return;
    while (port->own->server)
        hywait__condition_wait(&port->own->served, &port->lock, HYWAIT_FOREVER);
    port->own->server = self;
    port->asked_ns = HYWAIT_FOREVER;
    hywait__unlock(&port->lock);
    hywait__tracker_serve(port->tracker, true);
    int64_t poll_ns = next_poll_ns(port->tracker);
    hywait__lock(&port->lock);
    port->poll_ns = hywait__min(poll_ns, port->asked_ns);
    port->own->server = 0;
    hywait__condition_signal(&port->own->served);
}

static void on_change(struct hywait__tracker *tracker, int64_t by_ns)
{
    hywait_port *port = HYWAIT__CONTAINER(tracker, struct own_tracker, tracker)->port;
    hywait__lock(&port->lock);
    port->asked_ns = hywait__min(port->asked_ns, hywait__max(by_ns, AT_ONCE));
    port->poll_ns = hywait__min(port->poll_ns, port->asked_ns);
    update_descriptor(port);
    hywait__unlock(&port->lock);
}

static struct hywait__lock spares_lock;
static struct own_tracker *spares;

static struct own_tracker *take_tracker(void)
{
    hywait__lock(&spares_lock);
    struct own_tracker *own = spares;
    if (own)
        spares = own->next_spare;
    hywait__unlock(&spares_lock);
    return own ? own : calloc(1, sizeof *own);
}

static void keep_tracker(struct own_tracker *own)
{
    if (!own)
        return;
    hywait__lock(&spares_lock);
    own->next_spare = spares;
    spares = own;
    hywait__unlock(&spares_lock);
}

static int create(bool threadless, hywait_port **created)
{
    if (!created)
        return hywait__fail(EINVAL, "port is NULL");
    *created = NULL;
    HYWAIT__NO_CANCEL;
    int fd =
        hywait__above_stdio(threadless ? timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)
                                       : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
    if (fd < 0) {
        int error = errno;
        return hywait__fail(error, "cannot make the port's descriptor: %s", strerror(error));
    }
    hywait_port *port = malloc(sizeof *port);
    struct own_tracker *own = threadless ? take_tracker() : NULL;
    if (!port || (threadless && !own)) {
        keep_tracker(own);
        free(port);
        close(fd);
        return hywait__fail(ENOMEM, "no memory for a port");
    }
    *port = (hywait_port){.sink = {.deliver = deliver},
                          .tracker = own ? &own->tracker : hywait__watcher_tracker(),
                          .own = own,
                          .generation = hywait__watcher_generation(),
                          .fd = fd,
                          .ready = TAILQ_HEAD_INITIALIZER(port->ready),
                          .poll_ns = HYWAIT_FOREVER,
                          .asked_ns = HYWAIT_FOREVER,
                          .readable_ns = HYWAIT_FOREVER};
    if (own) {
        own->port = port;
        own->server = 0;
        own->served = (struct hywait__condition){0};
        hywait__tracker_init(&own->tracker, on_change, false);
    }
    *created = port;
    return 0;
}

int hywait_port_create(hywait_port **port)
{
    return create(false, port);
}

int hywait_port_create_threadless(hywait_port **port)
{
    return create(true, port);
}

int hywait_port_create_uring(int ring_fd, hywait_port **port)
{
    int error = create(false, port);
    if (error || !*port)
        return error;
    error = hywait__poster_open(&(*port)->poster, ring_fd);
    (*port)->posts = !error;
    if (error) {
        hywait_port_destroy(*port);
        *port = NULL;
    }
    return error;
}

static bool is_inherited(const hywait_port *port)
{
    return port->generation != hywait__watcher_generation();
}

int hywait__port_check(const hywait_port *port)
{
    if (!port)
        return hywait__fail(EINVAL, "the port is NULL");
    return is_inherited(port) ? hywait__fail(EBADF, "the port belongs to the parent process") : 0;
}

int hywait__port_add(hywait_port *port, const struct hywait__target *target, uint64_t user_data,
                     hywait_ticket *ticket)
{
    struct record *record = malloc(sizeof *record);
    if (!record)
        return hywait__fail(ENOMEM, "no memory for an entry");
    *record = (struct record){{.sink = &port->sink}, user_data};

    hywait__lock(&port->lock);
    port->undelivered++;
    hywait__unlock(&port->lock);
    int error = port->own ? hywait__tracker_add(port->tracker, &record->entry, target, ticket)
                          : hywait__watcher_add(&record->entry, target, ticket, false);
    if (error) {
        free(record);
        hywait__lock(&port->lock);
        count_delivered(port);
        hywait__unlock(&port->lock);
    }
    return error;
}

int hywait_port_cancel(hywait_port *port, hywait_ticket ticket)
{
    int error = hywait__port_check(port);
    if (!error)
        error = hywait__tracker_cancel(port->tracker, &port->sink, ticket);
    if (!error && port->own) {
        hywait__lock(&port->lock);
        update_descriptor(port);
        hywait__unlock(&port->lock);
    }
    return error;
}

int hywait_port_drain(hywait_port *port, struct hywait_completion *completions, size_t capacity)
{
    int error = hywait__port_check(port);
    if (error)
        return error;
    if (!completions && capacity)
        return hywait__fail(EINVAL, "completions is NULL");
    serve_and_lock(port);
    size_t count = 0;
    struct hywait__entry *entry = TAILQ_FIRST(&port->ready);
    while (entry && count < capacity && count < INT_MAX) {
        struct record *record = HYWAIT__CONTAINER(entry, struct record, entry);
        completions[count++] = (struct hywait_completion){record->user_data, entry->status};
        TAILQ_REMOVE(&port->ready, entry, link);
        entry = TAILQ_NEXT(entry, link);
        free(record);
    }
    update_descriptor(port);
    hywait__unlock(&port->lock);
    return (int)count;
}

int hywait_port_fd(const hywait_port *port)
{
    int error = hywait__port_check(port);
    return error ? error : port->fd;
}

int64_t hywait_port_next_look(hywait_port *port)
{
    if (hywait__port_check(port))
        return HYWAIT_FOREVER;
    hywait__lock(&port->lock);
    int64_t when_ns = port->readable_ns;
    hywait__unlock(&port->lock);
    return when_ns;
}

void hywait_port_close(hywait_port *port)
{
    if (!port || is_inherited(port))
        return;
    hywait__lock(&port->lock);
    port->closing = true;
    hywait__unlock(&port->lock);
    hywait__tracker_close(port->tracker, &port->sink);
    hywait__lock(&port->lock);
    while (port->undelivered)
        hywait__condition_wait(&port->all_delivered, &port->lock, HYWAIT_FOREVER);
    hywait__unlock(&port->lock);
}

void hywait_port_destroy(hywait_port *port)
{
    if (!port)
        return;
    HYWAIT__NO_CANCEL;
    /* In a forked child the lists may be in mid-change, and their events are the parent's. */
    if (!is_inherited(port)) {
        struct hywait_completion dropped[64];
        hywait_port_close(port);
        while (hywait_port_drain(port, dropped, sizeof dropped / sizeof *dropped) > 0)
            continue;
        if (port->own)
            hywait__tracker_clear(port->tracker);
    }
    if (port->posts)
        hywait__poster_close(&port->poster);
    close(port->fd);
    if (is_inherited(port))
        free(port->own);
    else
        keep_tracker(port->own);
    free(port);
}
