/* The hywait command: finds the subcommand and hands it the rest of the arguments. */
#include <argp.h>
#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands.h"
#include "tools/common/text.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_command, "Run an OpenCL program, unchanged, with its core freed"},
    {"doctor", doctor_command, "Say what hywait will gain on this host"},
    {"bench", bench_command, "Measure hywait beside the driver and other ways of waiting"},
    {"tune", tune_command, "Replay a trace under each policy, and say which to use"},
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
        .doc = "Wait for OpenCL events without burning a core."
               "\v'hywait COMMAND --help' describes a command's options.",
    };
    struct invocation invocation = {0};
    argp_program_version = "hywait " HYWAIT_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &invocation) || !invocation.command)
        exit(EXIT_USAGE);
    return invocation;
}

int main(int argc, char **argv)
{
    static char name[32];
    struct invocation invocation = parse_command_line(argc, argv);
    snprintf(name, sizeof name, "hywait %s", invocation.command->name);
    argv[invocation.first_argument] = program_invocation_name = name;

    int status =
        invocation.command->run(argc - invocation.first_argument, argv + invocation.first_argument);
    if (fflush(stdout) != 0 || ferror(stdout))
        error(EXIT_FAILURE, errno, "cannot write the output");
    return status;
}
