/* The commands for running processes. */
#ifndef HYWAIT_TOOLS_SERVICE_COMMANDS_H
#define HYWAIT_TOOLS_SERVICE_COMMANDS_H

int status_command(int argc, char **argv);
int set_command(int argc, char **argv);
int trace_command(int argc, char **argv);

#endif
