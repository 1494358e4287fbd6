#include "tools/cli/modules.h"

#include <errno.h>
#include <error.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/common/text.h"

bool find_own_executable(char path[PATH_MAX])
{
    if (realpath("/proc/self/exe", path))
        return true;
    error(0, errno, "cannot find this program through /proc/self/exe");
    return false;
}

bool find_module(const char *name, char path[PATH_MAX])
{
    char executable[PATH_MAX];
    if (!find_own_executable(executable))
        return false;

    char expected[2 * PATH_MAX];
    snprintf(expected, sizeof expected, "%s/%s/%s", dirname(executable), HYWAIT_MODULES_FROM_BIN,
             name);
    if (realpath(expected, path))
        return true;
    error(0, errno, "this installation lacks %s", text_make_printable(expected));
    return false;
}
