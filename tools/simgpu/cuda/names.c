/* Calls and errors by name. None of this needs cuInit. */
#include "tools/simgpu/cuda/driver.h"

#include <string.h>

#define FIRST_PER_THREAD_VERSION 7000

#define PLAIN(name, suffix, version, ...) {#name, version, (void *)name##suffix, NULL},
#define PTSZ(name, suffix, version, ...) \
    {#name, version, (void *)name##suffix, (void *)name##suffix##_ptsz},
#define PTDS(name, suffix, version, ...) \
    {#name, version, (void *)name##suffix, (void *)name##suffix##_ptds},

static const struct call {
    const char *name;
    int version;
    void *legacy, *per_thread;
} calls[] = {CUDA_PLAIN_CALLS(PLAIN) CUDA_PTSZ_CALLS(PTSZ) CUDA_PTDS_CALLS(PTDS)};

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CHECK_VALUE(name && address && version <= SIMCUDA_VERSION &&
                flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
                      version >= FIRST_PER_THREAD_VERSION;
    CUdriverProcAddressQueryResult lack = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *address = NULL;
    for (const struct call *call = calls; call < calls + SIM_COUNT(calls); call++) {
        if (strcmp(call->name, name) != 0)
            continue;
        lack = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (call->version <= version)
            *address = per_thread && call->per_thread ? call->per_thread : call->legacy;
    }
    if (status)
        *status = *address ? CU_GET_PROC_ADDRESS_SUCCESS : lack;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, uint64_t flags)
{
    TRY(cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#define NAME_OF(name, value) {name, #name},

CUresult cuGetErrorName(CUresult error, const char **name)
{
    static const struct {
        CUresult error;
        const char *name;
    } names[] = {CUDA_RESULTS(NAME_OF)};
    CHECK_VALUE(name);
    *name = NULL;
    for (size_t i = 0; i < SIM_COUNT(names); i++)
        if (names[i].error == error)
            *name = names[i].name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return cuGetErrorName(error, text);
}
