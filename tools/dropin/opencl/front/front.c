/*
 * Stands in for a loader that has no layers, such as CUDA's, in front of an installed one that has.
 *
 * It has no OpenCL of its own: the dynamic linker finds each call in the loader that it depends on.
 * But that loader reads other variables and lists other platforms. So around the first call, and
 * only in this process, the environment names a folder of the drivers that the displaced loader
 * would have opened, in its order. A program that never used that loader is left as it was.
 */
#include <CL/cl.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_DRIVERS 64
#define EXPORT __attribute__((visibility("default")))
#define REAL(call) ((__typeof__(&(call)))dlsym(loader, #call))

struct drivers {
    char *names[MAX_DRIVERS];
    size_t count;
};

static void *loader;

/* The displaced loader skips a library that it has already opened. */
static void add_driver(struct drivers *drivers, const char *name)
{
    void *library = *name ? dlopen(name, RTLD_NOW) : NULL;
    for (size_t i = 0; library && i < drivers->count; i++)
        if (dlopen(drivers->names[i], RTLD_NOW | RTLD_NOLOAD) == library)
            return;
    char *copy = library && drivers->count < MAX_DRIVERS ? strdup(name) : NULL;
    if (copy)
        drivers->names[drivers->count++] = copy;
}

static void add_named_drivers(struct drivers *drivers)
{
    const char *variable = secure_getenv("OCL_ICD_FILENAMES");
    char *list = variable ? strdup(variable) : NULL;
    for (char *rest = list; rest;)
        add_driver(drivers, strsep(&rest, ":"));
    free(list);
}

static const char *next_icd_file(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, ".icd") == 0)
            return entry->d_name;
    }
    return NULL;
}

static void add_registered_drivers(struct drivers *drivers)
{
    const char *variable = secure_getenv("OCL_ICD_VENDORS");
    const char *vendors = variable ? variable : "/etc/OpenCL/vendors/";
    DIR *folder = opendir(vendors);
    for (const char *name; (name = next_icd_file(folder));) {
        char path[PATH_MAX], line[PATH_MAX];
        snprintf(path, sizeof path, "%s%s", vendors, name); /* Like it, we add no slash. */
        FILE *file = fopen(path, "re");
        if (file && fgets(line, sizeof line, file))
            add_driver(drivers, strtok_r(line, "\n", &(char *){NULL}) ? line : "");
        if (file)
            fclose(file);
    }
    if (folder)
        closedir(folder);
}

static bool write_file(DIR *folder, const char *name, const char *contents)
{
    int fd = openat(dirfd(folder), name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool written = fd >= 0 && dprintf(fd, "%s\n", contents) > 0;
    return fd >= 0 && close(fd) == 0 && written;
}

/* ocl-icd goes by the file system's order, so the files are filled once that is known. */
static bool fill_folder(DIR *folder, const struct drivers *drivers)
{
    char made[32];
    for (size_t i = 0; i < drivers->count; i++) {
        snprintf(made, sizeof made, "%02zu.icd", i);
        if (!write_file(folder, made, ""))
            return false;
    }
    rewinddir(folder);
    for (size_t i = 0; i < drivers->count; i++) {
        const char *name = next_icd_file(folder);
        if (!name || !write_file(folder, name, drivers->names[i]))
            return false;
    }
    return true;
}

static void remove_folder(DIR *folder, const char *path)
{
    rewinddir(folder);
    for (const char *name; (name = next_icd_file(folder));)
        unlinkat(dirfd(folder), name, 0);
    closedir(folder);
    rmdir(path);
}

/* Beside this library, whose folder the launcher made, or failing that in /tmp. */
static DIR *make_folder(char path[PATH_MAX])
{
    Dl_info self = {0};
    dladdr(&loader, &self);
    const char *const stems[] = {self.dli_fname, "/tmp/hywait"};
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++) {
        snprintf(path, PATH_MAX, "%s-vendors-XXXXXX", stems[i]);
        if (mkdtemp(path))
            return opendir(path);
    }
    return NULL;
}

static void start_loader_on(const char *vendors)
{
    const char *const changes[][2] = {{"OCL_ICD_VENDORS", vendors},
                                      {"OCL_ICD_PLATFORM_SORT", "none"}};
    const char *before[2];
    for (size_t i = 0; i < 2; i++) {
        before[i] = getenv(changes[i][0]); /* glibc never frees a value that is replaced. */
        setenv(changes[i][0], changes[i][1], 1);
    }
    REAL(clGetPlatformIDs)(0, NULL, &(cl_uint){0});
    for (size_t i = 0; i < 2; i++) {
        if (before[i])
            setenv(changes[i][0], before[i], 1);
        else
            unsetenv(changes[i][0]);
    }
}

static void start_loader(void)
{
    loader = dlopen(HYWAIT_CAPABLE_LOADER, RTLD_LAZY);
    struct drivers drivers = {0};
    add_named_drivers(&drivers);
    add_registered_drivers(&drivers);

    char path[PATH_MAX];
    DIR *folder = make_folder(path);
    if (folder && fill_folder(folder, &drivers)) {
        start_loader_on(path);
    } else {
        dprintf(STDERR_FILENO, "hywait: cannot write %s, so no platform is offered: %s\n", path,
                strerror(errno));
        start_loader_on("/dev/null"); /* Better than moving the program to another device. */
    }
    if (folder)
        remove_folder(folder, path);
    while (drivers.count)
        free(drivers.names[--drivers.count]);
}

static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local bool starting; /* A driver may call these names as it starts. */
    if (starting)
        return;
    starting = true;
    pthread_once(&once, start_loader);
    starting = false;
}

/* The calls that a program can make before it has any handle. */

EXPORT cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms,
                               cl_uint *num_platforms)
{
    start_once();
    return REAL(clGetPlatformIDs)(num_entries, platforms, num_platforms);
}

EXPORT cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name,
                                size_t param_value_size, void *param_value,
                                size_t *param_value_size_ret)
{
    start_once();
    return REAL(clGetPlatformInfo)(platform, param_name, param_value_size, param_value,
                                   param_value_size_ret);
}

EXPORT cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type,
                             cl_uint num_entries, cl_device_id *devices, cl_uint *num_devices)
{
    start_once();
    return REAL(clGetDeviceIDs)(platform, device_type, num_entries, devices, num_devices);
}

EXPORT cl_context clCreateContextFromType(const cl_context_properties *properties,
                                          cl_device_type device_type,
                                          void (*pfn_notify)(const char *, const void *, size_t,
                                                             void *),
                                          void *user_data, cl_int *errcode_ret)
{
    start_once();
    return REAL(clCreateContextFromType)(properties, device_type, pfn_notify, user_data,
                                         errcode_ret);
}

EXPORT void *clGetExtensionFunctionAddress(const char *func_name)
{
    start_once();
    return REAL(clGetExtensionFunctionAddress)(func_name);
}
