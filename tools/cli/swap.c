#include "tools/cli/swap.h"

#include <errno.h>
#include <error.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/common/child.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/dropin/opencl/front/platforms.h"

#define MODULE_FRONT "libhywait-front.so"
#define FOLDER_BYTES 1024

struct listing {
    char text[16384];
    bool made, layered;
};

struct lister {
    const char *tool, *loader;
    const struct swap *swap;
    const char *folder; /* NULL to list what the program gets without hywait. */
};

void prepend_to_variable(const char *variable, const char *entry)
{
    const char *old = getenv(variable);
    char *list;
    if (asprintf(&list, "%s%s%s", entry, old && *old ? ":" : "", old ? old : "") < 0 ||
        setenv(variable, list, 1) != 0)
        error(EXIT_FAILURE, errno, "cannot set %s", variable);
    free(list);
}

static bool make_private_folder(const char *path)
{
    struct stat folder;
    mkdir(path, 0700);
    return lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           !(folder.st_mode & (S_IWGRP | S_IWOTH));
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = hywait__mix(hash, (unsigned char)*text++);
    return hash;
}

/* It outlives the launcher, which the program replaces, so equal swaps share one folder. */
static bool make_folder(const struct swap *swap, const char *target, char folder[FOLDER_BYTES])
{
    uint64_t hash = hash_text(hash_text(0, target), swap->capable.path);
    for (size_t i = 0; i < swap->count; i++)
        hash = hash_text(hash, swap->displaced[i].name);
    const char *const bases[] = {getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        /* The dynamic linker's lists have no way to quote these. */
        if (!bases[i] || *bases[i] != '/' || strpbrk(bases[i], ":; $"))
            continue;
        snprintf(folder, FOLDER_BYTES, "%.900s/hywait-%u-%016" PRIx64, bases[i], geteuid(), hash);
        if (make_private_folder(folder))
            return true;
    }
    return false;
}

static bool add_link(const char *folder, const char *name, const char *target)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return symlink(target, path) == 0 || errno == EEXIST;
}

static bool lay_out(const struct swap *swap, const char *target, char folder[FOLDER_BYTES])
{
    bool made = make_folder(swap, target, folder) &&
                add_link(folder, HYWAIT_CAPABLE_LOADER, swap->capable.path);
    for (size_t i = 0; made && i < swap->count; i++)
        made = add_link(folder, swap->displaced[i].name, target);
    if (!made)
        error(0, errno, "cannot make a private folder; set TMPDIR to one that you can write");
    return made;
}

static void apply(const struct swap *swap, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, LOADER_SONAME);
    prepend_to_variable("LD_LIBRARY_PATH", folder);
    if (swap->preload)
        prepend_to_variable("LD_PRELOAD", path);
}

static int list_platforms(int channel, const void *argument)
{
    const struct lister *lister = argument;
    static struct listing listing;
    if (lister->folder)
        apply(lister->swap, lister->folder);
    listing.made = child_capture((const char *[]){lister->tool, lister->loader, NULL}, NULL,
                                 listing.text, sizeof listing.text, PLATFORMS_TIMEOUT_NS) == 0;
    char *mark = strstr(listing.text, PLATFORMS_LAYERED);
    listing.layered = mark;
    if (mark)
        *mark = '\0';
    return child_send(channel, &listing, sizeof listing) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Side by side, since a GPU's driver takes a while to start. */
static void list_both(const struct lister listers[2], struct listing listings[2])
{
    struct child children[2];
    bool started[2];
    for (size_t i = 0; i < 2; i++)
        started[i] = child_start(&children[i], list_platforms, &listers[i]) == 0;
    for (size_t i = 0; i < 2; i++) {
        if (!started[i] || child_receive(children[i].channel, &listings[i], sizeof *listings,
                                         2 * PLATFORMS_TIMEOUT_NS))
            listings[i] = (struct listing){.made = false};
        if (started[i])
            child_finish(&children[i], 0);
    }
}

static bool keeps_platforms(const struct swap *swap, const char *tool, const char *folder,
                            struct listing listings[2])
{
    for (size_t i = 0; i < swap->count; i++) {
        const struct loader *displaced = &swap->displaced[i];
        if (i > 0 && strcmp(displaced->path, displaced[-1].path) == 0)
            continue;
        list_both((struct lister[]){{tool, displaced->path, swap, NULL},
                                    {tool, displaced->name, swap, folder}},
                  listings);
        if (!listings[0].made || !listings[1].made ||
            strcmp(listings[0].text, listings[1].text) != 0 ||
            (*listings[1].text && !listings[1].layered))
            return false;
    }
    return true;
}

static void print_listing(const char *heading, struct listing *listing)
{
    fprintf(stderr, "  %s%s\n", heading,
            !listing->made   ? " no list could be made"
            : *listing->text ? ""
                             : " no platform");
    for (char *rest = listing->text; rest && *rest;)
        fprintf(stderr, "    %s\n", text_make_printable(strsep(&rest, "\n")));
}

bool swap_loader(const struct swap *swap)
{
    static struct listing listings[2];
    char front[PATH_MAX], tool[PATH_MAX], folder[FOLDER_BYTES];
    if (!find_module(MODULE_FRONT, front) || !find_module(MODULE_PLATFORMS, tool))
        return false;
    /* The front follows the rules of CUDA's loader. An old ocl-icd needs no translation. */
    const char *const targets[] = {front, swap->capable.path};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        if (!lay_out(swap, targets[i], folder))
            return false;
        if (keeps_platforms(swap, tool, folder, listings)) {
            apply(swap, folder);
            return true;
        }
    }
    error(0, 0,
          "a loader with layers was tried, but it does not give the same platforms with hywait");
    print_listing("as it is:", &listings[0]);
    print_listing("with that loader:", &listings[1]);
    return false;
}
