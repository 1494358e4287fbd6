#include "tools/dropin/kernel_family.h"

#include <stdlib.h>

#include "engine/internal.h"
#include "tools/dropin/rules.h"

struct kernel_family *kernel_family_named(const char *name)
{
    static struct hywait__lock lock;
    static struct hywait__map families;
    const char *key = hywait__intern(name);
    hywait__lock(&lock);
    struct kernel_family *family = hywait__map_get(&families, key);
    if (!family && (family = calloc(1, sizeof *family))) {
        family->name = key;
        family->policy = rules_for_kernel(key);
        if (!hywait__map_put(&families, key, family)) {
            free(family);
            family = NULL;
        }
    }
    hywait__unlock(&lock);
    return family;
}
