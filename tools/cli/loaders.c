#include "tools/cli/loaders.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/os/os.h"
#include "tools/common/child.h"

#define LIST_TIMEOUT_NS (10 * HYWAIT__SECOND)
#define LIST_BYTES 65536

/* A loader that has layers must hold the names of their variable and their entry point. */
static bool mentions_layers(const char *path)
{
    static const char variable[] = "OPENCL_LAYERS", entry[] = "clInitLayer";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (contents == MAP_FAILED)
        return false;
    bool found = memmem(contents, size, entry, sizeof entry - 1) &&
                 memmem(contents, size, variable, sizeof variable - 1);
    munmap(contents, size);
    return found;
}

static struct loader describe(const char *name, const char *path)
{
    struct loader loader = {0};
    snprintf(loader.name, sizeof loader.name, "%s", name);
    if (!path || !realpath(path, loader.path))
        *loader.path = '\0';

    /* Under another `hywait run`, the name leads to its front, which has a loader beside it. */
    char behind[2 * PATH_MAX] = "";
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash)
        snprintf(behind, sizeof behind, "%.*s/%s", (int)(slash - path), path,
                 HYWAIT_CAPABLE_LOADER);
    loader.has_layers = mentions_layers(loader.path) || mentions_layers(behind);
    return loader;
}

struct loader loader_by_name(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY);
    struct link_map *map = NULL;
    if (library)
        dlinfo(library, RTLD_DI_LINKMAP, &map);
    struct loader loader = describe(name, map ? map->l_name : NULL);
    if (library)
        dlclose(library);
    return loader;
}

static bool find_program(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return realpath(name, path);
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (access(candidate, X_OK) == 0)
            return realpath(candidate, path);
        at += length;
    }
    return false;
}

struct listing {
    char text[LIST_BYTES];
};

/* The dynamic linker lists the program's libraries without running it, and rejects a script. */
static void list_libraries(const void *program, void *result)
{
    struct listing *listing = result;
    Dl_info linker;
    (void)!freopen("/dev/null", "w", stderr);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number. */
    if (dladdr((void *)getauxval(AT_BASE), &linker))
        child_capture((const char *[]){linker.dli_fname, "--list", program, NULL}, NULL,
                      listing->text, sizeof listing->text, LIST_TIMEOUT_NS);
}

struct loader loader_of_program(const char *program)
{
    static struct listing listing;
    char path[PATH_MAX];
    *listing.text = '\0';
    if (find_program(program, path))
        child_call(list_libraries, path, &listing, sizeof listing, LIST_TIMEOUT_NS);

    /* The line is "\tNAME => PATH (ADDRESS)". */
    char *rest = strstr(listing.text, "\tlibOpenCL");
    char *line = rest ? strsep(&rest, "\n") + 1 : NULL;
    char *arrow = line ? strstr(line, " => ") : NULL, *address = arrow ? strrchr(arrow, '(') : NULL;
    if (!address)
        return describe(LOADER_SONAME, NULL);
    *arrow = address[-1] = '\0';
    return describe(line, arrow + strlen(" => "));
}

static struct loader loader_in(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, LOADER_SONAME);
    return describe(LOADER_SONAME, path);
}

/* The dynamic linker's own list: LD_LIBRARY_PATH, then the system's folders. */
static struct loader search_library_path(void)
{
    struct loader loader = {0};
    Dl_serinfo size, *folders = NULL;
    void *self = dlopen(NULL, RTLD_LAZY);
    if (dlinfo(self, RTLD_DI_SERINFOSIZE, &size) == 0 && (folders = malloc(size.dls_size))) {
        *folders = size;
        if (dlinfo(self, RTLD_DI_SERINFO, folders) == 0)
            for (unsigned i = 0; i < folders->dls_cnt && !loader.has_layers; i++)
                loader = loader_in(folders->dls_serpath[i].dls_name);
    }
    free(folders);
    return loader.has_layers ? loader : describe(LOADER_SONAME, NULL);
}

struct loader loader_with_layers(void)
{
    struct loader loader = loader_by_name(LOADER_SONAME);
    if (!loader.has_layers)
        loader = loader_by_name(LOADER_LINK_NAME);
    return loader.has_layers ? loader : search_library_path();
}
