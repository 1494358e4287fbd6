#include "tools/common/plugin.h"

#include <hywait/policy.h>

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "engine/os/error.h"

const char *plugin_load(const char *path)
{
    char resolved[PATH_MAX]; /* dlopen would not look for a bare name in the current folder. */
    void *plugin = dlopen(realpath(path, resolved) ? resolved : path, RTLD_NOW | RTLD_LOCAL);
    const struct hywait_policy *policy = plugin ? dlsym(plugin, "hywait_plugin") : NULL;
    if (!plugin)
        (void)hywait__fail(ENOENT, "cannot load the plug-in: %s", dlerror());
    else if (!policy)
        (void)hywait__fail(EINVAL, "'%s' does not export hywait_plugin", path);
    return policy && hywait_register_policy(policy) == 0 ? policy->name : NULL;
}
