hywait_port_create(3)

# NAME

hywait_port_create, hywait_port_create_threadless, hywait_port_create_uring,
hywait_port_add, hywait_port_cancel, hywait_port_drain, hywait_port_fd,
hywait_port_next_look, hywait_port_close, hywait_port_destroy - receive OpenCL
completions in an event loop

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_port_create(hywait_port **port);
int hywait_port_create_threadless(hywait_port **port);
int hywait_port_create_uring(int ring_fd, hywait_port **port);

int hywait_port_add(hywait_port *port, cl_event event,
                    uint64_t user_data, hywait_ticket *ticket);
int hywait_port_cancel(hywait_port *port, hywait_ticket ticket);
int hywait_port_drain(hywait_port *port,
        struct hywait_completion *completions, size_t capacity);

int hywait_port_fd(const hywait_port *port);
int64_t hywait_port_next_look(hywait_port *port);

void hywait_port_close(hywait_port *port);
void hywait_port_destroy(hywait_port *port);
```

# DESCRIPTION

A port collects the ends of events from any queue or context.
*hywait_port_create*() makes one that the process's watcher thread serves. A
threadless one polls its events only when it is drained. A port made by
*hywait_port_create_uring*() posts each completion into the application's
io_uring, as a CQE with the entry's _user_data_ and its status in _res_; that
needs Linux 5.18.

*hywait_port_add*() flushes the event's queue, retains the event and adds an
entry, which completes exactly once: with *CL_COMPLETE*, the driver's negative
code, or *HYWAIT_CANCELLED* after *hywait_port_cancel*(). _ticket_ may be NULL.

*hywait_port_fd*() gives a descriptor that is readable while a drain is due. Only
poll it. *hywait_port_next_look*() gives the time when it will next be readable,
or *HYWAIT_FOREVER* if that is not known.

*hywait_port_drain*() takes completions, oldest first, without blocking. Memory is
then as synchronised as after *clWaitForEvents*() on their events.

*hywait_port_close*() cancels every pending entry and refuses new ones; other
threads may be using the port. *hywait_port_destroy*() closes and frees it.

# RETURN VALUE

*hywait_port_drain*() returns how many it took, *hywait_port_fd*() the
descriptor, and the others 0. Errors are negative errno values.

*-ENOENT*
	The event's own outcome came before the cancellation.

*-ENOSPC*
	*HYWAIT_MAX_PENDING* or *HYWAIT_MAX_WATCHED* was reached.

*-ESHUTDOWN*
	The port is closed.

*-EOPNOTSUPP*
	This kernel cannot post into another ring.

# SEE ALSO

*hywait*(7), *hywait_on_event*(3), *epoll*(7), *io_uring*(7)
