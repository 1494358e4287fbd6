/* The core's hooks for tracing. A hook only copies numbers into the trace's ring. */
#ifndef HYWAIT_ENGINE_CORE_TRACE_HOOKS_H
#define HYWAIT_ENGINE_CORE_TRACE_HOOKS_H

#include "engine/core/queue.h"
#include "engine/model/sleep_cost.h"
#include "engine/trace/trace.h"

/* Calls hywait__trace_HOOK. With no trace running, it costs one branch. */
#define HYWAIT__TRACE(hook, ...) \
    (hywait__is_tracing() ? hywait__trace_##hook(__VA_ARGS__) : (void)0)

/* These three are called with the queue's lock held. */
void hywait__trace_enqueue(const hywait_queue *queue, const struct hywait__command *command);
void hywait__trace_estimate(const hywait_queue *queue, const struct hywait__outcome *outcome);
void hywait__trace_wait(const hywait_queue *queue, const struct hywait__outcome *outcome);

void hywait__trace_sleep(const hywait_queue *queue, const struct hywait__sleep *sleep,
                         int64_t cpu_ns);
void hywait__trace_warm_up(const hywait_queue *queue, int64_t cold_ns);

/* The turns of a spin make one record, which the thread's next sleep or stop_spin completes. */
void hywait__trace_spin(const hywait_queue *queue, int64_t wait_began_ns, int64_t now_ns);
void hywait__trace_stop_spin(int64_t now_ns);

#endif
