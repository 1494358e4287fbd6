/* Recording what the waits do, for Perfetto and for `hywait tune`. */
#ifndef HYWAIT_TRACE_H
#define HYWAIT_TRACE_H

#include <hywait/base.h>

#define HYWAIT_TRACE_VERSION 1
#define HYWAIT_MAX_TRACE_BYTES 268435456 /* Once a file is this large, records are dropped. */

/*
 * Starts to record every queue into a regular file, as Chrome trace JSON, replacing what it held.
 * Fails with -EALREADY if a trace is running, or -EBUSY if another process is writing the file.
 * HYWAIT_TRACE=FILE in the environment does the same at the first attach. A forked child does not
 * inherit the trace.
 */
HYWAIT_API int hywait_trace_start(const char *path);

/*
 * Completes the file, as the process's exit would. dropped, which may be NULL, receives how many
 * records were lost. Fails with -ENOENT if no trace is running, or with a failed write's error.
 */
HYWAIT_API int hywait_trace_stop(uint64_t *dropped);

#endif
