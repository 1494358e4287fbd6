/* Controlling the simulated libcuda.so.1. See docs/simulated-gpu.md. */
#ifndef HYWAIT_TOOLS_SIMGPU_CUDA_SIMCUDA_H
#define HYWAIT_TOOLS_SIMGPU_CUDA_SIMCUDA_H

#include "tools/simgpu/simgpu.h"

#define SIMCUDA_GET_CONTROL "simcuda_control" /* For dlsym; NVIDIA's driver lacks it. */
#define SIMCUDA_VERSION 13000
#define SIMCUDA_QUEUE_DEPTH 1020

/* It does not initialise CUDA. Its end_ns takes a CUevent, cast to cl_event. */
__attribute__((visibility("default"))) const struct simgpu_control *simcuda_control(void);

#endif
