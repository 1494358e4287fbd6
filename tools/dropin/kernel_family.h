/* What kernels of one name share. Some programs make a new kernel object for every launch. */
#ifndef HYWAIT_TOOLS_DROPIN_KERNEL_FAMILY_H
#define HYWAIT_TOOLS_DROPIN_KERNEL_FAMILY_H

#include "tools/dropin/arguments.h"

struct kernel_family {
    const char *name;   /* Interned. */
    const char *policy; /* From a rule, or NULL. */
    struct argument_history history[ARGUMENTS_MAX];
};

/* It lasts as long as the process. NULL without memory. */
struct kernel_family *kernel_family_named(const char *name);

#endif
