#include "tools/dropin/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/dropin/settings.h"

static struct hywait__rules given;
static char *given_text; /* The rules point into it. */

int rules_load(const char *list)
{
    given.count = 0;
    free(given_text);
    given_text = strdup(list);
    return given_text ? hywait__rules_add(&given, given_text, NULL, 0)
                      : hywait__fail(ENOMEM, "out of memory");
}

struct hywait__rule *rules_at(size_t index)
{
    struct hywait__rules *filed = hywait__config();
    if (index < filed->count)
        return &filed->of[index];
    return index - filed->count < given.count ? &given.of[index - filed->count] : NULL;
}

static const char *choose(const struct hywait__subject *subject, const char *given_to_all)
{
    const char *filed = hywait__rules_choose(hywait__config(), subject);
    const char *policy = hywait__rules_choose(&given, subject);
    return policy ? policy : given_to_all ? given_to_all : filed;
}

const char *rules_for_queue(unsigned index, const char *device_name)
{
    return choose(&(struct hywait__subject){.index = index, .device = device_name},
                  setting_value(SETTING_POLICY));
}

const char *rules_for_kernel(const char *name)
{
    return choose(&(struct hywait__subject){.kernel = name}, NULL);
}

bool rules_name_kernels(void)
{
    for (size_t i = 0; rules_at(i); i++)
        if (rules_at(i)->selector.kind == HYWAIT__BY_KERNEL)
            return true;
    return false;
}

bool rules_policy_is_from_file(const char *policy)
{
    const struct hywait__rules *filed = hywait__config();
    for (size_t i = 0; i < filed->count; i++)
        if (filed->of[i].policy == policy)
            return true;
    return false;
}
