#include "engine/cuda/loader.h"

#include "engine/os/error.h"
#include "engine/os/lock.h"
#include "engine/os/process.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define FIND(name, suffix, ...) \
    found.name##suffix = (__typeof__(name##suffix) *)dlsym(driver, #name #suffix);

struct hywait__cu_calls hywait__cu;

static atomic_bool has_tried;

static void *open_driver(void)
{
    void *driver = dlopen(HYWAIT__CU_DRIVER, RTLD_NOW);
    void *(*beneath)(void) = driver ? (void *(*)(void))dlsym(driver, HYWAIT__CU_BENEATH) : NULL;
    return beneath ? beneath() : driver;
}

/* The lookups are outside the lock: a constructor that holds the loader's own may come here too. */
static void load(void *driver)
{
    static struct hywait__lock lock;
    HYWAIT__NO_CANCEL;
    struct hywait__cu_calls found = {0};
    if (driver) {
        CUDA_CALLS(FIND)
        dlerror(); /* The program must not find our misses there. */
    }
    hywait__lock(&lock);
    if (!has_tried)
        hywait__cu = found;
    has_tried = true;
    hywait__unlock(&lock);
}

int hywait__cu_load(void *driver)
{
    if (!has_tried)
        load(driver ? driver : open_driver());
    return hywait__cu.cuThreadExchangeStreamCaptureMode
               ? 0
               : hywait__fail(ELIBACC, "cannot load " HYWAIT__CU_DRIVER " of CUDA 11 or later");
}
