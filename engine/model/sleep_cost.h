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
struct hywait_sleep_cost hywait__sleep_cost(double length_ns, int64_t previous_ns);

/* Longer sleeps may let the core go cold: KVM polls for 200 us before it gives a core away. */
#define HYWAIT__SHALLOW_NS (198 * HYWAIT__US)

struct hywait__sleep {
    enum hywait_mechanism mechanism;
    int64_t from_ns, until_ns;
    int64_t previous_ns; /* The length of the wait's sleep before it, or 0. */
    int64_t woke_ns;
};

/* Takes the sleep, learns from it, and fills in woke_ns. */
void hywait__sleep_and_learn(struct hywait__sleeper *sleeper, struct hywait__sleep *sleep);

/* Records how much slower a driver's call was after a sleep of this length. */
void hywait__sleep_cost_learn_cold(int64_t length_ns, int64_t cold_ns);

/* A wait spun because a sleep seemed too dear. Only a sleep can disprove that: lower the price. */
void hywait__sleep_cost_doubt(void);

/* A wait spun for much of its time. What a busy host once taught must not keep it so. */
void hywait__sleep_cost_note_spin(int64_t spun_ns, double price);

void hywait__sleep_cost_forget(void);

#endif
