#include "tools/tune/advice.h"

#include <hywait/wait.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/core/catalogue.h"
#include "tools/tune/replay.h"

#define MOST_WARM_UP 50 /* Waits. */
/* The least noise that is allowed for in each forecast, however well the replays agree. */
#define LEAST_NOISE_SHARE 0.025
#define LEAST_LATE_NOISE_NS 500.0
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

/* Its index, or the count if it is not there. */
static size_t find_trial(const struct advice *advice, const char *policy)
{
    size_t i = 1;
    while (i < advice->count && strcasecmp(advice->trials[i].policy, policy) != 0)
        i++;
    return i;
}

static void add_trial(struct advice *advice, const char *policy, const char *settings)
{
    struct trial *trial = &advice->trials[advice->count++];
    snprintf(trial->policy, sizeof trial->policy, "%s%s", policy, settings);
}

static void add_unless_listed(struct advice *advice, const char *policy)
{
    if (find_trial(advice, policy) == advice->count)
        add_trial(advice, policy, "");
}

static void list_usual_trials(const struct script *script, const struct wishes *wishes,
                              struct advice *advice)
{
    /* These keep steering when the work changes, so they come first. */
    if (*wishes->budget) {
        add_trial(advice, "balanced", wishes->budget);
        add_trial(advice, "power", wishes->budget);
    }
    for (size_t i = 0; i < sizeof usual_policies / sizeof *usual_policies; i++)
        add_trial(advice, usual_policies[i], "");
    if (script->device_ns <= LONGEST_SPUN_NS)
        add_trial(advice, "spin", "");
    /* It may be a plug-in's that is not loaded. */
    const char *recorded = script->queue->policy;
    if (strcasecmp(recorded, "spin") != 0 && hywait_check_policy(recorded) == 0)
        add_unless_listed(advice, recorded);
}

static void list_trials(const struct script *script, const struct wishes *wishes,
                        struct advice *advice)
{
    add_trial(advice, TRIAL_DRIVER, "");
    for (size_t i = 0; i < wishes->policy_count; i++)
        add_trial(advice, wishes->policies[i], "");
    if (!wishes->policy_count)
        list_usual_trials(script, wishes, advice);
    for (size_t i = 0; i < wishes->plugin_count; i++)
        add_unless_listed(advice, wishes->plugins[i].policy);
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

/* The trial at the edge of its noise: the worse edge for 1, and the better for -1. */
static struct trial shifted(const struct trial *trial, double side)
{
    struct trial edge = *trial;
    edge.cpu_ns = fmax(trial->cpu_ns + side * trial->cpu_noise_ns, 0);
    edge.late_ns = fmax(trial->late_ns + side * trial->late_noise_ns, 0);
    edge.cpu_share *= edge.cpu_ns / fmax(trial->cpu_ns, 1);
    edge.slowdown *= edge.late_ns / fmax(trial->late_ns, 1);
    return edge;
}

static bool is_clearly_better(const struct trial *trial, const struct trial *best,
                              const struct hywait__spec *limits)
{
    if (trial->within_budget != best->within_budget)
        return trial->within_budget;
    struct trial at_worst = shifted(trial, 1), at_best = shifted(best, -1);
    return cost_of(&at_worst, limits) < cost_of(&at_best, limits);
}

static void record(struct trial *trial, struct performance own, struct performance driver,
                   size_t waits)
{
    trial->cpu_ns = own.cpu_ns;
    trial->cpu_share = own.cpu_ns / own.period_ns;
    trial->late_ns = fmax(own.period_ns - driver.period_ns, 0);
    trial->slowdown = trial->late_ns / driver.period_ns;
    trial->wakeups = own.wakeups;
    /* The trace is itself a sample of the program, and says less the shorter it is. */
    double share = fmax(LEAST_NOISE_SHARE, 0.5 / sqrt((double)waits));
    trial->cpu_noise_ns = fmax(own.cpu_noise_ns, share * trial->cpu_ns);
    trial->late_noise_ns =
        fmax(own.period_noise_ns, fmax(share * trial->late_ns, LEAST_LATE_NOISE_NS));
}

/* The recorded policy stands until another clearly beats it. Failing that, the first tried does. */
static void choose(struct advice *advice, const char *recorded_policy,
                   const struct hywait__spec *limits)
{
    size_t recorded = find_trial(advice, recorded_policy);
    advice->best = recorded < advice->count ? recorded : 1;
    for (size_t i = 1; i < advice->count; i++)
        if (is_clearly_better(&advice->trials[i], &advice->trials[advice->best], limits))
            advice->best = i;
    advice->keep = advice->best == recorded;
}

void advise(const struct script *script, const struct wishes *wishes, struct advice *advice)
{
    int64_t waits = (int64_t)script->waits;
    advice->count = 0;
    advice->warm_up = (size_t)(wishes->warm_up < 0 ? hywait__min(waits / 4, MOST_WARM_UP)
                                                   : hywait__min(wishes->warm_up, waits - 1));
    list_trials(script, wishes, advice);
    struct performance driver = replay(script, NULL, advice->warm_up);
    for (size_t i = 0; i < advice->count; i++) {
        struct trial *trial = &advice->trials[i];
        record(trial, i ? replay(script, trial->policy, advice->warm_up) : driver, driver,
               script->waits - advice->warm_up);
        trial->within_budget = strain(trial, &wishes->limits) <= 1;
    }
    choose(advice, script->queue->policy, &wishes->limits);
}
