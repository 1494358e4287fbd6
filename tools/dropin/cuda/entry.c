/* The wrappers, and the two ways in which a program gets them: by name, and from the driver. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "tools/dropin/cuda/call.h"
#include "tools/dropin/cuda/fast_path.h"
#include "tools/dropin/own_waits.h"

static call_handler get_proc_address;

#define NUMBER(name, ...) NUMBER_##name,
enum {
    WRAPPED_CALLS(NUMBER) WRAPPED_COUNT
};

static struct wrapped table[WRAPPED_COUNT];
static atomic_bool has_started;
static bool is_ready;

/* The preload orders a wrapper's first use after the start, but ThreadSanitizer cannot see that. */
static inline const struct wrapped *row(int number)
{
#ifdef __SANITIZE_THREAD__
    (void)atomic_load(&has_started);
#endif
    return &table[number];
}

#define WRAPPER(name, handler, ...)                                                \
    static int wrap_##name(WORD_PARAMETERS)                                        \
    {                                                                              \
        return (int)handler(&(struct call){row(NUMBER_##name), {WORD_ARGUMENTS}}); \
    }
OTHER_CALLS(WRAPPER)
UNEXPORTED_CALLS(WRAPPER)

/* A launch names its stream in an argument, or else in the configuration that is its first. */
static inline bool is_fast(const uintptr_t *words, int stream_at, bool per_thread)
{
    // NOLINTBEGIN(performance-no-int-to-ptr)
    if (stream_at != NONE)
        return fast_path_takes(stream_meant((CUstream)words[stream_at], per_thread));
    const CUlaunchConfig *config = (const CUlaunchConfig *)words[0];
    // NOLINTEND(performance-no-int-to-ptr)
    return config && fast_path_takes(stream_meant(config->hStream, per_thread));
}

#define LAUNCH_WRAPPER(name, handler, stream, size, per_thread)                    \
    HYWAIT__HOT static int wrap_##name(WORD_PARAMETERS)                            \
    {                                                                              \
        if (is_fast((const uintptr_t[]){WORD_ARGUMENTS}, stream, per_thread))      \
            return row(NUMBER_##name)->real(WORD_ARGUMENTS);                       \
        return (int)handler(&(struct call){row(NUMBER_##name), {WORD_ARGUMENTS}}); \
    }
KERNEL_LAUNCHES(LAUNCH_WRAPPER)

#define ROW(name, handler, stream, size, per_thread) \
    {#name, wrap_##name, stream, size, per_thread, NULL, NULL},
static struct wrapped table[WRAPPED_COUNT] = {WRAPPED_CALLS(ROW)};

/* The driver picks among a name's versions and twins, so only its answer says which is meant. */
static CUresult get_proc_address(const struct call *call)
{
    CUresult result = call_driver(call);
    word_function *address = call_pointer(call, 1);
    for (size_t i = 0; result == CUDA_SUCCESS && *address && i < WRAPPED_COUNT; i++)
        if (*address == table[i].real)
            *address = table[i].wrapper;
    return result;
}

static void fill_table(const word_function *found)
{
    for (size_t i = 0; i < WRAPPED_COUNT; i++) {
        char name[64];
        snprintf(name, sizeof name, "(%.*s)", (int)strcspn(table[i].name, "_"), table[i].name);
        table[i].work_name = hywait__intern(name);
        bool is_needed = !strstr(table[i].name, "Query") || own_waits_are_watched();
        table[i].real = is_needed ? found[i] : NULL;
    }
}

/* The lookups are outside the lock: a constructor that holds the loader's own may come here too. */
static void start(void *driver)
{
    static struct hywait__lock lock;
    HYWAIT__NO_CANCEL;
    bool is_loaded = hywait__cu_load(driver) == 0;
    word_function found[WRAPPED_COUNT];
    for (size_t i = 0; i < WRAPPED_COUNT; i++)
        found[i] = (word_function)dlsym(driver, table[i].name);
    struct kernel_calls kernel_calls = kernels_look_up(driver);
    drop_in_start();

    hywait__lock(&lock);
    if (!has_started) {
        if (!is_loaded)
            hywait__notice("CUDA is left to the driver: %s", hywait_last_error());
        fill_table(found);
        kernels_start(kernel_calls);
        streams_start();
        is_ready = is_loaded;
        has_started = true;
    }
    hywait__unlock(&lock);
}

__attribute__((visibility("default"))) wrap_function hywait_cuda_wrap;

word_function hywait_cuda_wrap(void *driver, const char *name)
{
    if (!has_started)
        start(driver);
    for (size_t i = 0; is_ready && i < WRAPPED_COUNT; i++)
        if (table[i].real && strcmp(table[i].name, name) == 0)
            return table[i].wrapper;
    return NULL;
}
