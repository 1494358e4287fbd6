/*
 * A library that loads the driver itself, and has names of its own that are also the driver's:
 * two pointers and a function.
 */
#include "tests/cuda/namesake.h"

#include <dlfcn.h>
#include <stddef.h>

int (*cuStreamSynchronize)(void *stream);

static int answer_unloaded(void *stream)
{
    (void)stream;
    return OWN_RESULT;
}

int (*cuStreamQuery)(void *stream) = answer_unloaded;

static void *find(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

int cuCtxSynchronize(void)
{
    return find("cuCtxSynchronize") ? OWN_RESULT : 0;
}

void load_driver(void)
{
    cuStreamSynchronize = (int (*)(void *))find("cuStreamSynchronize");
}
