#include "engine/core/observer.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MODULE_PREFIX "/libhywait-"

static const struct hywait__observer *_Atomic own;

void hywait__become_drop_in(const struct hywait__observer *observer)
{
    own = observer;
}

bool hywait__is_drop_in(void)
{
    return own != NULL;
}

struct search {
    unsigned to_skip;
    char *path;
};

static int find_module(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct search *search = argument;
    (void)size;
    if (!strstr(object->dlpi_name, MODULE_PREFIX) || search->to_skip-- > 0)
        return 0;
    search->path = strdup(object->dlpi_name);
    return 1;
}

const struct hywait__observer *hywait__find_observer(void)
{
    const struct hywait__observer *found = own;
    /* A loader opens its layers privately, so each module must be asked. */
    for (unsigned i = 0; !found && secure_getenv(HYWAIT__REPORT_BUFFER_VARIABLE); i++) {
        struct search search = {.to_skip = i};
        if (!dl_iterate_phdr(find_module, &search) || !search.path)
            break;
        void *module = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        free(search.path);
        found = module ? dlsym(module, HYWAIT__OBSERVER_SYMBOL) : NULL;
        if (module && !found)
            dlclose(module);
    }
    return found;
}
