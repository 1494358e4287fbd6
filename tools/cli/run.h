/* hywait run: checks the settings, hands them to the drop-in, and starts the program. */
#ifndef HYWAIT_TOOLS_CLI_RUN_H
#define HYWAIT_TOOLS_CLI_RUN_H

int run_command(int argc, char **argv);

#endif
