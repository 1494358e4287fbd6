/* Finding what is installed with the command, under any prefix or in the build tree. */
#ifndef HYWAIT_TOOLS_COMMON_MODULES_H
#define HYWAIT_TOOLS_COMMON_MODULES_H

#include <limits.h>
#include <stdbool.h>

#define MODULE_SIMGPU "libhywait-simgpu.so"
#define MODULE_SIMCUDA "simcuda/libcuda.so.1"
#define MODULE_LAYER "libhywait-layer.so"
#define MODULE_PRELOAD "libhywait-preload.so"
#define MODULE_CUDA_FRONT "libhywait-cuda-front.so"
#define MODULE_BENCH "hywait-bench"
#define MODULE_DOCTOR "hywait-doctor"
#define MODULE_SERVICE "hywait-service"
#define MODULE_TUNE "hywait-tune"

/* Each gives an absolute path, or prints why it cannot and returns false. */
bool find_module(const char *name, char path[PATH_MAX]);
bool find_launcher(char path[PATH_MAX]);

#endif
