/* Rounds of short kernels and every kind of wait, in a seeded order. */
#ifndef HYWAIT_TESTS_SOAK_ROUNDS_H
#define HYWAIT_TESTS_SOAK_ROUNDS_H

#include "tests/support/rig.h"

void rounds_begin(const struct rig *opened);
int rounds_play_one(void); /* Returns how many events or queues it waited for. */
void rounds_end(void);

#endif
