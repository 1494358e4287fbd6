/* The hywait command: finds the subcommand and hands it the rest of the arguments. */
#include <argp.h>
#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/run.h"
#include "tools/common/command.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"

static const struct command {
    const char *name;
    const char *program; /* Among the modules, or NULL for run, which is built in. */
    const char *summary;
} commands[] = {
    {"run", NULL, "Run a GPU program, unchanged, with its core freed"},
    {"status", MODULE_SERVICE, "List the running programs that use hywait, and what it saves"},
    {"set", MODULE_SERVICE, "Change a running program's policy"},
    {"trace", MODULE_SERVICE, "Record a running program's waits for a while"},
    {"doctor", MODULE_DOCTOR, "Say what hywait will gain on this host"},
    {"bench", MODULE_BENCH, "Measure hywait beside the driver and other ways of waiting"},
    {"tune", MODULE_TUNE, "Replay a trace under each policy, and say which to use"},
    {NULL, NULL, NULL},
};

struct invocation {
    const struct command *command;
    int first_argument;
};

static const struct command *find_command(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcasecmp(command->name, name) == 0)
            return command;
    return NULL;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct invocation *invocation = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;

    if (strcasecmp(argument, "help") == 0)
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    invocation->command = find_command(argument);
    if (!invocation->command)
        argp_error(state, "unknown command '%s'", text_make_printable(argument));
    invocation->first_argument = state->next - 1;
    state->next = state->argc;
    return 0;
}

static struct invocation parse_command_line(int argc, char **argv)
{
    /* The commands appear in --help as entries that only document. */
    struct argp_option help[sizeof commands / sizeof *commands + 1] = {{.doc = "Commands:"}};
    for (size_t i = 0; commands[i].name; i++)
        help[i + 1] = (struct argp_option){.name = commands[i].name,
                                           .flags = OPTION_DOC | OPTION_NO_USAGE,
                                           .doc = commands[i].summary};
    const struct argp parser = {
        .options = help,
        .parser = parse_option,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Wait for CUDA and OpenCL work without burning a core."
               "\v'hywait COMMAND --help' describes a command's options.",
    };
    struct invocation invocation = {0};
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &invocation) || !invocation.command)
        exit(EXIT_USAGE);
    return invocation;
}

static int dispatch(int argc, char **argv)
{
    struct invocation invocation = parse_command_line(argc, argv);
    argc -= invocation.first_argument;
    argv += invocation.first_argument;
    if (!invocation.command->program)
        return command_main("hywait run", run_command, argc, argv);

    /* That program is behind several commands, and takes the word too. */
    argv -= strcmp(invocation.command->program, MODULE_SERVICE) == 0;
    char program[PATH_MAX];
    if (find_module(invocation.command->program, program)) {
        argv[0] = program;
        execv(program, argv);
        error(0, errno, "cannot run %s", text_make_printable(program));
    }
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    return command_main("hywait", dispatch, argc, argv);
}
