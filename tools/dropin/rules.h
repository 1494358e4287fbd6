/* Which rule wins in the drop-in: an option's or a variable's before a file's. */
#ifndef HYWAIT_TOOLS_DROPIN_RULES_H
#define HYWAIT_TOOLS_DROPIN_RULES_H

#include "engine/internal.h"

/* Takes a list joined by ';', before any rule is used. On error there are no rules. */
int rules_load(const char *list);

/* The files' rules, then the given ones; NULL past the last. */
struct hywait__rule *rules_at(size_t index);

/* Each gives a policy that lasts as long as the process, or NULL. */
const char *rules_for_queue(unsigned index, const char *device_name);
const char *rules_for_kernel(const char *name);

bool rules_name_kernels(void);
bool rules_policy_is_from_file(const char *policy);

#endif
