hywait(7)

# NAME

hywait - a library that waits for GPU work without burning a core

# SYNOPSIS

```
#include <hywait/hywait.h>

hywait_queue *queue;
hywait_attach(cl_queue, "balanced", &queue);
hywait_enqueue_kernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event);
hywait_wait(event, HYWAIT_FOREVER, NULL, &status);
hywait_detach(queue);
```

Build with *pkg-config --cflags --libs hywait*. In CMake, use
*find_package(hywait)* and link *hywait::hywait* or *hywait::static*.

# DESCRIPTION

Some GPU drivers spin for the whole of every wait. This library learns how
long each kernel takes, sleeps while its end is unlikely, and spins when it is
near. *hywait*(1) does the same for a program that you cannot change.

*hywait_attach*(3)
	Give a queue a policy, and describe its work.

*hywait_wait*(3)
	Wait for events or a queue, with a deadline and cancellation.

*hywait_cuda_attach*(3)
	The same for CUDA's streams and events.

*hywait_port_create*(3), *hywait_on_event*(3)
	Receive completions in an event loop, or as callbacks.

*hywait_feed*(3)
	Keep a device busy with little in flight.

*hywait_mailbox_open*(3)
	Exchange requests and replies with a resident kernel.

*hywait_queue_stats*(3), *hywait_trace_start*(3), *hywait_last_error*(3)
	See what happened.

*hywait-policy*(7), *hywait_register_policy*(3)
	Choose between CPU time and lateness, or write a policy.

# CONVENTIONS

Every function is thread-safe unless its page says otherwise. One that returns
*int* gives a negative errno value on failure. The library never prints or
aborts, and starts no thread until one is needed.

A structure that begins with _size_ has it set by the caller, so that it can grow
in later versions.

It needs Linux. It is linked to neither OpenCL nor CUDA, but finds each when it is
first used; if that fails, the call gives *-ELIBACC*.

# SEE ALSO

*hywait*(1)

The manual and the examples are in _share/doc/hywait_, under the same prefix.
