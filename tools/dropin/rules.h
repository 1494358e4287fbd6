/* Rules of the form SELECTOR=SPEC, which choose policies from outside. The last match wins. */
#ifndef HYWAIT_TOOLS_DROPIN_RULES_H
#define HYWAIT_TOOLS_DROPIN_RULES_H

#include <stdbool.h>

/* Takes a list joined by ';', before any rule is used. On error there are no rules. */
int rules_load(const char *list);

/* Each gives a policy that lasts as long as the process, or NULL. */
const char *rules_for_queue(unsigned long index, const char *device_name);
const char *rules_for_kernel(const char *name);

bool rules_name_kernels(void);

#endif
