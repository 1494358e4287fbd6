#include "engine/core/catalogue.h"

#include "engine/os/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#define BUILT_IN 8
#define SLOTS (BUILT_IN + HYWAIT_MAX_POLICIES)

static const struct hywait_policy *_Atomic policies[SLOTS] = {
    &hywait__balanced, &hywait__latency, &hywait__power, &hywait__spin,
    &hywait__backoff,  &hywait__futex,   &hywait__uring, &hywait__native};

const struct hywait_policy *hywait__policy_at(size_t index)
{
    return index < SLOTS ? atomic_load(&policies[index]) : NULL;
}

const struct hywait_policy *hywait__policy_named(const char *name)
{
    for (size_t i = 0;; i++) {
        const struct hywait_policy *policy = hywait__policy_at(i);
        if (!policy || strcmp(policy->name, name) == 0)
            return policy;
    }
}

int hywait_register_policy(const struct hywait_policy *policy)
{
    /* In release 0.1 the table ended here, and a step had another size. */
    if (policy && policy->size == offsetof(struct hywait_policy, max_gap_ns))
        return hywait__fail(EINVAL,
                            "the policy was built for hywait 0.1: compile it again with this "
                            "release's headers");
    if (!policy || policy->size < sizeof *policy || !policy->decide)
        return hywait__fail(EINVAL, "a policy needs its size and a decide function");
    const char *name = policy->name;
    if (!name || !*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return hywait__fail(EINVAL, "a policy's name is lower-case letters, digits and hyphens");
    if (!(policy->price >= 0))
        return hywait__fail(EINVAL, "the price of policy '%s' is negative", name);

    for (size_t i = 0; i < SLOTS; i++) {
        const struct hywait_policy *held = NULL;
        if (atomic_compare_exchange_strong(&policies[i], &held, policy) || held == policy)
            return 0;
        if (strcmp(held->name, name) == 0)
            return hywait__fail(EEXIST, "there is a policy named '%s' already", name);
    }
    return hywait__fail(ENOSPC, "at most %d policies can be registered", HYWAIT_MAX_POLICIES);
}

const char *hywait_mechanism_name(enum hywait_mechanism mechanism)
{
    static const char *const names[HYWAIT_MECHANISMS] = {"spin", "backoff", "futex", "uring",
                                                         "native"};
    return (unsigned)mechanism < HYWAIT_MECHANISMS ? names[mechanism] : "unknown";
}
