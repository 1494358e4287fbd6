hywait_mailbox_open(3)

# NAME

hywait_mailbox_open, hywait_mailbox_build, hywait_mailbox_source,
hywait_mailbox_post, hywait_mailbox_wait, hywait_port_add_reply,
hywait_mailbox_start, hywait_mailbox_stop, hywait_mailbox_get_stats, hywait_mailbox_close - exchange
requests and replies with a resident kernel

# SYNOPSIS

```
#include <hywait/hywait.h>

const char *hywait_mailbox_source(void);
int hywait_mailbox_build(hywait_queue *queue, const char *source,
        const char *options, cl_program *program);
int hywait_mailbox_open(hywait_queue *queue, cl_kernel kernel,
        const struct hywait_mailbox_config *config, int64_t deadline_ns,
        hywait_mailbox **mailbox);

int hywait_mailbox_post(hywait_mailbox *mailbox, const void *request,
        size_t size);
int hywait_mailbox_wait(hywait_mailbox *mailbox, void *reply,
        size_t capacity, size_t *size, int64_t deadline_ns,
        hywait_cancel *cancel);
int hywait_port_add_reply(hywait_port *port, hywait_mailbox *mailbox,
        uint64_t user_data, hywait_ticket *ticket);

int hywait_mailbox_start(hywait_mailbox *mailbox);
int hywait_mailbox_stop(hywait_mailbox *mailbox, int64_t deadline_ns);
int hywait_mailbox_get_stats(const hywait_mailbox *mailbox,
        struct hywait_mailbox_stats *stats);
int hywait_mailbox_close(hywait_mailbox *mailbox, int64_t deadline_ns);
```

# DESCRIPTION

A mailbox carries messages of up to 4,096 bytes through memory that the host and
a running kernel share. One thread uses it at a time. A request is outstanding
from its post until its reply is taken. Each is served exactly once, in order.

The kernel's side is the OpenCL C header _hywait/mailbox.cl_, which opens with an
example. *hywait_mailbox_source*() gives its text, and *hywait_mailbox_build*()
builds _source_ with it in front.

*hywait_mailbox_open*() takes a kernel whose arguments after the first are set,
and runs it once to prove that the shared memory works. _config_ may be NULL.
Otherwise set its _size_, and leave zero for a default:

_work_items_
	The size of the kernel's one work-group: 1.

_idle_ns_
	The kernel leaves after so long without a request: 100 ms.

_max_age_ns_
	It also leaves, between requests, at this age: 1 s.

_max_outstanding_
	How many requests may be outstanding, up to 64: 1.

*hywait_mailbox_post*() sends a request, launching the kernel if it has left.
*hywait_mailbox_wait*() takes the oldest reply, waiting under the queue's policy.
_size_ and _cancel_ may be NULL.

*hywait_port_add_reply*() adds an entry to a port, for the request that was
posted last. It completes with 0 once that reply and all earlier ones can be
taken with a deadline of 0; with a negative OpenCL code if the kernel is dead or
cannot be launched; or with *HYWAIT_CANCELLED* if the mailbox is closed first.
_ticket_ may be NULL. The port's thread may launch the kernel, so leave its
arguments alone while requests are outstanding.

*hywait_mailbox_start*() launches the kernel ahead of a request.
*hywait_mailbox_stop*() asks it to leave and waits until it has; until then,
later commands on an in-order queue wait. *hywait_mailbox_get_stats*() counts
exchanges, launches and slow waits.

*hywait_mailbox_close*() stops the kernel and frees the mailbox, whatever it
returns.

# RETURN VALUE

0, or a negative errno value.

*-ENOTSUP*
	The device has neither fine-grained SVM atomics nor working NVIDIA
	host-located buffers. Using the latter is outside the OpenCL specification.

*-ENOEXEC*
	The source does not compile. *hywait_last_error*(3) quotes the log.

*-ETIMEDOUT*, *-ECANCELED*
	After a wait, the request is still outstanding: wait again.

*-EMSGSIZE*
	The request is too large; or the reply exceeds _capacity_, and is kept.

*-EBUSY*
	A post found _max_outstanding_ requests outstanding, or a stop found any.

*-EINVAL*
	An argument is wrong; or there is no request to wait for, or to add.

*-EPROTO*
	The kernel gave the request no valid reply.

*-EPIPE*
	The kernel is dead. Close the mailbox.

# SEE ALSO

*hywait*(7), *hywait_attach*(3), *hywait_port_create*(3)
