#include "tools/bench/plan.h"

#include <ctype.h>
#include <error.h>
#include <stdio.h>
#include <string.h>

#include "tools/common/text.h"

#define DEFAULT_ROUNDS 3
#define DEFAULT_CELL_NS (200 * HYWAIT__MS)
#define DROP_IN "drop-in"
#define DROP_IN_PREFIX DROP_IN ":"
#define OTHER "other"

struct list {
    size_t count;
    char items[BENCH_MAX_METHODS][BENCH_NAME_SIZE];
};

void bench_add_method(struct bench_plan *plan, struct bench_method method)
{
    if (plan->method_count == BENCH_MAX_METHODS)
        bench_fail("a run has at most %d methods", BENCH_MAX_METHODS);
    plan->methods[plan->method_count++] = method;
}

void bench_add_workload(struct bench_plan *plan, struct bench_workload workload)
{
    if (plan->workload_count == BENCH_MAX_WORKLOADS)
        bench_fail("a run has at most %d workloads", BENCH_MAX_WORKLOADS);
    plan->workloads[plan->workload_count++] = workload;
}

void bench_add_goal(struct bench_plan *plan, struct bench_goal goal)
{
    if (plan->goal_count == BENCH_MAX_GOALS)
        bench_fail("a run has at most %d goals", BENCH_MAX_GOALS);
    plan->goals[plan->goal_count++] = goal;
}

size_t bench_find_method(const struct bench_plan *plan, const char *name)
{
    for (size_t i = 0; name && i < plan->method_count; i++)
        if (strcasecmp(plan->methods[i].name, name) == 0)
            return i;
    return plan->method_count;
}

/* A setting stays with the policy before it: "spin,power,max-cpu=3%" has two items. */
static bool add_word(struct list *list, const char *word, size_t length)
{
    bool is_setting = list->count && memchr(word, '=', length);
    if (!is_setting && list->count == BENCH_MAX_METHODS)
        return false;
    if (!is_setting)
        list->items[list->count++][0] = '\0';
    char *item = list->items[list->count - 1];
    size_t used = strlen(item), room = BENCH_NAME_SIZE - used;
    return (size_t)snprintf(item + used, room, "%s%.*s", used ? "," : "", (int)length, word) < room;
}

static bool split(struct list *list, const char *text, const char *option)
{
    list->count = 0;
    while (*(text += strspn(text, ", \t\r\n"))) {
        size_t span = strcspn(text, ","), length = span;
        while (length && isspace((unsigned char)text[length - 1]))
            length--;
        if (!add_word(list, text, length)) {
            error(0, 0, "%s takes at most %d names of %d bytes", option, BENCH_MAX_METHODS,
                  BENCH_NAME_SIZE - 1);
            return false;
        }
        text += span;
    }
    if (!list->count)
        error(0, 0, "%s names nothing", option);
    return list->count;
}

/* "steady" names "steady-1ms" too. */
static bool names_workload(const char *word, const char *name)
{
    size_t length = strlen(word);
    return strcasecmp(word, "all") == 0 ||
           (strncasecmp(word, name, length) == 0 && (!name[length] || name[length] == '-'));
}

static bool want_workloads(struct bench_plan *plan, char *word)
{
    bool found = false;
    for (size_t i = 0; i < plan->workload_count; i++) {
        if (names_workload(word, plan->workloads[i].name)) {
            plan->workloads[i].optional = false;
            found = true;
        }
    }
    if (found)
        return true;
    error(0, 0, "no workload is called '%s'. The %s suite has:", text_make_printable(word),
          plan->suite->name);
    for (size_t i = 0; i < plan->workload_count; i++)
        fprintf(stderr, "  %s\n", plan->workloads[i].name);
    return false;
}

static bool select_workloads(struct bench_plan *plan)
{
    static struct list list;
    if (plan->options.workloads) {
        if (!split(&list, plan->options.workloads, "--workloads"))
            return false;
        for (size_t i = 0; i < plan->workload_count; i++)
            plan->workloads[i].optional = true;
        for (size_t i = 0; i < list.count; i++)
            if (!want_workloads(plan, list.items[i]))
                return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i < plan->workload_count; i++)
        if (!plan->workloads[i].optional)
            plan->workloads[kept++] = plan->workloads[i];
    plan->workload_count = kept;
    return true;
}

/* "john" names its variation "john+1ns" too. */
static bool names_method(const char *word, const struct bench_method *method)
{
    size_t length = strlen(word);
    bool by_name = strncasecmp(word, method->name, length) == 0 &&
                   (!method->name[length] || method->name[length] == '+');
    return by_name || strcasecmp(word, "all") == 0 ||
           (method->group && strcasecmp(word, method->group) == 0);
}

static bool add_policy(struct bench_plan *plan, const char *word)
{
    bool drop_in = strncasecmp(word, DROP_IN_PREFIX, strlen(DROP_IN_PREFIX)) == 0;
    const char *policy = drop_in ? word + strlen(DROP_IN_PREFIX) : word;
    if (!plan->suite->method_for_policy)
        return false;
    if (hywait_check_policy(policy) != 0) {
        error(0, 0, "%s", hywait_last_error());
        return false;
    }
    struct bench_method method = plan->suite->method_for_policy(policy);
    method.name = word;
    method.drop_in = drop_in;
    bench_add_method(plan, method);
    return true;
}

static bool want_methods(struct bench_plan *plan, char *word)
{
    bool found = false;
    for (size_t i = 0; i < plan->method_count; i++) {
        if (names_method(word, &plan->methods[i])) {
            plan->methods[i].optional = false;
            found = true;
        }
    }
    if (found || add_policy(plan, word))
        return true;
    error(0, 0, "no method is called '%s'. The %s suite has:", text_make_printable(word),
          plan->suite->name);
    for (const struct bench_method *m = plan->methods; m < plan->methods + plan->method_count; m++)
        fprintf(stderr, "  %-32s %s\n", m->name, m->group ? m->group : "");
    return false;
}

/* Gives each row of the drop-in a twin under the other installation, which runs whenever it does.
 */
static void add_other_drop_in(struct bench_plan *plan)
{
    static char names[BENCH_MAX_METHODS][BENCH_NAME_SIZE];
    for (size_t i = 0; plan->options.other_launcher && i < plan->method_count; i++) {
        struct bench_method twin = plan->methods[i];
        if (!twin.drop_in || strncasecmp(twin.name, DROP_IN, strlen(DROP_IN)) != 0)
            continue;
        snprintf(names[i], sizeof *names, OTHER "%s", twin.name + strlen(DROP_IN));
        twin.name = names[i];
        twin.group = OTHER;
        twin.launcher = plan->options.other_launcher;
        twin.shares_process = false;
        size_t known = bench_find_method(plan, twin.name);
        if (known < plan->method_count)
            plan->methods[known].optional &= twin.optional;
        else
            bench_add_method(plan, twin);
    }
}

static bool runs_other_drop_in(const struct bench_plan *plan)
{
    for (size_t i = 0; i < plan->method_count; i++)
        if (plan->methods[i].launcher)
            return true;
    return false;
}

static bool want_plugin(struct bench_plan *plan)
{
    const char *policy = plan->options.plugin_policy;
    size_t known = bench_find_method(plan, policy);
    if (known == plan->method_count)
        return !policy || add_policy(plan, policy);
    const char *runs = plan->methods[known].policy;
    if (runs && strcasecmp(runs, policy) == 0)
        return true;
    error(0, 0, "the plug-in needs another name: '%s' is a method already",
          plan->methods[known].name);
    return false;
}

static void want_baselines(struct bench_plan *plan)
{
    for (size_t i = 0; i < plan->method_count; i++) {
        struct bench_method *method = &plan->methods[i];
        /* The layer has its own copy of the engine, which only knows real time. */
        method->optional |= method->drop_in && plan->options.simulated_time;
        method->optional |=
            method->policy && !method->drop_in && !bench_apis[plan->options.api]->wait_in_library;
        size_t baseline = bench_find_method(plan, method->baseline);
        if (!method->optional && baseline < plan->method_count)
            plan->methods[baseline].optional = false;
    }
}

static void drop_unwanted_methods(struct bench_plan *plan)
{
    size_t kept = 0;
    bool process_kept = false;
    for (size_t i = 0; i < plan->method_count; i++) {
        struct bench_method method = plan->methods[i];
        process_kept &= method.shares_process;
        if (method.optional)
            continue;
        method.shares_process = process_kept;
        process_kept = true;
        plan->methods[kept++] = method;
    }
    plan->method_count = kept;
}

static bool select_methods(struct bench_plan *plan)
{
    static struct list list;
    add_other_drop_in(plan);
    if (plan->options.methods) {
        if (!split(&list, plan->options.methods, "--methods"))
            return false;
        for (size_t i = 0; i < plan->method_count; i++)
            plan->methods[i].optional = true;
        for (size_t i = 0; i < list.count; i++)
            if (!want_methods(plan, list.items[i]))
                return false;
    }
    if (!want_plugin(plan))
        return false;
    add_other_drop_in(plan); /* Again, for what the list named or added. */
    want_baselines(plan);
    drop_unwanted_methods(plan);
    if (plan->options.other_launcher && !runs_other_drop_in(plan)) {
        error(0, 0, "--compare-with needs a method under the drop-in, and this run has none");
        return false;
    }
    if (!plan->method_count)
        error(0, 0, "none of these methods can run on this device");
    return plan->method_count;
}

static void fill_defaults(struct bench_options *options, const struct bench_suite *suite)
{
    if (!options->rounds)
        options->rounds = suite->rounds && !options->quick ? suite->rounds : DEFAULT_ROUNDS;
    if (!options->cell_ns && options->quick)
        options->cell_ns = suite->quick_cell_ns;
    if (!options->cell_ns)
        options->cell_ns = suite->cell_ns ? suite->cell_ns : DEFAULT_CELL_NS;
}

bool bench_make_plan(struct bench_plan *plan, const struct bench_suite *suite,
                     const struct bench_options *options)
{
    if (options->simulated_time && !suite->simulates_time) {
        error(0, 0, "the %s suite cannot run in simulated time; try --device sim", suite->name);
        return false;
    }
    if (options->api != BENCH_OPENCL && !suite->any_api) {
        error(0, 0, "the %s suite runs only through OpenCL", suite->name);
        return false;
    }
    *plan = (struct bench_plan){.suite = suite, .options = *options};
    fill_defaults(&plan->options, suite);
    suite->plan(plan);
    return select_workloads(plan) && select_methods(plan);
}
