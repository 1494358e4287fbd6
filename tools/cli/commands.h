/*
 * The subcommands. Each parses its own arguments with argp, finds "hywait NAME" in argv[0], and
 * returns the exit status. error(3) prefixes its messages with that name too.
 */
#ifndef HYWAIT_TOOLS_CLI_COMMANDS_H
#define HYWAIT_TOOLS_CLI_COMMANDS_H

#define EXIT_USAGE 2

int bench_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int run_command(int argc, char **argv);
int tune_command(int argc, char **argv);

#endif
