hywait_register_policy(3)

# NAME

hywait_register_policy, hywait_plan, hywait_plan_sleep, hywait_forecast_done,
hywait_forecast_time, hywait_forecast_left - write a policy

# SYNOPSIS

```
#include <hywait/policy.h>

int hywait_register_policy(const struct hywait_policy *policy);

struct hywait_step hywait_plan(const struct hywait_situation *situation,
        const struct hywait_aims *aims);
struct hywait_step hywait_plan_sleep(
        const struct hywait_situation *situation,
        enum hywait_mechanism mechanism);

double hywait_forecast_done(const struct hywait_forecast *forecast,
        double at_ns);
double hywait_forecast_time(const struct hywait_forecast *forecast,
        double done);
double hywait_forecast_left(const struct hywait_forecast *forecast,
        double at_ns);
```

# DESCRIPTION

A policy decides, and the engine waits. The policy's _decide_ function is given
the situation and returns a step: a mechanism, and the time to keep it up until.
The engine takes the step, polls the work, and asks again if it is still
pending. The optional _configure_ takes settings that the engine does not know,
and _learn_ is told each wait's outcome. _hywait/policy.h_ describes every field.

The engine cuts each sleep to the larger of _max_gap_ns_ and _max_gap_share_ of the
wait so far. Left at 0, they are 5 ms and 0.02.

Each queue has 128 bytes of state for its policy, which start as zeros and may be
copied. Calls for one queue never overlap. They must not block, nor call hywait
but for the functions on this page.

*hywait_register_policy*() makes the policy's name usable wherever a policy is
named. The table must last as long as the process. Up to 32 can be registered. A
shared object for *hywait run --plugin* defines *const struct hywait_policy
hywait_plugin* instead.

*hywait_plan*() gives the step that least costs CPU time + price x lateness, as
the built-in policies do. *hywait_plan_sleep*() does so for a policy that only
sleeps.

A forecast says when the work will end, in nanoseconds from its _started_ns_.
*hywait_forecast_done*() gives the chance that it has ended by a time,
*hywait_forecast_time*() the inverse, and *hywait_forecast_left*() the mean time
that then remains.

# RETURN VALUE

*hywait_register_policy*() returns 0, or a negative errno value whose cause
*hywait_last_error*(3) describes. A policy that was compiled against the headers
of release 0.1 gives *-EINVAL*.

# SEE ALSO

*hywait*(7), *hywait-policy*(7)
