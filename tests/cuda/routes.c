#include "tests/cuda/routes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_PER_THREAD_VERSION 7000

#ifdef LINKS_CUDA
#define EXPORT(symbol) ((struct export){#symbol, (void *)(symbol)})
#else
#define EXPORT(symbol) ((struct export){#symbol, NULL})
#endif

struct export
{
    const char *name;
    void *linked;
};

static void *open_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return driver;
}

/* As the CUDA runtime does it. */
static void *ask_driver(const char *name, int version, bool per_thread)
{
    __typeof__(cuGetProcAddress_v2) *ask = dlsym(open_driver(), "cuGetProcAddress_v2");
    void *address = NULL;
    if (per_thread && version < FIRST_PER_THREAD_VERSION)
        version = FIRST_PER_THREAD_VERSION;
    if (ask)
        ask(name, &address, version, per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0,
            NULL);
    return address;
}

static void *reach(const char *route, const char *name, int version, bool per_thread,
                   struct export export)
{
    void *address = NULL;
    if (strcmp(route, "link") == 0)
        address = export.linked;
    else if (strcmp(route, "dlsym") == 0)
        address = dlsym(open_driver(), export.name);
    else if (strcmp(route, "proc-address") == 0)
        address = ask_driver(name, version, per_thread);
    if (!address) {
        fprintf(stderr, "cannot reach %s by the route \"%s\"\n", export.name, route);
        exit(EXIT_FAILURE);
    }
    return address;
}

#define PLAIN(name, suffix, version, ...) \
    calls.name##suffix = reach(route, #name, version, false, EXPORT(name##suffix));
#define PTSZ(name, suffix, version, ...) \
    calls.name##suffix = reach(route, #name, version, true, EXPORT(name##suffix##_ptsz));
#define PTDS(name, suffix, version, ...) \
    calls.name##suffix = reach(route, #name, version, true, EXPORT(name##suffix##_ptds));

struct cuda_calls reach_cuda(const char *route, bool per_thread)
{
    struct cuda_calls calls;
    CUDA_CALLS(PLAIN)
    if (per_thread) {
        CUDA_PTSZ_CALLS(PTSZ)
        CUDA_PTDS_CALLS(PTDS)
    }
    return calls;
}

bool cuda_is_simulated(void)
{
    return dlsym(open_driver(), "simcuda_control") != NULL;
}
