/* The policies by name: the built-in ones, then the user's. */
#ifndef HYWAIT_ENGINE_CORE_CATALOGUE_H
#define HYWAIT_ENGINE_CORE_CATALOGUE_H

#include <hywait/policy.h>

extern const struct hywait_policy hywait__balanced, hywait__latency, hywait__power, hywait__spin,
    hywait__backoff, hywait__futex, hywait__uring, hywait__native;
extern const struct hywait_policy hywait__reserve; /* For feeding; not listed. */

/* NULL past the last. */
const struct hywait_policy *hywait__policy_at(size_t index);
const struct hywait_policy *hywait__policy_named(const char *name);

#endif
