/*
 * The engine's hooks for tracing. A hook only copies numbers into a ring (trace_hooks.c,
 * trace_ring.c). A thread (trace.c) later turns them into text (trace_json.c) and appends that to
 * the file (trace_file.c).
 */
#ifndef HYWAIT_ENGINE_TRACE_TRACE_H
#define HYWAIT_ENGINE_TRACE_TRACE_H

#include "engine/core/watch.h"

#define HYWAIT__TRACE_VARIABLE "HYWAIT_TRACE"
/* Set by a launcher that has emptied the file: whatever is in it is then another process's. */
#define HYWAIT__TRACE_KEEP_VARIABLE "HYWAIT_TRACE_KEEP"

extern __attribute__((visibility("hidden"))) atomic_bool hywait__tracing;

static inline bool hywait__is_tracing(void)
{
    return __builtin_expect(atomic_load_explicit(&hywait__tracing, memory_order_relaxed), false);
}

/* Calls hywait__trace_HOOK. With no trace running, it costs one branch. */
#define HYWAIT__TRACE(hook, ...) \
    (hywait__is_tracing() ? hywait__trace_##hook(__VA_ARGS__) : (void)0)

/* These three are called with the queue's lock held. */
void hywait__trace_enqueue(const hywait_queue *queue, const struct hywait__command *command);
void hywait__trace_estimate(const struct hywait__watch *watch);
void hywait__trace_wait(const struct hywait__watch *watch);

/* Called before the watch has taken in the sleep. */
void hywait__trace_sleep(const struct hywait__watch *watch, int64_t from_ns, int64_t until_ns,
                         int64_t woke_ns);

/* A negative cold_ns means that none could be made. */
void hywait__trace_rehearsal(const struct hywait__watch *watch, int64_t cold_ns);

/* The beats of a spin make one record, which the thread's next sleep or stop_spin completes. */
void hywait__trace_spin(const struct hywait__watch *watch, int64_t now_ns);
void hywait__trace_stop_spin(int64_t now_ns);

/* Starts the trace that the environment asks for, once in each process. A failure is a notice. */
void hywait__trace_obey_environment(void);

/* Has the ring emptied soon, as it is filling up. */
void hywait__trace_hurry(void);

#endif
