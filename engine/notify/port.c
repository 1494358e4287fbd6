/*
 * A port is a sink that lists finished entries, or posts them into a ring, and a descriptor that
 * says when to drain. With the watcher that is an eventfd. A threadless port serves a tracker of
 * its own from inside its calls, and its descriptor is a timerfd, which unlike a loop's timeout has
 * no slack.
 */
#include "engine/core/wait.h"
#include "engine/notify/poster.h"
#include "engine/notify/watcher.h"
#include "engine/opencl/cl.h"
#include "engine/os/error.h"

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
    pthread_mutex_t serving; /* Taken before the port's lock, and held over calls to the driver. */
    struct hywait__tracker tracker;
};

struct hywait_port {
    struct hywait__sink sink;
    struct hywait__tracker *tracker;
    struct own_tracker *own; /* NULL unless threadless. */
    unsigned generation;
    int fd;

    pthread_mutex_t lock;
    pthread_cond_t all_delivered;
    size_t undelivered;
    struct hywait__entries ready;
    int64_t look_ns;     /* When a threadless port's tracker wants serving. */
    int64_t asked_ns;    /* The same, for changes that the pass in progress may have missed. */
    int64_t readable_ns; /* What the descriptor has been told. */
    bool closing;
    bool posts;
    struct hywait__poster poster;
};

static void update_descriptor(hywait_port *port)
{
    int64_t when_ns = TAILQ_EMPTY(&port->ready) ? port->look_ns : AT_ONCE;
    if (when_ns == port->readable_ns)
        return;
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
        pthread_cond_broadcast(&port->all_delivered);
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
    if (entry->event)
        hywait__cl.clReleaseEvent(entry->event);
    entry->event = NULL;

    pthread_mutex_lock(&port->lock);
    int error = port->posts ? hywait__post(&port->poster, record->user_data, entry->status) : 0;
    if (is_shortage(error) && !port->closing) {
        pthread_mutex_unlock(&port->lock);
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
    pthread_mutex_unlock(&port->lock);
    return true;
}

static int64_t next_look_ns(const struct hywait__tracker *tracker)
{
    int64_t when_ns = tracker->due_ns;
    for (size_t i = 0; i < tracker->watch_count; i++) {
        struct hywait__watch *watch = tracker->watches[i];
        when_ns = hywait__min(when_ns,
                              watch->status > CL_COMPLETE ? hywait__next_look_ns(watch) : AT_ONCE);
    }
    return when_ns <= hywait__now() ? AT_ONCE : when_ns;
}

/* Serves a threadless port's tracker. Either way, it returns with the port's lock held. */
static void serve_and_lock(hywait_port *port)
{
    /* The lock refuses its own holder, whom the driver has called back in mid-pass. */
    bool serves = port->own && pthread_mutex_lock(&port->own->serving) == 0;
    pthread_mutex_lock(&port->lock);
    if (!serves)
        return;
    port->asked_ns = HYWAIT_FOREVER;
    pthread_mutex_unlock(&port->lock);
    hywait__tracker_poll(port->tracker);
    int64_t look_ns = next_look_ns(port->tracker);
    pthread_mutex_lock(&port->lock);
    port->look_ns = hywait__min(look_ns, port->asked_ns);
    pthread_mutex_unlock(&port->own->serving);
}

static void on_change(struct hywait__tracker *tracker, int64_t by_ns)
{
    hywait_port *port = HYWAIT__CONTAINER(tracker, struct own_tracker, tracker)->port;
    pthread_mutex_lock(&port->lock);
    port->asked_ns = hywait__min(port->asked_ns, hywait__max(by_ns, AT_ONCE));
    port->look_ns = hywait__min(port->look_ns, port->asked_ns);
    update_descriptor(port);
    pthread_mutex_unlock(&port->lock);
}

static int create(bool threadless, hywait_port **created)
{
    if (!created)
        return hywait__fail(EINVAL, "port is NULL");
    *created = NULL;
    int fd = threadless ? timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)
                        : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fd < 0) {
        int error = errno;
        return hywait__fail(error, "cannot make the port's descriptor: %s", strerror(error));
    }
    hywait_port *port = malloc(sizeof *port);
    struct own_tracker *own = threadless ? malloc(sizeof *own) : NULL;
    if (!port || (threadless && !own)) {
        free(own);
        free(port);
        close(fd);
        return hywait__fail(ENOMEM, "no memory for a port");
    }
    *port = (hywait_port){.sink = {.deliver = deliver},
                          .tracker = own ? &own->tracker : hywait__watcher_tracker(),
                          .own = own,
                          .generation = hywait__watcher_generation(),
                          .fd = fd,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .all_delivered = PTHREAD_COND_INITIALIZER,
                          .ready = TAILQ_HEAD_INITIALIZER(port->ready),
                          .look_ns = HYWAIT_FOREVER,
                          .asked_ns = HYWAIT_FOREVER,
                          .readable_ns = HYWAIT_FOREVER};
    if (own) {
        own->port = port;
        own->serving = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
        hywait__tracker_init(&own->tracker, on_change);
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

static int check(const hywait_port *port)
{
    if (!port)
        return hywait__fail(EINVAL, "the port is NULL");
    return is_inherited(port) ? hywait__fail(EBADF, "the port belongs to the parent process") : 0;
}

int hywait_port_add(hywait_port *port, cl_event event, uint64_t user_data, hywait_ticket *ticket)
{
    int error = check(port);
    if (error)
        return error;
    if (!event)
        return hywait__fail(EINVAL, "the event is NULL");
    error = port->own ? 0 : hywait__watcher_start(false);
    if (error)
        return error;
    struct record *record = malloc(sizeof *record);
    if (!record)
        return hywait__fail(ENOMEM, "no memory for an entry");
    *record = (struct record){{.sink = &port->sink, .event = event}, user_data};

    pthread_mutex_lock(&port->lock);
    port->undelivered++;
    pthread_mutex_unlock(&port->lock);
    error = hywait__tracker_add(port->tracker, &record->entry, ticket);
    if (error) {
        free(record);
        pthread_mutex_lock(&port->lock);
        count_delivered(port);
        pthread_mutex_unlock(&port->lock);
    }
    return error;
}

int hywait_port_cancel(hywait_port *port, hywait_ticket ticket)
{
    int error = check(port);
    if (!error)
        error = hywait__tracker_cancel(port->tracker, &port->sink, ticket);
    if (!error && port->own) {
        pthread_mutex_lock(&port->lock);
        update_descriptor(port);
        pthread_mutex_unlock(&port->lock);
    }
    return error;
}

int hywait_port_drain(hywait_port *port, struct hywait_completion *completions, size_t capacity)
{
    int error = check(port);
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
    pthread_mutex_unlock(&port->lock);
    return (int)count;
}

int hywait_port_fd(const hywait_port *port)
{
    int error = check(port);
    return error ? error : port->fd;
}

int64_t hywait_port_next_look(hywait_port *port)
{
    if (check(port))
        return HYWAIT_FOREVER;
    pthread_mutex_lock(&port->lock);
    int64_t when_ns = port->readable_ns;
    pthread_mutex_unlock(&port->lock);
    return when_ns;
}

void hywait_port_close(hywait_port *port)
{
    if (!port || is_inherited(port))
        return;
    pthread_mutex_lock(&port->lock);
    port->closing = true;
    pthread_mutex_unlock(&port->lock);
    hywait__tracker_close(port->tracker, &port->sink);
    pthread_mutex_lock(&port->lock);
    while (port->undelivered)
        pthread_cond_wait(&port->all_delivered, &port->lock);
    pthread_mutex_unlock(&port->lock);
}

void hywait_port_destroy(hywait_port *port)
{
    if (!port)
        return;
    /* In a forked child the lists may be in mid-change, and their events are the parent's. */
    if (!is_inherited(port)) {
        struct hywait_completion dropped[64];
        hywait_port_close(port);
        while (hywait_port_drain(port, dropped, sizeof dropped / sizeof *dropped) > 0)
            continue;
        if (port->own)
            hywait__tracker_destroy(port->tracker);
    }
    if (port->posts)
        hywait__poster_close(&port->poster);
    close(port->fd);
    free(port->own);
    free(port);
}
