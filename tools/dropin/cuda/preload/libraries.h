/* What the preloaded library's files share. */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_PRELOAD_LIBRARIES_H
#define HYWAIT_TOOLS_DROPIN_CUDA_PRELOAD_LIBRARIES_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

extern const char *const stub_names[]; /* Ends with NULL. */

typedef void *dlopen_function(const char *name, int flags);
dlopen_function *next_dlopen(void);

static inline const char *file_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool names_driver(const char *path)
{
    return starts_with(file_name(path), "libcuda.so");
}

static inline struct link_map *library_at(const void *address)
{
    struct link_map *library = NULL;
    return dladdr1(address, &(Dl_info){0}, (void **)&library, RTLD_DL_LINKMAP) ? library : NULL;
}

#endif
