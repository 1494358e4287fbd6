#include "engine/cuda/loader.h"

#include "engine/os/error.h"
#include "engine/os/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#define FIND(name, suffix, ...) \
    hywait__cu.name##suffix = (__typeof__(name##suffix) *)dlsym(driver, #name #suffix);

struct hywait__cu_calls hywait__cu;

static void *_Atomic given;

static void *open_driver(void)
{
    void *driver = dlopen(HYWAIT__CU_DRIVER, RTLD_NOW);
    void *(*beneath)(void) = driver ? (void *(*)(void))dlsym(driver, HYWAIT__CU_BENEATH) : NULL;
    return beneath ? beneath() : driver;
}

static void load(void)
{
    HYWAIT__NO_CANCEL;
    void *driver = given ? given : open_driver();
    if (!driver)
        return;
    CUDA_CALLS(FIND)
    dlerror(); /* The program must not find our misses there. */
}

int hywait__cu_load(void *driver)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (driver)
        given = driver;
    pthread_once(&once, load);
    return hywait__cu.cuThreadExchangeStreamCaptureMode
               ? 0
               : hywait__fail(ELIBACC, "cannot load " HYWAIT__CU_DRIVER " of CUDA 11 or later");
}
