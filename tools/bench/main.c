/* hywait bench: from the options to the finished report. */
#include <argp.h>
#include <errno.h>
#include <error.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/text.h"
#include "tools/bench/chart.h"
#include "tools/bench/plan.h"
#include "tools/bench/report.h"
#include "tools/bench/score.h"
#include "tools/bench/suites.h"
#include "tools/common/command.h"
#include "tools/common/files.h"
#include "tools/common/plugin.h"
#include "tools/common/text.h"

struct settings {
    const struct bench_suite *suite;
    struct bench_options options;
    char *json, *plot, *from;
    int worker_channel;
};

enum {
    OPTION_SUITE = 256,
    OPTION_API,
    OPTION_DEVICE,
    OPTION_QUICK,
    OPTION_FULL,
    OPTION_PLUGIN,
    OPTION_COMPARE_WITH,
    OPTION_METHODS,
    OPTION_WORKLOADS,
    OPTION_SEED,
    OPTION_SCALE,
    OPTION_ROUNDS,
    OPTION_CELL_MS,
    OPTION_COUNT,
    OPTION_JSON,
    OPTION_PLOT,
    OPTION_FROM,
    OPTION_WORKER
};

static const struct argp_option option_table[] = {
    {0, 0, 0, 0, "What to run:", 1},
    {"suite", OPTION_SUITE, "NAME", 0, "One of the suites below (default: wait)", 0},
    {"api", OPTION_API, "NAME", 0, "opencl (the default), or cuda for wait, shapes and overhead",
     0},
    {"device", OPTION_DEVICE, "D", 0,
     "Part of a device's name, its index, sim, or sim-time (default: a GPU, or else sim)", 0},
    {"quick", OPTION_QUICK, 0, 0, "A short run, of under 15 s, and a short answer", 0},
    {"methods", OPTION_METHODS, "LIST", 0, "Methods, groups of them, POLICY or drop-in:POLICY", 0},
    {"workloads", OPTION_WORKLOADS, "LIST", 0, "Workloads, or their first words", 0},
    {"plugin", OPTION_PLUGIN, "FILE", 0, "Also run the policy in this shared object", 0},
    {"compare-with", OPTION_COMPARE_WITH, "HYWAIT", 0,
     "Also run the drop-in of another installation, given its bin/hywait", 0},
    {0, 0, 0, 0, "The job:", 2},
    {"seed", OPTION_SEED, "N", 0, "Seeds the workloads (default: 1)", 0},
    {"scale", OPTION_SCALE, "X", 0, "Multiplies the kernels' durations (default: 1)", 0},
    {"rounds", OPTION_ROUNDS, "N", 0, "How often each method runs each workload", 0},
    {"cell-ms", OPTION_CELL_MS, "MS", 0, "How long each such run aims to take", 0},
    {"count", OPTION_COUNT, "N", 0, "Or how many exchanges it makes, in the loop suite", 0},
    {0, 0, 0, 0, "Output:", 3},
    {"full", OPTION_FULL, 0, 0, "Print every table, even of a quick run", 0},
    {"json", OPTION_JSON, "FILE", 0, "Save every figure", 0},
    {"plot", OPTION_PLOT, "FILE.svg", 0, "Draw CPU against lateness", 0},
    {"from", OPTION_FROM, "FILE", 0, "Run nothing, and plot what --json saved", 0},
    {"worker", OPTION_WORKER, "FD", OPTION_HIDDEN, 0, 0},
    {0},
};

static double parse_number(struct argp_state *state, const char *option, char *text, double least,
                           double most)
{
    char *end;
    double value = strtod(hywait__trim(text), &end);
    if (*end || !*hywait__trim(text) || !(value >= least && value <= most))
        argp_error(state, "%s takes a number from %.10g to %.10g, not '%s'", option, least, most,
                   text_make_printable(text));
    return value;
}

static unsigned parse_whole(struct argp_state *state, const char *option, char *text,
                            unsigned least, unsigned most)
{
    double value = parse_number(state, option, text, least, most);
    if (value != floor(value))
        argp_error(state, "%s takes a whole number, not '%s'", option, text);
    return (unsigned)value;
}

static void list_suites(FILE *out)
{
    fputs("Suites:\n", out);
    for (const struct bench_suite *const *suite = bench_suites; *suite; suite++)
        fprintf(out, "  %-10s %s\n", (*suite)->name, (*suite)->summary);
}

static const struct bench_suite *parse_suite(char *name)
{
    for (const struct bench_suite *const *suite = bench_suites; *suite; suite++)
        if (strcasecmp((*suite)->name, name) == 0)
            return *suite;
    error(0, 0, "no suite is called '%s'", text_make_printable(name));
    list_suites(stderr);
    exit(EXIT_USAGE);
}

static enum bench_api_id parse_api(struct argp_state *state, char *name)
{
    for (enum bench_api_id api = 0; api < BENCH_APIS; api++)
        if (strcasecmp(bench_apis[api]->name, name) == 0)
            return api;
    argp_error(state, "--api takes opencl or cuda, not '%s'", text_make_printable(name));
    return BENCH_OPENCL;
}

static void take_plugin(struct argp_state *state, struct bench_options *options, const char *path)
{
    if (options->plugin)
        argp_error(state, "a run takes one --plugin");
    options->plugin = path;
    options->plugin_policy = plugin_load(path);
    if (!options->plugin_policy)
        argp_error(state, "--plugin: %s", hywait_last_error());
}

static void check_options(struct argp_state *state, const struct settings *settings)
{
    const struct bench_options *options = &settings->options;
    if (options->plugin && !settings->suite->method_for_policy)
        argp_error(state, "the %s suite takes no --plugin", settings->suite->name);
    if (options->count && !settings->suite->counts)
        argp_error(state, "the %s suite takes no --count", settings->suite->name);
    if (settings->from && (!settings->plot || settings->json))
        argp_error(state, "--from goes with --plot, and not with --json");
    if (settings->plot && !settings->from && settings->suite->conclude != score_conclude)
        argp_error(state, "the %s suite has no plot", settings->suite->name);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct settings *settings = state->input;
    struct bench_options *options = &settings->options;
    switch (key) {
    case OPTION_SUITE:
        settings->suite = parse_suite(hywait__trim(text));
        return 0;
    case OPTION_API:
        options->api = parse_api(state, hywait__trim(text));
        return 0;
    case OPTION_DEVICE:
        options->device = hywait__trim(text);
        options->simulated_time = strcasecmp(options->device, BENCH_SIMULATED_TIME) == 0;
        return 0;
    case OPTION_QUICK:
        options->quick = true;
        return 0;
    case OPTION_FULL:
        options->full = true;
        return 0;
    case OPTION_PLUGIN:
        take_plugin(state, options, hywait__trim(text));
        return 0;
    case OPTION_COMPARE_WITH:
        options->other_launcher = hywait__trim(text);
        if (!is_program(options->other_launcher))
            argp_error(state, "--compare-with takes the path of a hywait command, not '%s'",
                       text_make_printable(text));
        return 0;
    case OPTION_METHODS:
        options->methods = text;
        return 0;
    case OPTION_WORKLOADS:
        options->workloads = text;
        return 0;
    case OPTION_SEED:
        options->seed = parse_whole(state, "--seed", text, 0, UINT32_MAX);
        return 0;
    case OPTION_SCALE:
        options->scale = parse_number(state, "--scale", text, 0.01, 100);
        return 0;
    case OPTION_ROUNDS:
        options->rounds = parse_whole(state, "--rounds", text, 1, 100);
        return 0;
    case OPTION_CELL_MS:
        options->cell_ns = llround(1e6 * parse_number(state, "--cell-ms", text, 1, 60000));
        return 0;
    case OPTION_COUNT:
        options->count = parse_whole(state, "--count", text, 1, 100000000);
        return 0;
    case OPTION_JSON:
        settings->json = text;
        return 0;
    case OPTION_PLOT:
        settings->plot = text;
        options->curve = true;
        return 0;
    case OPTION_FROM:
        settings->from = text;
        return 0;
    case OPTION_WORKER:
        settings->worker_channel = (int)parse_whole(state, "--worker", text, 0, INT32_MAX);
        return 0;
    case ARGP_KEY_END:
        check_options(state, settings);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static char *add_suites_to_help(int key, const char *text, void *input)
{
    (void)input;
    char *help = NULL;
    size_t size;
    FILE *out = key == ARGP_KEY_HELP_EXTRA ? open_memstream(&help, &size) : NULL;
    if (!out)
        return (char *)text;
    list_suites(out);
    fclose(out);
    return help;
}

/* Finds a bad path before the run and not after it, yet leaves an older file whole until then. */
static void require_writable(char *path)
{
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file)
        fclose(file);
    else if (path)
        error(EXIT_FAILURE, errno, "cannot write %s", text_make_printable(path));
}

static bool save(const json_t *report, char *path, bool (*write)(const json_t *, FILE *))
{
    if (!path)
        return true;
    FILE *out = fopen(path, "we");
    bool written = out && write(report, out) && !ferror(out);
    if (out && fclose(out) == 0 && written)
        return true;
    error(0, errno, "cannot write %s", text_make_printable(path));
    return false;
}

static bool save_plot(const json_t *report, char *path)
{
    if (!path || bench_can_chart(report))
        return save(report, path, bench_write_chart);
    error(0, 0, "nothing to plot: no method has CPU and lateness for every workload");
    return false;
}

static int plot_saved_report(struct settings *settings)
{
    json_error_t problem;
    json_t *report = json_load_file(settings->from, 0, &problem);
    if (!report)
        error(EXIT_FAILURE, 0, "cannot read %s: %s", text_make_printable(settings->from),
              text_make_printable(problem.text));
    bool ours = field_number(report, "version") == BENCH_REPORT_VERSION &&
                json_is_array(json_object_get(report, "rows"));
    if (!ours)
        error(0, 0, "%s is not a version %d benchmark report", text_make_printable(settings->from),
              BENCH_REPORT_VERSION);
    bool plotted = ours && save_plot(report, settings->plot);
    json_decref(report);
    return plotted ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_heading(const struct bench_plan *plan, const struct bench_choice *choice)
{
    const struct bench_options *options = &plan->options;
    printf("Suite:  %s, seed %ju, scale %g, medians of %s%u rounds\n", plan->suite->name,
           (uintmax_t)options->seed, options->scale, options->quick ? "up to " : "",
           options->rounds);
    printf("Device: %s, through %s%s%s\n\n", choice->name, bench_apis[choice->api]->name,
           choice->simulated_time ? " (simulated GPU, simulated time)"
           : choice->simulated    ? " (simulated GPU)"
                                  : "",
           choice->simulated && !options->device ? ", as no real GPU was found" : "");
    fflush(stdout);
}

static int run(struct settings *settings, const struct bench_plan *plan, char *const *arguments)
{
    struct bench_choice choice;
    if (!bench_choose_device(plan->options.api, plan->options.device, &choice))
        return EXIT_FAILURE;
    require_writable(settings->json);
    require_writable(settings->plot);
    print_heading(plan, &choice);

    struct bench_results results;
    bench_results_init(&results, plan);
    bench_run_rounds(&results, &choice, arguments);
    json_t *report = bench_report(&results, &choice);
    if (plan->suite->conclude)
        plan->suite->conclude(plan, report);
    else
        bench_print_rows(plan->suite, report, NULL);
    bench_print_goals(report);

    bool succeeded = save(report, settings->json, json_write_report);
    succeeded &= save_plot(report, settings->plot);
    for (size_t method = 0; method < plan->method_count; method++)
        succeeded &= !results.errors[method][0];
    json_decref(report);
    bench_results_free(&results);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int bench_command(int argc, char **argv)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .doc = "Measure hywait beside the driver's own wait and other ways of waiting.",
        .help_filter = add_suites_to_help,
    };
    static struct bench_plan plan;
    struct settings settings = {bench_suites[0], {.seed = 1, .scale = 1}, .worker_channel = -1};
    if (argp_parse(&parser, argc, argv, 0, NULL, &settings) != 0)
        return EXIT_USAGE;
    if (settings.from)
        return plot_saved_report(&settings);
    if (!bench_make_plan(&plan, settings.suite, &settings.options))
        return EXIT_USAGE;
    if (settings.worker_channel >= 0)
        return bench_serve(&plan, settings.worker_channel);
    return run(&settings, &plan, argv + 1);
}

int main(int argc, char **argv)
{
    return command_main("hywait bench", bench_command, argc, argv);
}
