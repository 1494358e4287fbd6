/* The wrappers, and the two ways in which a program gets them: by name, and from the driver. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tools/dropin/cuda/call.h"
#include "tools/dropin/cuda/streams.h"
#include "tools/dropin/own_waits.h"

static call_handler get_proc_address;

#define NUMBER(name, ...) NUMBER_##name,
enum {
    WRAPPED_CALLS(NUMBER) WRAPPED_COUNT
};

static struct wrapped table[WRAPPED_COUNT];

#define WRAPPER(name, handler, ...)                                                   \
    static int wrap_##name(WORD_PARAMETERS)                                           \
    {                                                                                 \
        return (int)handler(&(struct call){&table[NUMBER_##name], {WORD_ARGUMENTS}}); \
    }
WRAPPED_CALLS(WRAPPER)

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

static void *_Atomic driver;
static bool is_ready;

static void start(void)
{
    HYWAIT__NO_CANCEL;
    int program_errno = errno;
    drop_in_start();
    is_ready = hywait__cu_load(driver) == 0;
    if (!is_ready)
        hywait__notice("CUDA is left to the driver: %s", hywait_last_error());
    for (struct wrapped *each = table; each < table + WRAPPED_COUNT; each++) {
        char name[64];
        snprintf(name, sizeof name, "(%.*s)", (int)strcspn(each->name, "_"), each->name);
        each->work_name = hywait__intern(name);
        bool is_needed = !strstr(each->name, "Query") || own_waits_are_watched();
        each->real = !is_needed ? NULL : (word_function)dlsym(driver, each->name);
    }
    kernels_start(driver);
    streams_start();
    dlerror();
    errno = program_errno;
}

__attribute__((visibility("default"))) wrap_function hywait_cuda_wrap;

word_function hywait_cuda_wrap(void *real_driver, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    driver = real_driver;
    pthread_once(&once, start);
    for (size_t i = 0; is_ready && i < WRAPPED_COUNT; i++)
        if (table[i].real && strcmp(table[i].name, name) == 0)
            return table[i].wrapper;
    return NULL;
}
