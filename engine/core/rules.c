#include "engine/core/rules.h"

#include "engine/os/error.h"
#include "engine/os/text.h"

#include <hywait/queue.h>

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define SELECTORS "index:N, device:NAME, kernel:NAME or program:NAME"

const char *const hywait__selector_names[] = {"index", "device", "kernel", "program"};

static bool is_index(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < 10 && !text[digits];
}

int hywait__selector_parse(char *text, struct hywait__selector *selector)
{
    char *pattern = hywait__trim(text);
    if (is_index(pattern)) {
        *selector = (struct hywait__selector){HYWAIT__BY_INDEX, pattern};
        return 0;
    }
    const char *name = hywait__trim(strsep(&pattern, ":"));
    enum hywait__selector_kind kind = HYWAIT__BY_INDEX;
    while (kind < HYWAIT__SELECTOR_KINDS && strcasecmp(name, hywait__selector_names[kind]) != 0)
        kind++;
    if (kind == HYWAIT__SELECTOR_KINDS)
        return hywait__fail(EINVAL, "unknown selector '%.64s'; use " SELECTORS, name);
    pattern = pattern ? hywait__trim(pattern) : NULL;
    if (!pattern || !*pattern)
        return hywait__fail(EINVAL, "the selector '%s' needs a value; use " SELECTORS, name);
    if (kind == HYWAIT__BY_INDEX && !is_index(pattern))
        return hywait__fail(EINVAL, "'%.64s' is not an index; use a whole number from 0", pattern);
    *selector = (struct hywait__selector){kind, pattern};
    return 0;
}

static bool names_program(const char *pattern, const struct hywait__program *program)
{
    struct hywait__program own;
    if (!program) {
        hywait__this_program(&own);
        program = &own;
    }
    /* People give a program's path too. */
    pattern = basename(pattern);
    return fnmatch(pattern, program->name, FNM_CASEFOLD) == 0 ||
           fnmatch(pattern, program->file, FNM_CASEFOLD) == 0;
}

bool hywait__selector_matches(const struct hywait__selector *selector,
                              const struct hywait__subject *subject)
{
    if (subject->kernel)
        return selector->kind == HYWAIT__BY_KERNEL &&
               fnmatch(selector->pattern, subject->kernel, FNM_CASEFOLD) == 0;
    if (selector->kind == HYWAIT__BY_INDEX)
        return strtoul(selector->pattern, NULL, 10) == subject->index;
    if (selector->kind == HYWAIT__BY_DEVICE)
        return strcasestr(subject->device, selector->pattern) != NULL;
    return selector->kind == HYWAIT__BY_PROGRAM &&
           names_program(selector->pattern, subject->program);
}

static int add_rule(struct hywait__rules *rules, char *text, const char *file, unsigned line)
{
    if (rules->count == HYWAIT__MAX_RULES)
        return hywait__fail(E2BIG, "there may be at most %d rules", HYWAIT__MAX_RULES);
    if (!strchr(text, '='))
        return hywait__fail(EINVAL, "'%.64s' is not SELECTOR=SPEC; select by " SELECTORS, text);
    struct hywait__rule *rule = &rules->of[rules->count++];
    *rule = (struct hywait__rule){.file = file, .line = line};
    int error = hywait__selector_parse(strsep(&text, "="), &rule->selector);
    rule->policy = hywait__trim(text);
    return error ? error : hywait_check_policy(rule->policy);
}

int hywait__rules_add(struct hywait__rules *rules, char *list, const char *file, unsigned line)
{
    size_t count_before = rules->count;
    int error = 0;
    while (list && !error) {
        char *text = hywait__trim(strsep(&list, ";"));
        error = *text ? add_rule(rules, text, file, line) : 0;
    }
    if (error)
        rules->count = count_before;
    return error;
}

const char *hywait__rules_choose(const struct hywait__rules *rules,
                                 const struct hywait__subject *subject)
{
    const char *policy = NULL;
    for (const struct hywait__rule *rule = rules->of; rule < rules->of + rules->count; rule++) {
        if (!hywait__selector_matches(&rule->selector, subject))
            continue;
        policy = rule->policy;
        if (rule->matched)
            *rule->matched = true;
    }
    return policy;
}
