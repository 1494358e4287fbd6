/* Whether a spin would take CPU time that something else needs. */
#ifndef HYWAIT_ENGINE_OS_PRESSURE_H
#define HYWAIT_ENGINE_OS_PRESSURE_H

#include <stdbool.h>
#include <stdint.h>

/* The tightest CPU quota of the process's cgroups, in cores; or 0. It is read once. */
double hywait__cpu_quota(void);

/* True while the process is using most of its quota. */
bool hywait__quota_is_tight(int64_t now_ns);

/* True while more threads wait than the host has cores, and the process keeps those busy. */
bool hywait__waiters_outnumber_cores(int64_t now_ns);

/*
 * This thread was kept off its core for so long, in a spin or at the end of a sleep. True if that
 * is put down to a rival.
 */
bool hywait__note_delay(int64_t now_ns, int64_t delay_ns);

/* True while such delays are frequent, so that other work must want this thread's core. */
bool hywait__core_is_contended(int64_t now_ns);

/*
 * Whether the first caller had a large timer slack, as a whole service can be given. Late sleeps
 * are no guide: a busy host causes them too.
 */
bool hywait__futex_is_coarse(void);

#endif
