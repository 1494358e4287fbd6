#include "tools/cli/run.h"

#include <hywait/base.h>

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/core/spec.h"
#include "engine/internal.h"
#include "tools/cli/preload.h"
#include "tools/cli/route.h"
#include "tools/cli/supervise.h"
#include "tools/common/command.h"
#include "tools/common/files.h"
#include "tools/common/text.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/summary.h"

#define FIRST_KEY 0x100

struct request {
    char *given[SETTING_COUNT];
    char **program;
};

static char *join(const char *head, const char *separator, const char *tail)
{
    char *joined;
    if (asprintf(&joined, "%s%s%s", head ? head : "", head ? separator : "", tail) < 0)
        error(EXIT_FAILURE, ENOMEM, "cannot read the options");
    return joined;
}

/* An optional value needs its '=', or it is taken for the program. */
static bool is_stray_value(const char *option, const char *word)
{
    int64_t limit_ns;
    if (strcmp(option, "--poll-wait") == 0)
        return hywait__parse_duration("poll-wait", word, &limit_ns) == 0;
    return strcmp(option, "--report") == 0 && fnmatch("*.json", word, FNM_CASEFOLD) == 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a program to run");
    if (key == ARGP_KEY_ARG) {
        const char *previous = state->argv[state->next - 2];
        if (is_stray_value(previous, argument))
            argp_error(state, "write %s=%s, with no space", previous,
                       text_make_printable(argument));
        request->program = state->argv + state->next - 1;
        state->next = state->argc;
        return 0;
    }
    if (key < FIRST_KEY || key >= FIRST_KEY + SETTING_COUNT)
        return ARGP_ERR_UNKNOWN;
    const struct setting *setting = &settings[key - FIRST_KEY];
    char **given = &request->given[key - FIRST_KEY], *earlier = *given;
    *given = join(setting->repeats ? earlier : NULL, ";", argument ? argument : setting->implied);
    free(earlier);
    return 0;
}

static void parse_command_line(int argc, char **argv, struct request *request)
{
    static char help[SETTING_COUNT][256];
    struct argp_option options[SETTING_COUNT + 1] = {0};
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &settings[id];
        snprintf(help[id], sizeof *help, "%s [%s]", setting->help, setting->variable);
        options[id] =
            (struct argp_option){setting->option,   FIRST_KEY + (int)id,
                                 setting->argument, setting->implied ? OPTION_ARG_OPTIONAL : 0,
                                 help[id],          0};
    }
    const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "-- PROGRAM [ARGUMENT...]",
        .doc = "Run a CUDA or OpenCL program, unchanged, without its waits burning a core."
               "\vPolicies: balanced (the default), latency, power, spin, backoff, futex, uring, "
               "native. Each option may be set through the variable in brackets.",
    };
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, request) || !request->program)
        exit(EXIT_USAGE);
}

static bool names_a_file(const struct setting *setting, const char *value)
{
    return setting->is_path && *value &&
           (!setting->implied || strcmp(value, setting->implied) != 0);
}

static char *absolute_path(const char *path)
{
    char *here = *path == '/' ? NULL : get_current_dir_name();
    char *absolute = join(here, "/", path);
    free(here);
    return absolute;
}

static void take_option(enum setting_id id, char *given)
{
    const struct setting *setting = &settings[id];
    given = hywait__trim(given);
    char *value = names_a_file(setting, given) ? absolute_path(given) : join(NULL, "", given);
    int refusal = setting_set(id, value);
    setenv(setting->variable, value, 1);
    free(value);
    if (refusal)
        error(EXIT_USAGE, 0, "--%s: %s", setting->option, hywait_last_error());
}

static void take_variable(enum setting_id id)
{
    setting_read_variable(id);
    const char *value = setting_value(id);
    /* The report's variable may be a switch, and is not passed on. */
    if (!value || id == SETTING_REPORT || !names_a_file(&settings[id], value))
        return;
    char *path = absolute_path(value);
    setenv(settings[id].variable, path, 1);
    free(path);
}

static void take_settings(struct request *request)
{
    print_notices();
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        if (request->given[id])
            take_option(id, request->given[id]);
        else
            take_variable(id);
        free(request->given[id]);
    }
    unsetenv(HYWAIT__CONFIG_CHECKED_VARIABLE);
    hywait__config();
    setenv(HYWAIT__CONFIG_CHECKED_VARIABLE, "1", 1);
}

/* Better now than after a long run. */
static bool can_write_report(const char *target, bool from_option)
{
    if (strcmp(target, REPORT_TO_STDERR) == 0)
        return true;
    int fd = open(target, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd >= 0 || errno == ENXIO) /* A pipe that has no reader yet. */
        return fd < 0 || close(fd) == 0;
    int cause = errno;
    error(from_option ? EXIT_USAGE : 0, cause, "cannot write the report to '%s'",
          text_make_printable(strdupa(target)));
    return false;
}

/* The first process to make a queue takes the empty file, and the others write beside it. */
static void empty_trace(const char *path, bool from_option)
{
    /* In `--trace ./program ARGUMENT`, the trace's name was forgotten. */
    int refusal = is_program(path)
                      ? hywait__fail(EINVAL, "'%s' is a program: name a file for the trace", path)
                      : hywait__trace_file_empty(path);
    if (refusal) {
        error(from_option ? EXIT_USAGE : 0, 0, "%s", hywait_last_error());
        unsetenv(HYWAIT__TRACE_VARIABLE);
    } else {
        setenv(HYWAIT__TRACE_KEEP_VARIABLE, "1", 1);
    }
}

struct report {
    struct report_buffer *buffer;
    const char *target;
    bool expects_layer;
};

static void write_report(const struct report *report)
{
    summary_write(report->buffer, report->target);
    if (!report->buffer->processes && report->expects_layer)
        error(0, 0,
              "no wait was handled, as no process loaded the layer. If the program did use "
              "OpenCL, it found no driver or brought a loader without layers: make it use "
              "ocl-icd 2.3 or later. If it used CUDA, it is static or setuid, or cleared "
              "LD_PRELOAD. 'hywait doctor' tells more.");
}

static void update_report(void *argument)
{
    const struct report *report = argument;
    if (report->buffer->has_news || !report->buffer->processes)
        write_report(report);
}

static _Noreturn void run_with_report(char **program, const char *target, bool blocked)
{
    struct report report = {report_create(program[0]), target, .expects_layer = !blocked};
    if (!report.buffer)
        error(EXIT_FAILURE, errno, "cannot share memory for the report");
    summary_prepare();
    bool is_text = strcmp(target, REPORT_TO_STDERR) == 0;
    struct ending ending =
        supervise(program, &(struct follower){update_report, &report, .needs_stderr = is_text});
    report.expects_layer &= !failed_to_start(ending.status) && !ending.left_processes;
    if (!ending.left_processes || !is_text || report.buffer->has_news)
        write_report(&report);
    else
        error(0, 0, "the program left processes running, so the report will come when they end");
    end_like(ending.status);
}

int run_command(int argc, char **argv)
{
    struct request request = {0};
    parse_command_line(argc, argv, &request);
    bool report_is_option = request.given[SETTING_REPORT];
    bool trace_is_option = request.given[SETTING_TRACE];
    take_settings(&request);
    if (trace_is_option || (setting_value(SETTING_TRACE) && !getenv(HYWAIT__TRACE_KEEP_VARIABLE)))
        empty_trace(setting_value(SETTING_TRACE), trace_is_option);
    const char *target = setting_report_target();
    if (target && !can_write_report(target, report_is_option))
        target = NULL;
    if (is_same_file(target, setting_value(SETTING_TRACE)))
        error(EXIT_USAGE, 0, "the report and the trace need two files");
    unsetenv(settings[SETTING_REPORT].variable); /* The launcher reports for all processes. */

    bool blocked = route_prepare(request.program[0]).outcome == ROUTE_BLOCKED;
    preload_prepare();
    if (target)
        run_with_report(request.program, target, blocked);
    become_program(request.program);
}
