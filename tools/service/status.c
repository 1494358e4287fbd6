/* hywait status */
#include <argp.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/common/command.h"
#include "tools/service/commands.h"
#include "tools/service/view.h"

#define CLEAR_SCREEN "\033[H\033[2J"

enum {
    KEY_WATCH = 0x100,
    KEY_JSON,
    KEY_PROMETHEUS
};

struct request {
    const char *target;
    bool watches;
    void (*print)(struct views views);
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == KEY_WATCH) {
        request->watches = true;
    } else if (key == KEY_JSON || key == KEY_PROMETHEUS) {
        if (request->print != print_table)
            argp_error(state, "choose one of --json and --prometheus");
        request->print = key == KEY_JSON ? print_json : print_prometheus;
    } else if (key == ARGP_KEY_ARG && !request->target) {
        request->target = argument;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static bool show(const struct request *request)
{
    struct found *list = pages_find(request->target);
    if (!list && request->target)
        return false;
    struct views views = views_of(list, hywait__now());
    if (request->watches && request->print == print_table)
        fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
    request->print(views);
    free(views.of);
    pages_free(list);
    return true;
}

int status_command(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"watch", KEY_WATCH, NULL, 0, "Show it again every second", 0},
        {"json", KEY_JSON, NULL, 0, "Print JSON, on one line", 0},
        {"prometheus", KEY_PROMETHEUS, NULL, 0, "Print metrics for Prometheus", 0},
        {0}};
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[PID|PROGRAM]",
        .doc = "List the running processes that use hywait, and what it saves them."
               "\vwaits/s, CPU and saved are for the last second or two. CPU is the share of a "
               "core that the waits used, and saved how much more the driver would have. late is "
               "how long after the work's end a wait returned, on average; worst is the most.",
    };
    struct request request = {.print = print_table};
    if (argp_parse(&parser, argc, argv, 0, NULL, &request))
        return EXIT_USAGE;
    while (show(&request)) {
        if (!request.watches || fflush(stdout) != 0)
            return EXIT_SUCCESS;
        sleep(1);
    }
    return EXIT_FAILURE;
}
