/* The ways by which programs reach CUDA's driver. */
#ifndef HYWAIT_TESTS_CUDA_ROUTES_H
#define HYWAIT_TESTS_CUDA_ROUTES_H

#include "engine/cuda/cuda_api.h"

#include <stdbool.h>

#define CUDA_POINTER(name, suffix, version, ...) CUresult (*name##suffix)(__VA_ARGS__);

struct cuda_calls {
    CUDA_CALLS(CUDA_POINTER)
};

/*
 * The route is "link", "dlsym" or "proc-address". With per_thread, the calls are those for which
 * the null stream is the thread's own. Exits with a message if a call cannot be reached.
 */
struct cuda_calls reach_cuda(const char *route, bool per_thread);
bool cuda_is_simulated(void);

#endif
