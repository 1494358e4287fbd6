/*
 * What LD_PRELOAD brings into every process. It needs only the C library, and does nothing until
 * the program reaches for CUDA.
 *
 * A program that is linked to the driver binds to the stubs here. One that opens the driver by
 * name, as the runtime does, is given an empty library that depends on this one and then on the
 * driver; so dlsym finds the stubs first, and all else in the driver.
 */
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/cuda/loader.h"
#include "tools/common/modules.h"
#include "tools/dropin/cuda/preload/libraries.h"
#include "tools/dropin/cuda/wrapped.h"

dlopen_function *next_dlopen(void)
{
    static dlopen_function *_Atomic next;
    if (!next)
        next = (dlopen_function *)dlsym(RTLD_NEXT, "dlopen");
    return next;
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

#define NUMBER(name, ...) NUMBER_##name,
enum {
    EXPORTED_CALLS(NUMBER) STUB_COUNT
};

#define NAME(name, ...) #name,
const char *const stub_names[] = {EXPORTED_CALLS(NAME) NULL};
static word_function _Atomic targets[STUB_COUNT];

/* All at once, as it takes the loader's lock, which a thread that waits for this one may hold. */
static void bind_all(void *driver)
{
    static atomic_bool lacks_layer;
    const char *path;
    void *layer = lacks_layer ? NULL : open_module(MODULE_LAYER, &path);
    lacks_layer = !layer;
    wrap_function *wrap = layer ? (wrap_function *)dlsym(layer, WRAP_FUNCTION) : NULL;
    for (int i = 0; i < STUB_COUNT; i++) {
        word_function found = wrap ? wrap(driver, stub_names[i]) : NULL;
        found = found ? found : (word_function)dlsym(driver, stub_names[i]);
        targets[i] = found ? found : no_such_call;
    }
}

/* With no driver yet, another library's function of this name may be about to load it. */
static word_function bind(int number)
{
    int program_errno = errno;
    void *driver = hywait_preload_driver();
    if (driver)
        bind_all(driver);
    word_function found =
        driver ? targets[number] : (word_function)dlsym(RTLD_NEXT, stub_names[number]);
    dlerror(); /* The program must not find our misses there. */
    errno = program_errno;
    return found ? found : no_such_call;
}

/*
 * The exported name has no size, so a program's copy of a variable of that name starts as zero.
 * The assembler would take a plain 0 to mean the stub's own size.
 */
#define STUB(name, ...)                                                                 \
    __attribute__((used)) static int stub_##name(WORD_PARAMETERS)                       \
    {                                                                                   \
        word_function known = targets[NUMBER_##name];                                   \
        return (known ? known : bind(NUMBER_##name))(WORD_ARGUMENTS);                   \
    }                                                                                   \
    __asm__(".globl " #name "; .set " #name ", stub_" #name "; .size " #name ", " #name \
            " - stub_" #name);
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
    if (caller &&
        (starts_with(file_name(caller->l_name), "libnvidia-") || names_driver(caller->l_name)))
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
    const char *front =
        file && names_driver(file) ? redirect(file, mode, __builtin_return_address(0)) : NULL;
    return next_dlopen()(front ? front : file, mode);
}

/* AddressSanitizer would otherwise end a program of its own for not being the first library. */
EXPORT const char *asan_defaults(void) __asm__("__asan_default_options");

const char *asan_defaults(void)
{
    return "verify_asan_link_order=0";
}
