/* hywait tune: reads a trace, replays it, and reports. */
#include <hywait/wait.h>

#include <argp.h>
#include <errno.h>
#include <error.h>

#include "engine/os/text.h"
#include "tools/common/command.h"
#include "tools/common/files.h"
#include "tools/common/json.h"
#include "tools/common/plugin.h"
#include "tools/common/text.h"
#include "tools/tune/reader.h"
#include "tools/tune/report.h"

enum {
    OPTION_MAX_LATE = 0x100,
    OPTION_MAX_SLOWDOWN,
    OPTION_MAX_CPU,
    OPTION_POLICY,
    OPTION_PLUGIN,
    OPTION_WARM_UP,
    OPTION_PLOT,
    OPTION_JSON
};

static const struct argp_option options[] = {
    {"max-late", OPTION_MAX_LATE, "TIME", 0, "Budget for mean lateness, such as 50us", 0},
    {"max-slowdown", OPTION_MAX_SLOWDOWN, "SHARE", 0, "Budget for slow-down, such as 1%", 0},
    {"max-cpu", OPTION_MAX_CPU, "SHARE", 0, "Budget for CPU, such as 3% of a core", 0},
    {"policy", OPTION_POLICY, "SPEC", 0, "Try this in place of the usual range; may be repeated",
     0},
    {"plugin", OPTION_PLUGIN, "FILE", 0, "Also try the policy in this shared object", 0},
    {"warm-up", OPTION_WARM_UP, "N", 0, "Leave the first N waits out of the figures", 0},
    {"plot", OPTION_PLOT, "FILE.svg", 0, "Draw CPU against lateness for the busiest queue", 0},
    {"json", OPTION_JSON, "FILE", 0, "Write the figures as JSON", 0},
    {0},
};

struct request {
    struct wishes wishes;
    const char *trace, *plot, *json;
};

static char *drop_spaces(char *text)
{
    char *end = text;
    for (const char *at = text; *at; at++)
        if (!strchr(" \t\r\n", *at))
            *end++ = *at;
    *end = '\0';
    return text;
}

/* A budget is spelt as the policy setting of the same name, so that grammar reads it. */
static void take_budget(struct argp_state *state, const char *key, char *value)
{
    struct wishes *wishes = &((struct request *)state->input)->wishes;
    char policy[sizeof wishes->budget + sizeof "balanced"];
    size_t used = strlen(wishes->budget);
    if (strchr(value, ',') || used + strlen(key) + strlen(value) + 2 >= sizeof wishes->budget)
        argp_error(state, "--%s takes one value, with '.' for a decimal point", key);
    snprintf(wishes->budget + used, sizeof wishes->budget - used, ",%s=%s", key, value);
    snprintf(policy, sizeof policy, "balanced%s", wishes->budget);
    if (hywait__spec_parse(policy, &wishes->limits) != 0)
        argp_error(state, "%s", hywait_last_error());
    drop_spaces(wishes->budget);
}

static void take_policy(struct argp_state *state, char *policy)
{
    struct wishes *wishes = &((struct request *)state->input)->wishes;
    if (wishes->policy_count == MAX_OWN_POLICIES)
        argp_error(state, "at most %d policies can be tried at once", MAX_OWN_POLICIES);
    wishes->policies[wishes->policy_count++] = drop_spaces(policy);
}

static void take_plugin(struct argp_state *state, const char *path)
{
    struct wishes *wishes = &((struct request *)state->input)->wishes;
    if (wishes->plugin_count == MAX_OWN_POLICIES)
        argp_error(state, "at most %d plug-ins can be tried at once", MAX_OWN_POLICIES);
    const char *policy = plugin_load(path);
    if (!policy)
        argp_error(state, "--plugin: %s", hywait_last_error());
    wishes->plugins[wishes->plugin_count++] = (struct plugin){path, policy};
}

/* At the end, when any plug-in has been loaded. */
static void check_policies(struct argp_state *state, const struct wishes *wishes)
{
    for (size_t i = 0; i < wishes->policy_count; i++)
        if (hywait_check_policy(wishes->policies[i]) != 0)
            argp_error(state, "--policy: %s", hywait_last_error());
}

static long read_count(struct argp_state *state, char *text)
{
    char *end;
    long count = strtol(text, &end, 10);
    if (end == text || *drop_spaces(end) || count < 0)
        argp_error(state, "--warm-up takes a number of waits, not '%s'", text_make_printable(text));
    return count;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key >= OPTION_MAX_LATE && key <= OPTION_MAX_CPU)
        take_budget(state, options[key - OPTION_MAX_LATE].name, argument);
    else if (key == OPTION_POLICY)
        take_policy(state, argument);
    else if (key == OPTION_PLUGIN)
        take_plugin(state, hywait__trim(argument));
    else if (key == OPTION_WARM_UP)
        request->wishes.warm_up = read_count(state, argument);
    else if (key == OPTION_PLOT)
        request->plot = argument;
    else if (key == OPTION_JSON)
        request->json = argument;
    else if (key == ARGP_KEY_NO_ARGS || (key == ARGP_KEY_ARG && request->trace))
        argp_error(state, "name one trace");
    else if (key == ARGP_KEY_ARG)
        request->trace = argument;
    else if (key == ARGP_KEY_END)
        check_policies(state, &request->wishes);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void tell(const char *path, const char *what)
{
    char line[sizeof(struct complaint) + 512];
    snprintf(line, sizeof line, "'%.400s' %s", path, what);
    error(0, 0, "%s", text_make_printable(line));
}

static void tell_of_gaps(const char *path, const struct recording *recording)
{
    char what[160];
    if (recording->cut_line) {
        snprintf(what, sizeof what, "is cut short at line %zu; using what comes before",
                 recording->cut_line);
        tell(path, what);
    } else if (!recording->complete) {
        tell(path,
             "is cut short, as its program was killed or is still running; using what it holds");
    }
    if (recording->unknown_events) {
        snprintf(what, sizeof what, "has %zu %s; using the rest", recording->unknown_events,
                 recording->unknown_events == 1 ? "event of an unknown kind"
                                                : "events of unknown kinds");
        tell(path, what);
    }
    if (recording->dropped) {
        snprintf(what, sizeof what, "lacks %llu %s dropped; using the rest",
                 (unsigned long long)recording->dropped,
                 recording->dropped == 1 ? "record that was" : "records that were");
        tell(path, what);
    }
}

static bool would_replace_trace(const char *path, const char *trace)
{
    bool same = is_same_file(path, trace);
    if (same)
        tell(path, "is the trace itself: name another file for the output");
    return same;
}

static bool write_file(const char *path, const json_t *report,
                       bool (*write)(const json_t *, FILE *))
{
    if (!path)
        return true;
    fflush(stdout);
    FILE *out = fopen(path, "we");
    bool written = out && write(report, out);
    written = out && fclose(out) == 0 && written;
    if (!written) {
        char what[160];
        snprintf(what, sizeof what, "cannot be written: %s", strerror(errno));
        tell(path, what);
    }
    return written;
}

static bool tune(const struct request *request, const struct recording *recording)
{
    tell_of_gaps(request->trace, recording);
    json_t *report = tune_report(recording, &request->wishes);
    if (!report) {
        tell(request->trace, "holds no finished wait for enqueued work. If several processes were "
                             "traced, see the files beside it that end in a process id");
        return false;
    }
    tune_print(report);
    bool wrote_json = write_file(request->json, report, json_write_report);
    bool wrote_plot = write_file(request->plot, report, tune_plot);
    json_decref(report);
    return wrote_json && wrote_plot;
}

static int tune_command(int argc, char **argv)
{
    const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "TRACE",
        .doc = "Replay a trace under each policy, and say which to use."
               "\vRecord the trace with 'hywait run --trace TRACE -- PROGRAM'.",
    };
    struct request request = {.wishes.warm_up = -1};
    if (argp_parse(&parser, argc, argv, 0, NULL, &request) || !request.trace ||
        would_replace_trace(request.json, request.trace) ||
        would_replace_trace(request.plot, request.trace))
        return EXIT_USAGE;

    struct recording recording;
    struct complaint complaint;
    bool readable = read_trace_file(request.trace, &recording, &complaint);
    if (!readable)
        tell(request.trace, complaint.text);
    bool tuned = readable && tune(&request, &recording);
    recording_free(&recording);
    return tuned ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    return command_main("hywait tune", tune_command, argc, argv);
}
