/*
 * What sleeping costs on this host, learned from the engine's own sleeps, by their length.
 *
 * All threads share the table without a lock. Two may update an entry at once and lose one of their
 * samples, which is harmless.
 */
#ifndef HYWAIT_ENGINE_MODEL_SLEEP_COST_H
#define HYWAIT_ENGINE_MODEL_SLEEP_COST_H

#include "engine/os/sleeper.h"

#include <hywait/policy.h>

/* A sleep that follows a much longer one behaves differently, so previous_ns matters. */
struct hywait_sleep_cost hywait__host_cost(double length_ns, int64_t previous_ns);

/* The longest sleep that wakes about as promptly as the shortest. */
int64_t hywait__host_shallow_ns(void);

/* Sleeps from now_ns to until_ns, learning from it. Returns the time of waking. */
int64_t hywait__host_sleep(struct hywait__sleeper *sleeper, bool in_ring, int64_t now_ns,
                           int64_t until_ns, int64_t previous_ns);

/* Records how much slower a driver's call was after a sleep of this length. */
void hywait__host_learn_cold(int64_t length_ns, int64_t cold_ns);

/* A wait spun because a sleep seemed too dear. Only a sleep can disprove that: lower the price. */
void hywait__host_doubt(void);

void hywait__host_forget(void);

#endif
