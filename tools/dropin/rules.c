#include "tools/dropin/rules.h"

#include <hywait/queue.h>

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "engine/internal.h"

#define MAX_RULES 64
#define SELECTORS "index:N, device:NAME or kernel:NAME"

enum selector {
    BY_INDEX,
    BY_DEVICE,
    BY_KERNEL,
    SELECTOR_COUNT
};

struct rule {
    enum selector selector;
    const char *pattern;
    const char *policy;
};

static struct rule rules[MAX_RULES];
static size_t rule_count;
static char *rule_text; /* The rules point into it. */

static bool is_index(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < 10 && !text[digits];
}

static int parse_selector(char *text, struct rule *rule)
{
    static const char *const names[SELECTOR_COUNT] = {"index", "device", "kernel"};
    if (is_index(text)) {
        *rule = (struct rule){.selector = BY_INDEX, .pattern = text};
        return 0;
    }
    char *pattern = text;
    const char *name = hywait__trim(strsep(&pattern, ":"));
    enum selector selector = BY_INDEX;
    while (selector < SELECTOR_COUNT && strcasecmp(name, names[selector]) != 0)
        selector++;
    if (selector == SELECTOR_COUNT)
        return hywait__fail(EINVAL, "unknown selector '%s'; use " SELECTORS, name);
    pattern = pattern ? hywait__trim(pattern) : NULL;
    if (!pattern || !*pattern)
        return hywait__fail(EINVAL, "the selector '%s' needs a value; use " SELECTORS, name);
    if (selector == BY_INDEX && !is_index(pattern))
        return hywait__fail(EINVAL, "'%s' is not an index; use a whole number from 0", pattern);
    *rule = (struct rule){.selector = selector, .pattern = pattern};
    return 0;
}

static int add_rule(char *text)
{
    if (rule_count == MAX_RULES)
        return hywait__fail(E2BIG, "there may be at most %d rules", MAX_RULES);
    if (!strchr(text, '='))
        return hywait__fail(EINVAL, "'%s' is not SELECTOR=SPEC; select by " SELECTORS, text);
    struct rule *rule = &rules[rule_count++];
    int error = parse_selector(hywait__trim(strsep(&text, "=")), rule);
    rule->policy = hywait__trim(text);
    return error ? error : hywait_check_policy(rule->policy);
}

int rules_load(const char *list)
{
    rule_count = 0;
    free(rule_text);
    char *rest = rule_text = strdup(list);
    int error = rest ? 0 : hywait__fail(ENOMEM, "out of memory");
    while (rest && !error) {
        char *text = hywait__trim(strsep(&rest, ";"));
        error = *text ? add_rule(text) : 0;
    }
    if (error)
        rule_count = 0;
    return error;
}

const char *rules_for_queue(unsigned long index, const char *device_name)
{
    const char *policy = NULL;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if ((rule->selector == BY_INDEX && strtoul(rule->pattern, NULL, 10) == index) ||
            (rule->selector == BY_DEVICE && strcasestr(device_name, rule->pattern)))
            policy = rule->policy;
    return policy;
}

const char *rules_for_kernel(const char *name)
{
    const char *policy = NULL;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if (rule->selector == BY_KERNEL && fnmatch(rule->pattern, name, FNM_CASEFOLD) == 0)
            policy = rule->policy;
    return policy;
}

bool rules_name_kernels(void)
{
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if (rule->selector == BY_KERNEL)
            return true;
    return false;
}
