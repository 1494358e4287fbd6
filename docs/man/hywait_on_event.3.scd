hywait_on_event(3)

# NAME

hywait_on_event, hywait_on_queue, hywait_callback_cancel - run a function
promptly when OpenCL work ends

# SYNOPSIS

```
#include <hywait/hywait.h>

typedef void (*hywait_callback)(cl_event event, cl_int status, void *data);
typedef void (*hywait_destructor)(void *data);

int hywait_on_event(cl_event event, hywait_callback callback, void *data,
                    hywait_destructor destroy, hywait_ticket *ticket);
int hywait_on_queue(hywait_queue *queue, hywait_callback callback,
                    void *data, hywait_destructor destroy);
int hywait_callback_cancel(hywait_ticket ticket);
```

# DESCRIPTION

*hywait_on_event*() flushes the event's queue. _callback_ then runs exactly once,
and after it _destroy_; on error neither runs. _destroy_ and _ticket_ may be
NULL. The status is *CL_COMPLETE*, the driver's negative code, or
*HYWAIT_CANCELLED* after *hywait_callback_cancel*().

*hywait_on_queue*() runs _callback_ for each command that is enqueued or named
through _queue_ from then on. _destroy_ runs after *hywait_detach*(3) and the last
callback. If *hywait_enqueue_kernel*() enqueues its kernel but cannot arrange the
callback, it gives *-EINPROGRESS*. The kernel runs, its event must still be
released, and *hywait_name_work*() can ask for the callback again.

Callbacks run one at a time on a thread of the library's. They may call OpenCL
and hywait, and may block, though not until another callback has run.

# RETURN VALUE

0, or a negative errno value.

*-EEXIST*
	The queue has a callback already.

*-ENOENT*
	The event's own outcome came before the cancellation.

*-ENOSPC*
	Too many are pending.

# SEE ALSO

*hywait*(7), *hywait_port_create*(3)
