/* Rules of the form SELECTOR=SPEC, which choose policies from outside the program. */
#ifndef HYWAIT_ENGINE_CORE_RULES_H
#define HYWAIT_ENGINE_CORE_RULES_H

#include "engine/status/page.h"

#include <limits.h>

#define HYWAIT__MAX_RULES 64
#define HYWAIT__NO_INDEX UINT_MAX /* Of the record that stands for all unattached queues. */

#define HYWAIT__CONFIG_VARIABLE "HYWAIT_CONFIG"
/* Set by a launcher that has warned of the files' bad lines, so that no child does again. */
#define HYWAIT__CONFIG_CHECKED_VARIABLE "HYWAIT_CONFIG_CHECKED"

enum hywait__selector_kind {
    HYWAIT__BY_INDEX,
    HYWAIT__BY_DEVICE,
    HYWAIT__BY_KERNEL,
    HYWAIT__BY_PROGRAM,
    HYWAIT__SELECTOR_KINDS
};

extern const char *const hywait__selector_names[HYWAIT__SELECTOR_KINDS];

struct hywait__selector {
    enum hywait__selector_kind kind;
    const char *pattern;
};

/* What a rule may be about: a kernel, or else a queue. */
struct hywait__subject {
    const char *kernel;
    unsigned index;
    const char *device;
    const struct hywait__program *program; /* NULL for this one. */
};

struct hywait__rule {
    struct hywait__selector selector;
    const char *policy;
    const char *file; /* NULL for an option's or a variable's. */
    unsigned line;
    atomic_bool *matched; /* Where to note a match, or NULL. */
};

struct hywait__rules {
    size_t count;
    struct hywait__rule of[HYWAIT__MAX_RULES];
};

/* rules.c. The results point into the text, which is cut up. */

int hywait__selector_parse(char *text, struct hywait__selector *selector);
bool hywait__selector_matches(const struct hywait__selector *selector,
                              const struct hywait__subject *subject);

/* Adds the rules of a list joined by ';': all of them, or on error none. */
int hywait__rules_add(struct hywait__rules *rules, char *list, const char *file, unsigned line);

/* The policy of the last rule that matches, or NULL. */
const char *hywait__rules_choose(const struct hywait__rules *rules,
                                 const struct hywait__subject *subject);

/* config.c */

/* The rules of the host's and the user's files, which are read once. A bad line is a notice. */
struct hywait__rules *hywait__config(void);

#endif
