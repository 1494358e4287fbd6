/* A primary context on the simulated CUDA driver, with what most tests need in it. */
#ifndef HYWAIT_TESTS_SIMGPU_CUDA_FIXTURE_H
#define HYWAIT_TESTS_SIMGPU_CUDA_FIXTURE_H

#include "engine/cuda/cuda_api.h"
#include "tests/support/check.h"
#include "tools/simgpu/cuda/simcuda.h"

#define WORDS 8
#define BYTES (WORDS * sizeof(uint32_t))
#define OK(call) CHECK_EQUAL(call, CUDA_SUCCESS)

/* Checks a call's time in whole milliseconds, and how many of them it was on the CPU. */
#define CHECK_TAKES(call, ms, cpu_ms)                                 \
    do {                                                              \
        const int64_t start_ns = now_ns(), start_cpu_ns = cpu_ns();   \
        OK(call);                                                     \
        CHECK_EQUAL((now_ns() - start_ns + MS / 2) / MS, ms);         \
        CHECK_EQUAL((cpu_ns() - start_cpu_ns + MS / 2) / MS, cpu_ms); \
    } while (0)

struct fixture {
    const struct simgpu_control *sim;
    CUcontext context;
    CUmodule module;
    CUstream blocking, apart; /* The second is non-blocking. */
    CUevent event;
    CUdeviceptr data; /* Of WORDS, as is the pinned memory. */
    uint32_t *pinned;
};
extern struct fixture the;

void open_in_real_time(void);
void open_simulated(void);
/* Checks that nothing outlives the context. */
void close_fixture(void);

int64_t now_ns(void);
int64_t cpu_ns(void);
void sleep_for(int64_t duration_ns);

CUfunction kernel(const char *name);
CUresult busy(CUstream stream, int64_t duration_ns);
CUresult fail_after(CUstream stream, int64_t duration_ns);
/* Takes 1 ms, and appends a decimal digit to each word of the data. */
CUresult append(CUstream stream, unsigned digit);
uint32_t first_word(void); /* Once the context is idle. */
CUresult on_another_thread(CUresult (*call)(void));

#endif
