#include "tools/cli/route.h"

#include <dlfcn.h>
#include <error.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/swap.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/dropin/settings.h"

#define LAYERS_VARIABLE "OPENCL_LAYERS"

/* A loader drops, without a word, a layer that it cannot open. */
static bool layer_is_usable(char *path)
{
    if (strchr(path, ':')) {
        error(0, 0, "a loader cannot take %s: install hywait under a path with no ':'",
              text_make_printable(path));
        return false;
    }
    if (dlopen(path, RTLD_NOW))
        return true;
    error(0, 0, "the layer does not load: %s", text_make_printable(dlerror()));
    return false;
}

/* First is innermost, so other layers see the program's calls and not hywait's polling. */
static bool list_layer(void)
{
    char path[PATH_MAX];
    if (!find_module(MODULE_LAYER, path) || !layer_is_usable(path))
        return false;
    const char *listed = getenv(LAYERS_VARIABLE);
    if (!listed || !strstr(listed, path))
        prepend_to_variable(LAYERS_VARIABLE, path);
    listed = getenv(LAYERS_VARIABLE);
    if (listed && strchr(listed, ':'))
        setenv(LAYERS_COPY_VARIABLE, listed, 1);
    return true;
}

static void explain_block(struct route route, const char *remedy)
{
    error(0, 0,
          "hywait is not in the path, and will handle no wait: the OpenCL loader %s has no "
          "support for layers.\nTo mend it, %s.",
          text_make_printable(route.lacking.path), remedy);
}

struct route route_prepare(const char *program)
{
    struct route route = {.outcome = ROUTE_BLOCKED};
    if (!list_layer())
        return route;

    struct loader usual = loader_by_name(LOADER_SONAME), other = loader_by_name(LOADER_LINK_NAME);
    struct loader linked = program ? loader_of_program(program) : (struct loader){0};
    bool is_own = *linked.path && strcmp(linked.path, usual.path) != 0;
    /* A loader that the program brings along matters only if it lacks layers. */
    bool own_lacks = is_own && loader_lacks_layers(&linked);
    struct loader displaced[2];
    struct swap swap = {.displaced = displaced,
                        .preload = own_lacks && strcmp(linked.name, LOADER_SONAME) == 0};
    if (own_lacks || (!is_own && loader_lacks_layers(&usual)))
        displaced[swap.count++] = own_lacks ? linked : usual;
    if (!is_own && loader_lacks_layers(&other))
        displaced[swap.count++] = other;
    if (!swap.count)
        return (struct route){.outcome = ROUTE_DIRECT};

    route.lacking = displaced[0];
    route.capable = swap.capable = loader_with_layers();
    if (own_lacks && !swap.preload)
        explain_block(route, "replace that file with ocl-icd 2.3 or later");
    else if (!route.capable.has_layers)
        explain_block(route, "install ocl-icd 2.3 or later (on Debian, ocl-icd-libopencl1)");
    else if (!swap_loader(&swap))
        explain_block(route,
                      "register each driver with an .icd file in /etc/OpenCL/vendors, or put "
                      "the folder of a loader with layers first on LD_LIBRARY_PATH");
    else
        route.outcome = ROUTE_SWAPPED;
    return route;
}
