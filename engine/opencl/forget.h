/* A fresh start, for tests and replay. */
#ifndef HYWAIT_ENGINE_OPENCL_FORGET_H
#define HYWAIT_ENGINE_OPENCL_FORGET_H

#include "engine/model/sleep_cost.h"
#include "engine/opencl/source.h"

/* Drops what was learned about drivers and the host. No wait may be in progress. */
static inline void hywait__forget(void)
{
    hywait__cl_forget_drivers();
    hywait__sleep_cost_forget();
}

#endif
