/* The route to CUDA's driver. Nothing here initialises it. */
#ifndef HYWAIT_ENGINE_CUDA_LOADER_H
#define HYWAIT_ENGINE_CUDA_LOADER_H

#include "engine/cuda/cuda_api.h"

#define HYWAIT__CU_DRIVER "libcuda.so.1"
/* Under the drop-in, the driver's handle has a function of this name that gives the real one's. */
#define HYWAIT__CU_BENEATH "hywait_preload_driver"

#define HYWAIT__CU_MEMBER(name, suffix, ...) __typeof__(name##suffix) *name##suffix;

/* A call that the driver is too old for is NULL. Those that the engine makes are in CUDA 11. */
extern struct hywait__cu_calls {
    CUDA_CALLS(HYWAIT__CU_MEMBER)
} hywait__cu;

/* Fills in the calls, once, from this handle; or with NULL, from the driver by its name. */
int hywait__cu_load(void *driver);

#endif
