hywait_feed(3)

# NAME

hywait_feed - hold a producer until its queue needs more work

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_feed(hywait_queue *queue, int64_t deadline_ns,
                const struct hywait_options *options);
```

# DESCRIPTION

Call it after each kernel, or each repeated group of commands, that you enqueue.
It flushes as needed, and returns when the queue needs more. In flight are then
at most two such steps, or 5 ms of them, whichever is more, counting the one that
you enqueue next. _deadline_ns_ and _options_ are as in *hywait_wait*(3).

# RETURN VALUE

0, or a negative errno value.

*-ETIMEDOUT*, *-ECANCELED*
	The queue is still full. Call again without enqueuing.

*-EIO*
	The driver failed one of its markers.

*-EBUSY*
	Another thread is feeding the queue.

# SEE ALSO

*hywait*(7), *hywait_attach*(3)
