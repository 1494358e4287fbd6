/*
 * What the subcommands share. Each parses its own arguments with argp, finds "hywait NAME" in
 * argv[0], and returns the exit status. error(3) prefixes its messages with that name too.
 */
#ifndef HYWAIT_TOOLS_COMMON_COMMAND_H
#define HYWAIT_TOOLS_COMMON_COMMAND_H

#define EXIT_USAGE 2

/* Runs a subcommand under its name, such as "hywait run", and checks that its output was written.
 */
int command_main(const char *name, int (*run)(int argc, char **argv), int argc, char **argv);

#endif
