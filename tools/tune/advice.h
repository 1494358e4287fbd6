/* Trying settings on a script, and choosing among them. */
#ifndef HYWAIT_TOOLS_TUNE_ADVICE_H
#define HYWAIT_TOOLS_TUNE_ADVICE_H

#include "engine/core/spec.h"
#include "tools/tune/script.h"

#define MAX_OWN_POLICIES 24
#define MAX_TRIALS 64
#define TRIAL_DRIVER "driver"

struct wishes {
    const char *policies[MAX_OWN_POLICIES]; /* With none, a usual range is tried. */
    size_t policy_count;
    struct plugin {
        const char *path, *policy;
    } plugins[MAX_OWN_POLICIES]; /* These are tried either way. */
    size_t plugin_count;
    char budget[256];           /* As settings, each after a comma; or empty. */
    struct hywait__spec limits; /* The same, parsed. */
    long warm_up;               /* Waits, or -1 to choose. */
};

/* What a setting would do. Lateness is the whole loop's, over the driver's own wait. */
struct trial {
    char policy[HYWAIT__MAX_SPEC_BYTES + 1];
    double cpu_ns, cpu_share, late_ns, slowdown, wakeups;
    double cpu_noise_ns, late_noise_ns; /* Differences below these mean nothing. */
    bool within_budget;
};

struct advice {
    struct trial trials[MAX_TRIALS]; /* The driver's is the first. */
    size_t count, best, warm_up;
    bool keep; /* The best is the recorded policy, as no other did clearly better. */
};

/* The script must have a wait. */
void advise(const struct script *script, const struct wishes *wishes, struct advice *advice);

#endif
