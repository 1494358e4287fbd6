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

*hywait_trace_start*() starts to record every queue into a regular file,
replacing what it held. The file is Chrome trace JSON, which Perfetto opens and
*hywait tune* replays. Once it reaches 256 MiB, records are dropped. A forked
child does not inherit the trace.

*HYWAIT_TRACE*=_file_ in the environment does the same at the first attach.

*hywait_trace_stop*() completes the file, as the process's exit would. _dropped_,
which may be NULL, receives how many records were lost.

# RETURN VALUE

0, or a negative errno value, such as that of a failed open or write.

*-EALREADY*
	A trace is running.

*-EBUSY*
	Another process is writing the file.

*-ENOENT*
	From *hywait_trace_stop*(): no trace is running.

# SEE ALSO

*hywait*(1), *hywait*(7)
