/* Atomic accesses that order nothing, and so cost no more than plain ones. */
#ifndef HYWAIT_ENGINE_OS_RELAXED_H
#define HYWAIT_ENGINE_OS_RELAXED_H

#include <stdatomic.h>

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

#endif
