/* For tests that have the drop-in linked in, and so can see its records. */
#ifndef HYWAIT_TESTS_CUDA_LINKED_IN_H
#define HYWAIT_TESTS_CUDA_LINKED_IN_H

#include "tests/simgpu/cuda/fixture.h"
#include "tools/dropin/cuda/commands.h"
#include "tools/dropin/cuda/wrapped.h"

#include <dlfcn.h>

wrap_function hywait_cuda_wrap;

#define WRAPPED(name) \
    ((__typeof__(name) *)(void *)hywait_cuda_wrap(dlopen(HYWAIT__CU_DRIVER, RTLD_NOW), #name))

#ifdef __SANITIZE_THREAD__
#define RACES 200000 /* Its atomics are so slow that a race is soon met. */
#else
#define RACES 5000000
#endif

static inline void enqueue(CUstream stream)
{
    OK(WRAPPED(cuMemsetD32Async)(the.data, 0, WORDS, stream));
}

#endif
