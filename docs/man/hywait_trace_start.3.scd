hywait_trace_start(3)

# NAME

hywait_trace_start, hywait_trace_stop - record what the waits do

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_trace_start(const char *path);
int hywait_trace_stop(uint64_t *dropped);
```

# DESCRIPTION

*hywait_trace_start*() records each enqueue, estimate, sleep, spin and completion
of the process into the regular file at _path_, replacing what it held. The file
is Chrome trace JSON, for Perfetto and for *hywait tune*. A thread writes it four
times a second, and it is a whole document after each write.

*hywait_trace_stop*() completes the file, as the exit of the process would. If
_dropped_ is not NULL, it receives the number of records that were lost because
the writer fell behind or the file reached *HYWAIT_MAX_TRACE_BYTES*.

A forked child does not inherit the trace.

# ENVIRONMENT

*HYWAIT_TRACE*
	A file to trace into, from the first attach. If another process is writing
	it, the process ID is added to the name. A privileged process ignores this.

# RETURN VALUE

0, or a negative errno. *hywait_trace_start*() gives *-EALREADY* if a trace is
running, *-EBUSY* if another process is writing the file, *-ENXIO* if it is not a
regular file, or the error of opening it. *hywait_trace_stop*() gives *-ENOENT* if
no trace is running, or the error of a write that failed.

# SEE ALSO

*hywait*(1), *hywait*(7)
