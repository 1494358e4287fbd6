/* The program behind `hywait status`, `set` and `trace`. Its first argument says which. */
#include <error.h>
#include <stdlib.h>
#include <strings.h>

#include "tools/common/command.h"
#include "tools/service/commands.h"

int main(int argc, char **argv)
{
    static const struct {
        const char *word, *name;
        int (*run)(int argc, char **argv);
    } commands[] = {{"status", "hywait status", status_command},
                    {"set", "hywait set", set_command},
                    {"trace", "hywait trace", trace_command}};
    for (size_t i = 0; argc > 1 && i < sizeof commands / sizeof *commands; i++)
        if (strcasecmp(argv[1], commands[i].word) == 0)
            return command_main(commands[i].name, commands[i].run, argc - 1, argv + 1);
    error(0, 0, "run this through 'hywait status', 'hywait set' or 'hywait trace'");
    return EXIT_USAGE;
}
