#include "tools/cli/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/cuda/loader.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"

#define VARIABLE "LD_PRELOAD"

/* A program may find the library by an rpath of its own, so the kernel's side counts too. */
static bool host_has_cuda(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || dlopen(HYWAIT__CU_DRIVER, RTLD_LAZY);
}

/* Last, as its calls go straight to the driver, past any library that is listed after it. */
static void append(const char *listed, const char *path)
{
    char *list;
    if (asprintf(&list, "%s%s%s", listed, *listed ? ":" : "", path) < 0 ||
        setenv(VARIABLE, list, 1) != 0)
        error(EXIT_FAILURE, errno, "cannot set " VARIABLE);
    free(list);
}

void preload_prepare(void)
{
    char path[PATH_MAX];
    const char *listed = getenv(VARIABLE);
    if ((listed && strstr(listed, MODULE_PRELOAD)) || !host_has_cuda() ||
        !find_module(MODULE_PRELOAD, path))
        return;
    if (strpbrk(path, ": "))
        error(0, 0,
              "hywait is not in CUDA's path, as " VARIABLE
              " cannot take %s: install hywait under a path with no space or ':'",
              text_make_printable(path));
    else
        append(listed ? listed : "", path);
}
