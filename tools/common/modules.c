#include "tools/common/modules.h"

#include <errno.h>
#include <error.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/text.h"

bool find_module(const char *name, char path[PATH_MAX])
{
    char executable[PATH_MAX];
    if (!realpath("/proc/self/exe", executable)) {
        error(0, errno, "cannot find this program through /proc/self/exe");
        return false;
    }
    const char *folder = dirname(executable);
    bool among_modules = strcmp(strrchr(folder, '/'), "/hywait") == 0;

    char expected[2 * PATH_MAX];
    snprintf(expected, sizeof expected, "%s/%s/%s", folder,
             among_modules ? "." : HYWAIT_MODULES_FROM_BIN, name);
    if (realpath(expected, path))
        return true;
    error(0, errno, "this installation lacks %s", text_make_printable(expected));
    return false;
}

bool find_launcher(char path[PATH_MAX])
{
    return find_module(HYWAIT_BIN_FROM_MODULES "/hywait", path);
}
