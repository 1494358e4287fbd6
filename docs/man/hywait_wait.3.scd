hywait_wait(3)

# NAME

hywait_wait, hywait_wait_all, hywait_wait_any, hywait_finish, hywait_after,
hywait_cancel_create, hywait_cancel_trigger, hywait_cancel_reset,
hywait_cancel_destroy - wait for OpenCL work

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_wait(cl_event event, int64_t deadline_ns,
        const struct hywait_options *options, cl_int *status);
int hywait_wait_all(size_t count, const cl_event *events,
        int64_t deadline_ns, const struct hywait_options *options,
        cl_int *statuses);
int hywait_wait_any(size_t count, const cl_event *events,
        int64_t deadline_ns, const struct hywait_options *options,
        size_t *index, cl_int *status);
int hywait_finish(hywait_queue *queue, int64_t deadline_ns,
        const struct hywait_options *options);

int64_t hywait_after(int64_t duration_ns);

int hywait_cancel_create(hywait_cancel **cancel);
void hywait_cancel_trigger(hywait_cancel *cancel);
void hywait_cancel_reset(hywait_cancel *cancel);
void hywait_cancel_destroy(hywait_cancel *cancel);
```

# DESCRIPTION

Each wait flushes what it must, waits under the policy of the event's queue, and
leaves memory as synchronised as the driver's own wait would.

*hywait_wait*() waits until one event is final, whether it succeeded or failed.
*hywait_wait_all*() waits for up to 1,048,576, of any queues and contexts.
*hywait_wait_any*() waits for the first of up to 16,384 to end, and gives its
_index_. *hywait_finish*() waits for all that was enqueued before the call.

An event's outcome is separate from the wait's. _status_, which may be NULL,
receives *CL_COMPLETE*, the driver's negative code, or a positive value while
the event is pending.

A deadline is a *CLOCK_MONOTONIC* time in nanoseconds, or *HYWAIT_FOREVER*.
*hywait_after*() gives the one that lies _duration_ns_ from now. One that has
passed, such as 0, polls once and returns. *hywait_finish*() may then take up to
200 us, to make sure that an idle queue is done.

_options_ may be NULL. Otherwise set its _size_ to *sizeof(struct
hywait_options)*. Its _policy_ replaces the queue's for this wait. Its _cancel_
is a token that ends the wait.

A token cancels every wait that names it, from *hywait_cancel_trigger*() until
*hywait_cancel_reset*(). A wait that is asleep is cancelled even if the reset
follows at once. The trigger is async-signal-safe. No wait may still name a token
that is destroyed.

# RETURN VALUE

The waits return 0 when the work is final, or else a negative errno value.

*-ETIMEDOUT*, *-ECANCELED*
	The deadline passed, or the token was triggered. The work goes on, and can
	be waited for again.

*-EINVAL*
	A bad argument, event or policy.

*-E2BIG*
	Too many events, or too long a policy.

*-ENOMEM*, *-EIO*
	Memory or threads ran out, or a call to the driver failed.

# SEE ALSO

*hywait*(7), *hywait_attach*(3), *hywait_last_error*(3)
