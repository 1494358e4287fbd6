#include "tools/tune/advice.h"

#include <math.h>
#include <stdio.h>

#include "engine/core/catalogue.h"
#include "tools/tune/replay.h"

#define MOST_WARM_UP 50 /* Waits. */
#define CLEAR_GAIN \
    0.95 /* A setting must do this much better to displace an earlier, plainer one. */
/* Simulating a spin takes time in proportion to its length. */
#define LONGEST_SPUN_NS (10 * HYWAIT__SECOND)

static const char *const usual_policies[] = {
    "balanced",
    "power",
    "latency",
    "balanced,price=1",
    "balanced,price=3",
    "balanced,price=50",
    "power,price=0.03",
    "power,price=3",
    "futex",
    "backoff",
};

static void add_trial(struct advice *advice, const char *policy, const char *settings)
{
    struct trial *trial = &advice->trials[advice->count++];
    snprintf(trial->policy, sizeof trial->policy, "%s%s", policy, settings);
}

static void list_trials(const struct script *script, const struct wishes *wishes,
                        struct advice *advice)
{
    add_trial(advice, TRIAL_DRIVER, "");
    for (size_t i = 0; i < wishes->policy_count; i++)
        add_trial(advice, wishes->policies[i], "");
    if (wishes->policy_count)
        return;
    /* These keep steering when the work changes, so they come first. */
    if (*wishes->budget) {
        add_trial(advice, "balanced", wishes->budget);
        add_trial(advice, "power", wishes->budget);
    }
    for (size_t i = 0; i < sizeof usual_policies / sizeof *usual_policies; i++)
        add_trial(advice, usual_policies[i], "");
    if (script->device_ns <= LONGEST_SPUN_NS)
        add_trial(advice, "spin", "");
}

static double over(double value, double limit)
{
    return limit > 0 ? value / limit : 0;
}

/* How much of its tightest budget a trial uses: above 1, it is over. */
static double strain(const struct trial *trial, const struct hywait__spec *limits)
{
    return fmax(over(trial->cpu_share, limits->max_cpu),
                fmax(over(trial->late_ns, limits->max_late_ns),
                     over(trial->slowdown, limits->max_slowdown)));
}

/* A budget on one side leaves the other to be made small. With none, the usual price decides. */
static double cost_of(const struct trial *trial, const struct hywait__spec *limits)
{
    bool limits_lateness = limits->max_late_ns > 0 || limits->max_slowdown > 0;
    bool limits_cpu = limits->max_cpu > 0;
    if (!trial->within_budget)
        return strain(trial, limits);
    if (limits_lateness != limits_cpu)
        return limits_lateness ? trial->cpu_ns : trial->late_ns + HYWAIT__US;
    return trial->cpu_ns + hywait__balanced.price * trial->late_ns;
}

static bool is_better(const struct trial *trial, const struct trial *best,
                      const struct hywait__spec *limits)
{
    if (trial->within_budget != best->within_budget)
        return trial->within_budget;
    return cost_of(trial, limits) < CLEAR_GAIN * cost_of(best, limits);
}

static void record(struct trial *trial, struct performance own, struct performance driver)
{
    trial->cpu_ns = own.cpu_ns;
    trial->cpu_share = own.cpu_ns / own.period_ns;
    trial->late_ns = fmax(own.period_ns - driver.period_ns, 0);
    trial->slowdown = trial->late_ns / driver.period_ns;
    trial->wakeups = own.wakeups;
}

void advise(const struct script *script, const struct wishes *wishes, struct advice *advice)
{
    int64_t waits = (int64_t)script->waits;
    advice->count = 0;
    advice->best = 1;
    advice->warm_up = (size_t)(wishes->warm_up < 0 ? hywait__min(waits / 4, MOST_WARM_UP)
                                                   : hywait__min(wishes->warm_up, waits - 1));
    list_trials(script, wishes, advice);
    struct performance driver = replay(script, NULL, advice->warm_up);
    for (size_t i = 0; i < advice->count; i++) {
        struct trial *trial = &advice->trials[i];
        record(trial, i ? replay(script, trial->policy, advice->warm_up) : driver, driver);
        trial->within_budget = strain(trial, &wishes->limits) <= 1;
        if (i > 1 && is_better(trial, &advice->trials[advice->best], &wishes->limits))
            advice->best = i;
    }
}
