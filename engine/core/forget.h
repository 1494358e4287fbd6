/* A fresh start, for tests and replay. */
#ifndef HYWAIT_ENGINE_CORE_FORGET_H
#define HYWAIT_ENGINE_CORE_FORGET_H

#include "engine/model/sleep_cost.h"
#include "engine/opencl/driver.h"

/* Drops what was learned about drivers and the host. No wait may be in progress. */
static inline void hywait__forget(void)
{
    hywait__drivers_forget();
    hywait__host_forget();
}

#endif
