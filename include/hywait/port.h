/* Completion ports: the ends of GPU events, for an event loop. Each API has its own call to add
 * one. */
#ifndef HYWAIT_PORT_H
#define HYWAIT_PORT_H

#include <hywait/queue.h>

/* Each limit holds for a threadless port alone, and for all other ports and callbacks together. */
#define HYWAIT_MAX_PENDING 4194304
/* In-order queues with entries pending, plus pending user events and out-of-order events. */
#define HYWAIT_MAX_WATCHED HYWAIT_MAX_ANY

/* The status of an entry that was cancelled. Its event is unaffected, and may still be running. */
#define HYWAIT_CANCELLED INT32_MIN

/* Names a pending entry, to cancel it. Never 0, and safe to use after the entry has completed. */
typedef uint64_t hywait_ticket;

typedef struct hywait_port hywait_port;

struct hywait_completion {
    uint64_t user_data;
    int32_t status; /* 0, the driver's negative code, or HYWAIT_CANCELLED. */
};

/* A port served by the process's watcher thread, which starts with the first entry. */
HYWAIT_API int hywait_port_create(hywait_port **port);

/* A port with no thread: hywait_port_drain polls the events, and may find none ended. */
HYWAIT_API int hywait_port_create_threadless(hywait_port **port);

/*
 * A port that posts each completion into the application's io_uring, as a CQE with the entry's
 * user_data and its status in res. It needs Linux 5.18, and fails with -EOPNOTSUPP before that.
 */
HYWAIT_API int hywait_port_create_uring(int ring_fd, hywait_port **port);

/* Completes an entry now, as HYWAIT_CANCELLED. -ENOENT if its event's own outcome came first. */
HYWAIT_API int hywait_port_cancel(hywait_port *port, hywait_ticket ticket);

/*
 * Takes up to capacity completions, oldest first, without blocking. Returns how many, or a negative
 * errno. Memory is as synchronised as after the driver's wait for each of their events.
 */
HYWAIT_API int hywait_port_drain(hywait_port *port, struct hywait_completion *completions,
                                 size_t capacity);

/* A descriptor that is readable while a drain is due, or a negative errno. Only poll it. */
HYWAIT_API int hywait_port_fd(const hywait_port *port);

/* When the descriptor will next be readable, as a deadline; HYWAIT_FOREVER if that is not known. */
HYWAIT_API int64_t hywait_port_next_look(hywait_port *port);

/*
 * Cancels every pending entry, and makes later adds fail with -ESHUTDOWN. On return every entry's
 * completion is there to be drained, or in the ring. Other threads may be using the port.
 */
HYWAIT_API void hywait_port_close(hywait_port *port);

/* Closes the port and frees it, with its descriptor and any completions that were not drained. */
HYWAIT_API void hywait_port_destroy(hywait_port *port);

#endif
