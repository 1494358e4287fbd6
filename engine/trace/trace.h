/*
 * The trace. The core's hooks copy numbers into a ring (ring.c). A thread (trace.c) later turns
 * them into text (json.c) and appends that to the file (file.c).
 */
#ifndef HYWAIT_ENGINE_TRACE_TRACE_H
#define HYWAIT_ENGINE_TRACE_TRACE_H

#include <hywait/trace.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define HYWAIT__TRACE_VARIABLE "HYWAIT_TRACE"
/* Set by a launcher that has emptied the file: whatever is in it is then another process's. */
#define HYWAIT__TRACE_KEEP_VARIABLE "HYWAIT_TRACE_KEEP"

extern __attribute__((visibility("hidden"))) atomic_bool hywait__tracing;

static inline bool hywait__is_tracing(void)
{
    return __builtin_expect(atomic_load_explicit(&hywait__tracing, memory_order_relaxed), false);
}

/* Starts the trace that the environment asks for, once in each process. A failure is a notice. */
void hywait__trace_obey_environment(void);

/* As hywait_trace_start, but with a length the trace stops by itself, and is kept small. */
int hywait__trace_for(const char *path, int64_t length_ns);

/* Call after adding a record: starts the writer if it has left, and hurries it if the ring fills.
 */
void hywait__trace_attend(void);

#endif
