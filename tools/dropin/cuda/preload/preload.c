/*
 * What LD_PRELOAD brings into every process. It needs only the C library, and does nothing until
 * the program reaches for CUDA.
 *
 * A program that is linked to the driver binds to the stubs here. One that opens the driver by
 * name, as the runtime does, is given an empty library that depends on this one and then on the
 * driver; so dlsym finds the stubs first, and all else in the driver.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/cuda/loader.h"
#include "tools/common/modules.h"
#include "tools/dropin/cuda/wrapped.h"

#define EXPORT __attribute__((visibility("default")))
#define DRIVER_STEM "libcuda.so"

typedef void *dlopen_function(const char *name, int flags);

static dlopen_function *next_dlopen(void)
{
    static dlopen_function *_Atomic next;
    if (!next)
        next = (dlopen_function *)dlsym(RTLD_NEXT, "dlopen");
    return next;
}

static const char *file_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static struct link_map *library_at(const void *address)
{
    struct link_map *library = NULL;
    return dladdr1(address, &(Dl_info){0}, (void **)&library, RTLD_DL_LINKMAP) ? library : NULL;
}

/* Gives its path too, which lasts, or NULL after a warning. */
static void *open_module(const char *name, const char **path)
{
    const char *own = library_at((const void *)open_module)->l_name;
    char *joined;
    if (asprintf(&joined, "%.*s%s", (int)(file_name(own) - own), own, name) < 0)
        return NULL;
    void *module = next_dlopen()(joined, RTLD_NOW);
    free(joined);
    struct link_map *library = NULL;
    if (!module || dlinfo(module, RTLD_DI_LINKMAP, (void *)&library) != 0) {
        dprintf(STDERR_FILENO, "hywait: CUDA is left to the driver: %s\n", dlerror());
        return NULL;
    }
    *path = library->l_name;
    return module;
}

EXPORT void *hywait_preload_driver(void);

void *hywait_preload_driver(void)
{
    return next_dlopen()(HYWAIT__CU_DRIVER, RTLD_NOW | RTLD_NOLOAD);
}

static int no_such_call(WORD_PARAMETERS)
{
    (void)(const uintptr_t[]){WORD_ARGUMENTS};
    return CUDA_ERROR_NOT_FOUND;
}

static word_function bind(word_function _Atomic *slot, const char *name)
{
    static atomic_bool lacks_layer;
    int program_errno = errno;
    const char *path;
    void *driver = hywait_preload_driver();
    void *layer = driver && !lacks_layer ? open_module(MODULE_LAYER, &path) : NULL;
    if (driver && !layer)
        lacks_layer = true;
    wrap_function *wrap = layer ? (wrap_function *)dlsym(layer, WRAP_FUNCTION) : NULL;
    word_function found = wrap ? wrap(driver, name) : NULL;
    if (!found)
        found = (word_function)dlsym(driver ? driver : RTLD_NEXT, name);
    *slot = found;
    errno = program_errno;
    return found ? found : no_such_call;
}

/* Each has a name of its own in C, as the driver's header declares the exported one. */
#define STUB(name, ...)                                              \
    EXPORT int stub_##name(WORD_PARAMETERS) __asm__(#name);          \
    int stub_##name(WORD_PARAMETERS)                                 \
    {                                                                \
        static word_function _Atomic slot;                           \
        word_function known = slot;                                  \
        return (known ? known : bind(&slot, #name))(WORD_ARGUMENTS); \
    }
EXPORTED_CALLS(STUB)

/* The first folder of the library's search path that has the file, to be freed; or NULL. */
static char *search(struct link_map *library, const char *name)
{
    Dl_serinfo size;
    Dl_serinfo *list =
        dlinfo(library, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : NULL;
    if (!list)
        return NULL;
    *list = size;
    char *path = NULL;
    unsigned count = dlinfo(library, RTLD_DI_SERINFO, list) == 0 ? list->dls_cnt : 0;
    for (const Dl_serpath *each = list->dls_serpath; !path && count--; each++) {
        if (asprintf(&path, "%s/%s", each->dls_name, name) < 0) {
            path = NULL;
        } else if (access(path, R_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(list);
    return path;
}

/* A caller with an rpath of its own may mean another file than the name would mean to us. */
static void *open_as_caller_would(struct link_map *caller, const char *name, int flags)
{
    void *driver = next_dlopen()(name, flags | RTLD_NOLOAD);
    if (driver || flags & RTLD_NOLOAD)
        return driver;
    char *theirs = caller && !strchr(name, '/') ? search(caller, name) : NULL;
    char *ours = theirs ? search(library_at((const void *)search), name) : NULL;
    bool differs = theirs && (!ours || strcmp(theirs, ours) != 0);
    driver = next_dlopen()(differs ? theirs : name, flags);
    free(theirs);
    free(ours);
    return driver;
}

/* Gives what to open in place of the driver, or NULL to open what the program asked for. */
__attribute__((noinline)) static const char *redirect(const char *name, int flags,
                                                      const void *call_site)
{
    struct link_map *caller = library_at(call_site);
    /* NVIDIA's other drivers, OpenCL's among them, build on CUDA's. */
    if (caller && (starts_with(file_name(caller->l_name), "libnvidia-") ||
                   starts_with(file_name(caller->l_name), DRIVER_STEM)))
        return NULL;
    void *driver = open_as_caller_would(caller, name, flags);
    const char *front = NULL;
    if (driver && driver == hywait_preload_driver())
        open_module(MODULE_CUDA_FRONT, &front);
    return front;
}

/* The loader searches the rpath of whoever called it, so this must end in a jump, not a call. */
EXPORT void *dlopen(const char *file, int mode)
{
    const char *front = file && starts_with(file_name(file), DRIVER_STEM)
                            ? redirect(file, mode, __builtin_return_address(0))
                            : NULL;
    return next_dlopen()(front ? front : file, mode);
}

/* AddressSanitizer would otherwise end a program of its own for not being the first library. */
EXPORT const char *asan_defaults(void) __asm__("__asan_default_options");

const char *asan_defaults(void)
{
    return "verify_asan_link_order=0";
}
